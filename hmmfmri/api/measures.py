"""Metrics of state paths, and the group tests of any measure."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.comparison.inference import Measured, run_tests
from hmmfmri.analysis.metrics import DURATIONS, MEASURE, UNIT, find_units, metric_tables
from hmmfmri.api import staging
from hmmfmri.api.keywords import as_values
from hmmfmri.config import ABOUT, COMPARISON, PARTICIPANTS, validate
from hmmfmri.errors import InputError
from hmmfmri.group.subjects import read_study
from hmmfmri.inputs.tables.participants import check_ids
from hmmfmri.limits import MAX_STATES
from hmmfmri.signals.resample import check_tr

_NAMES = [*MEASURE, "condition"]
_OF_RUNS = ["n_frames", "n_frames_kept", "mean_fd", "tr"]


def _paths(subject: str, own: Any) -> Iterator[tuple[tuple, np.ndarray]]:
    """Each of a subject's runs: its unit, and its states from 0 with NaN where censored."""
    if isinstance(own, pd.DataFrame):
        if "state" not in own:
            raise InputError(f"{subject}: a table of states needs the column `state`, from 1.")
        table = own.reindex(columns=["run", "session", "task", "censored", "state"])
        for _, run in table.groupby(["run", "session", "task"], dropna=False, sort=False):
            states = (run["state"] - 1).mask(run["censored"] == 1).to_numpy(float)
            yield (subject, run["session"].iloc[0], run["task"].iloc[0]), states
    elif _is_path(own):
        cells = pd.Series(np.ma.filled(own.astype(float), np.nan) if np.ma.isMA(own) else own)
        yield (
            (subject, None, None),
            pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan),
        )
    elif isinstance(own, list | tuple | np.ndarray):
        yield from (run for each in own for run in _paths(subject, each))
    else:
        raise InputError(f"{subject}: a path must be a list of states; got {own!r}.")


def _is_path(own: Any) -> bool:
    is_list = isinstance(own, list | pd.Series | np.ndarray) and len(own) > 0
    return is_list and not np.ndim(first := next(iter(own))) and not isinstance(first, str)


def state_metrics(paths: Any, tr: float, *, n_states: int | None = None) -> pd.DataFrame:
    """Occupancy, dwell time, interval, visit rate, transitions, switch rate and entropy.

    Parameters
    ----------
    paths : mapping or list
        For each subject id a path, or a list of paths, whose runs are pooled. A path has states
        from 0, as `predict` gives them, with NaN or -1 where a frame is censored; or it is a table
        from `FitResults.states`. The paths of a plain list are named `run-1`, `run-2` and so on.
    tr : float
        The seconds between two frames.
    n_states : int, optional
        By default as many as the paths show.

    Returns
    -------
    pandas.DataFrame
        As `metrics.tsv`: `participant_id`, `session`, `task`, `metric`, `state`, `to_state` and
        `value`, with states from 1.

    References
    ----------
    Vidaurre D, Smith SM, Woolrich MW (2017). Brain network dynamics are hierarchically organized
    in time. PNAS 114(48), 12827-12832.

    Examples
    --------
    >>> table = hmmfmri.state_metrics({"sub-01": [0, 0, 0, 1]}, tr=2)
    >>> table.query("metric == 'occupancy'")["value"].tolist()
    [0.75, 0.25]
    """
    check_tr(tr)
    if isinstance(paths, Mapping):
        named = dict(zip(staging.subject_ids(paths), paths.values(), strict=True))
    else:
        listed = [paths] if isinstance(paths, pd.DataFrame) or _is_path(paths) else paths
        width = len(str(len(listed)))
        named = {f"run-{number:0{width}d}": own for number, own in enumerate(listed, 1)}
        if isinstance(paths, pd.DataFrame) and "participant_id" in paths:
            named = dict(iter(paths.groupby("participant_id")))  # type: ignore[arg-type]
    runs = [run for subject, own in named.items() for run in _paths(subject, own)]
    states = np.concatenate([path[path >= 0] for _, path in runs] or [np.zeros(0)])
    if not len(states) or (states % 1).any() or states.max() >= (n_states or MAX_STATES):
        raise InputError(
            f"paths must hold whole states from 0 to {(n_states or MAX_STATES) - 1}, as `predict` "
            "gives them, and not probabilities."
        )
    has_tables = any(isinstance(own, pd.DataFrame) for own in named.values())
    if states.min() > 0 and not (n_states or has_tables):
        raise InputError(
            "No path has state 0. Subtract 1 from states that count from 1, as the tables' do; "
            "otherwise give n_states."
        )
    units = pd.DataFrame([unit for unit, _ in runs], columns=UNIT).assign(source="")
    kept = [path >= 0 for _, path in runs]
    filled = [np.where(mask, path, 0) for (_, path), mask in zip(runs, kept, strict=True)]
    return metric_tables(units, filled, kept, n_states or int(states.max()) + 1, tr)[0]


