"""The whole analysis, from Python."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pandas as pd

from hmmfmri.api import staging
from hmmfmri.api.keywords import as_values
from hmmfmri.cli.execute import execute
from hmmfmri.cli.options import Request, read_config
from hmmfmri.config import validate
from hmmfmri.errors import InputError
from hmmfmri.jobs.folder import check_output, claim_output
from hmmfmri.jobs.planning import settings_from
from hmmfmri.results.folder import Results

_FROM_MEMORY = Path("sourcedata", "python")  # under OUTPUT


def run(
    source: str | os.PathLike[str] | Mapping[Any, Any],
    output: str | os.PathLike[str],
    *,
    participants: str | os.PathLike[str] | pd.DataFrame | None = None,
    config: str | os.PathLike[str] | None = None,
    cores: int | None = None,
    profile: str = "default",
    **options: Any,
) -> Results:
    """Do what `hmmfmri run` does, and open its results. A second call redoes only what changed.

    Parameters
    ----------
    source : path or mapping
        A folder, as on the command line. Or for each subject id a frames x regions array or
        DataFrame, or a list of them; these need `tr`, and are kept in `output/sourcedata/`.
    output : path
        The folder for the results.
    participants : path or DataFrame, optional
        With the ids in the column `participant_id`, in `id_column`, or in the index.
    config : path, optional
        Settings in YAML, which the keywords override.
    cores : int, optional
        By default all.
    profile : str, default="default"
        Where the jobs run, such as "slurm".
    **options
        The command's options, with underscores. One value may stand for a list of one. With
        `model_dir`, a saved model is applied, as by `hmmfmri apply`.

    Returns
    -------
    Results

    Raises
    ------
    InputError
        If the data or the options are at fault. Earlier results are then as they were.

    Examples
    --------
    >>> runs = {f"sub-{n}": np.random.default_rng(n).normal(size=(100, 6)) for n in range(4)}
    >>> hmmfmri.run(runs, "out-noise", tr=2, model="gaussian", states=2).fits  # doctest: +SKIP
    [Fit(model='gaussian', k=2)]
    """
    config = None if config is None else Path(config)
    values = (read_config(config) if config else {}) | as_values(options | {"output": output})
    if values.get("level") == "participant":
        raise InputError("run gives the group's results; `hmmfmri run` has the participant level.")
    if cores is not None and (cores < 1 or cores % 1):
        raise InputError(f"cores must be a whole number from 1; got {cores!r}.")
    with _staged(values, source, participants) as paths:
        settings = settings_from(values | paths)
        execute(Request("run", settings, config, cores and int(cores), profile, False, []))
    return Results(settings.output)


@contextmanager
def _staged(values: dict[str, Any], source: Any, participants: Any) -> Iterator[dict[str, Any]]:
    """The settings that name the data. What is in memory is saved under a name for its content.

    So nothing is ever overwritten, and the settings of superseded results still name their data.
    """
    is_memory, is_table = isinstance(source, Mapping), isinstance(participants, pd.DataFrame)
    if not is_memory and not isinstance(source, str | os.PathLike):
        raise InputError('source must be a folder, or a mapping such as {"sub-01": array}.')
    named = {
        "input": None if is_memory else source,
        "participants": None if is_table else participants,
    }
    paths = as_values(named)
    if not (is_memory or is_table):
        yield paths
        return
    home = Path(values["output"]).expanduser() / _FROM_MEMORY
    if is_memory:
        if values.get("timeseries") or values.get("regions_in") == "rows":
            raise InputError("Runs in memory are frames x regions, and take no timeseries pattern.")
        paths = paths | {"input": home, "timeseries": staging.PATTERN, "regions_in": "columns"}
    settings = validate(values | paths)
    check_output(settings)
    claim_output(settings.output)
    home.mkdir(parents=True, exist_ok=True)
    added = []
    try:
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=home) as scratch:
            written = {}
            if is_memory:
                written["input"] = Path(scratch, "series")
                staging.write_runs(written["input"], source)
            if is_table:
                written["participants"] = Path(scratch, "participants.tsv")
                staging.write_participants(
                    written["participants"], participants, settings.id_column
                )
            for name, path in written.items():
                paths[name] = home / staging.content_name(path)
                if not paths[name].exists():
                    added.append(path.rename(paths[name]))
        yield paths
    except InputError:
        for path in added:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        with suppress(OSError):  # they hold earlier data
            os.removedirs(home)
        raise