def _long(measures: Any) -> pd.DataFrame:
    """Any of the accepted shapes as a long table, with all the columns of `metrics.tsv`."""
    table = pd.Series(measures) if isinstance(measures, Mapping) else measures
    if isinstance(table, pd.Series):
        table = table.to_frame("value" if table.name is None else table.name)
    if not isinstance(table, pd.DataFrame):
        raise InputError("measures must be a DataFrame or a Series, so that it has subjects' ids.")
    if "participant_id" not in table:
        if isinstance(table.index, pd.RangeIndex) and table.index.name != "participant_id":
            raise InputError("measures needs the ids, in a column participant_id or as its index.")
        names = table.index.names
        table = table.rename_axis(
            names if "participant_id" in names else ["participant_id", *names[1:]]
        )
        table = table.reset_index()
    if "value" in table and len(set(table) & set(_NAMES)):
        table = table.assign(metric=table.get("metric", "value"))
    else:
        keys = [name for name in table if name in (*UNIT, *_NAMES[1:])]
        for name in table.drop(columns=keys).select_dtypes(exclude=["number", "bool"]):
            raise InputError(f"measures: the column {name!r} is not numbers. Leave it out.")
        table = table.rename(columns=lambda name: name if name in keys else f"_{name}")
        table = table.melt(keys, var_name="metric", value_name="value")
        table["metric"] = table["metric"].str[1:]
    table = table.reindex(columns=[*UNIT, *_NAMES, "value"])
    keys = table["participant_id"].unique().tolist()
    table["participant_id"] = table["participant_id"].map(
        dict(zip(keys, staging.subject_ids(keys), strict=True))
    )
    for name in ("session", "task"):
        table[name] = table[name].map(str, na_action="ignore").astype(object)
    return table


def _measured(table: pd.DataFrame) -> tuple[pd.DataFrame, Measured]:
    units, rows = find_units(table)
    columns = table.groupby(_NAMES, dropna=False, sort=False).ngroup().to_numpy()
    names = table.loc[:, _NAMES].iloc[np.unique(columns, return_index=True)[1]]
    if (repeated := pd.Series(rows * len(names) + columns).duplicated().to_numpy()).any():
        first = table[repeated].iloc[0]
        raise InputError(
            f"measures has several values of {first['metric']} for {first['participant_id']}. "
            "Average them, or tell them apart with a column session or task."
        )
    values = np.full((len(units), len(names)), np.nan)
    try:
        values[rows, columns] = table["value"].to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"measures holds a value that is not a number: {error}") from error
    for name in names.select_dtypes("float").columns.intersection(["state", "to_state"]):
        names[name] = names[name].astype("Int64")
    measured = Measured(names.reset_index(drop=True), values)
    if np.isinf(values).any() or (values[:, measured.is_ratio] <= 0).any():
        raise InputError(
            f"measures must be finite, and {' and '.join(DURATIONS)}, which are tested as ratios, "
            "above 0. Mark what is undefined with NaN."
        )
    return units, measured


def _runs_of(units: pd.DataFrame, runs: pd.DataFrame | None) -> pd.DataFrame:
    """The table of runs that motion, censoring and TR are taken from."""
    if runs is None:
        return units.assign(n_frames=1, n_frames_kept=1, mean_fd=np.nan, tr=1)
    used = runs.loc[runs["included"] == 1, [*UNIT, *_OF_RUNS]].fillna({"session": "", "task": ""})
    keys = [name for name in UNIT if units[name].notna().any()]
    used = units.fillna(dict.fromkeys(keys, "")).merge(used[[*keys, *_OF_RUNS]], "left", keys)
    if used["n_frames"].isna().any():
        absent = used.loc[used["n_frames"].isna(), "participant_id"].iloc[0]
        raise InputError(f"runs has no analysed run of {absent}, for whom there are measures.")
    return used


def compare(
    measures: Any,
    participants: str | os.PathLike[str] | pd.DataFrame,
    *,
    runs: pd.DataFrame | None = None,
    outcomes: str | Iterable[str] = (),
    **options: Any,
) -> pd.DataFrame:
    """Test any measures as the pipeline tests its metrics, corrected for their number.

    Parameters
    ----------
    measures : DataFrame or Series
        A long table such as `metrics.tsv`, with `participant_id`, `metric` and `value`. Or one row
        a subject and one column a measure, with the ids as the index or in `participant_id`.
        Columns `session` and `task` tell a subject's rows apart.
    participants : path or DataFrame
        As in `run`.
    runs : DataFrame, optional
        `Results.runs`. With it, motion, censoring and TR are adjusted for, as by the command.
    outcomes : str or list of str, optional
        The measures that `p_study` corrects over; the others are exploratory.
    **options
        `group_column`, `control`, `covariates`, `test`, `interactions`, `within`, `site_column`,
        `family_column`, `fd_column`, `draws` and `seed`, and those of the participants table.

    Returns
    -------
    pandas.DataFrame
        As `tests.tsv`. There are no surrogates, so nothing is called `dynamic`. `attrs["notes"]`
        says who was left out, and what could not be tested.

    References
    ----------
    Davidson R, Flachaire E (2008). The wild bootstrap, tamed at last. Journal of Econometrics
    146(1), 162-169.

    Examples
    --------
    >>> ids = [f"sub-{number}" for number in range(20)]
    >>> people = pd.DataFrame({"participant_id": ids, "group": ["a", "b"] * 10})
    >>> mine = pd.Series(np.arange(20) % 2 + np.arange(20) // 2 / 10, ids, name="mine")
    >>> tests = hmmfmri.compare(mine, people, group_column="group", control="a")
    >>> tests[["contrast", "effect"]].round(2).values.tolist()
    [['group[b]-group[a]', 1.0]]
    """
    known = [name for name in ABOUT if ABOUT[name].topic in (PARTICIPANTS, COMPARISON)]
    for name in options.keys() - ({*known, "seed"} - {"predict"}):
        raise InputError(f"compare has no option {name!r}. It takes those of the group comparison.")
    units, measured = _measured(_long(measures))
    outcomes = [outcomes] if isinstance(outcomes, str) else list(outcomes)
    for name in set(outcomes) - set(measured.names["metric"]):
        raise InputError(f"The outcome {name!r} is not among the measures.")
    with tempfile.TemporaryDirectory() as scratch:
        is_table = isinstance(participants, pd.DataFrame)
        path = Path(scratch, "participants") if is_table else participants
        settings = validate(
            as_values(options | {"input": scratch, "output": scratch, "participants": path})
        )
        if isinstance(participants, pd.DataFrame):
            staging.write_participants(Path(path), participants, settings.id_column)  # type: ignore[arg-type]
        try:
            if settings.named_columns:
                labels = {subject.removeprefix("sub-") for subject in units["participant_id"]}
                check_ids(settings, labels, labels)
            study = read_study(settings, _runs_of(units, runs))
            study.check()
            comparison = design_comparison(study)
        except InputError as error:
            raise InputError(str(error).replace(f"{Path(scratch).resolve()}/", "")) from None
    if not comparison.contrasts:
        cause = " ".join(comparison.notes) or "Name a group_column, test, interactions or within."
        raise InputError(f"There is nothing to test. {cause}")
    (table,) = run_tests(comparison.contrasts, [measured], settings.draws, settings.seed, outcomes)
    left_out = zip(units["participant_id"], comparison.reasons, strict=True)
    table.attrs["notes"] = comparison.notes + [f"{who}: {why}." for who, why in left_out if why]
    return table
