"""Run one job: `python -m hmmfmri.jobs PLAN_FOLDER THREADS OUTPUT STEP [ITEM...]`."""

import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import hmmfmri
from hmmfmri.errors import InputError
from hmmfmri.files import write_text
from hmmfmri.jobs import outputs
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.ledger import Ledger
from hmmfmri.jobs.stale import retire_previous_cohort
from hmmfmri.jobs.stamps import digest
from hmmfmri.store.layout import Fit, Layout

_BLAS_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"),
    *("MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
)


def limit_threads(threads: str) -> None:
    """Give the job's threads to the loop over runs. Call before numpy or numba is imported.

    BLAS gets one in each: more would oversubscribe the cores, and make sums depend on their number.
    """
    os.environ.update(dict.fromkeys(_BLAS_LIMITS, "1"), NUMBA_NUM_THREADS=threads)


def share_compiled_code(output: Path) -> None:
    """With a read-only install, keep numba's cache where every node can write and read it."""
    if not os.access(Path(hmmfmri.__file__).parent, os.W_OK):
        os.environ.setdefault("NUMBA_CACHE_DIR", str(output / outputs.PRIVATE / "numba"))


def run_job(command: Command, output: str, step: str, items: list[str]) -> None:
    """Call `steps.<step>`, such as `fit.fit`, on the run, batch or fit that `items` name."""
    settings, manifest = command.settings, command.manifest
    module, name = step.split(".")
    function = getattr(import_module(f"hmmfmri.steps.{module}"), name)
    ledger = Ledger(settings.output)
    if name == "clean_run":
        # Each run has its own entry, as it may be in another batch next time.
        keys = command.batches[items[0]]
        for key, cleaned in zip(keys, command.cleaned(keys), strict=True):
            with ledger.recording(cleaned):
                function(settings, manifest, command.runs[key])
        return
    with ledger.recording(output):
        function(settings, manifest, *_arguments(command, name, items))
        if name == "group_page":
            _record_settings(command)
    if name == "assemble":
        retire_previous_cohort(command)


def _arguments(command: Command, name: str, items: list[str]) -> list[Any]:
    match name, items:
        case "parcellate_run", [key]:
            return [command.runs[key]]
        case "assemble", []:
            return []
        case "subject_pages", [batch]:
            return [command.fits, command.page_batches[int(batch)]]
        case _, [model, k, *fold]:
            return [Fit(model, int(k)), *map(int, fold)]
    return [command.fits]


def _record_settings(command: Command) -> None:
    """Written with the last job, so that it describes the results beside it."""
    import yaml

    values = command.settings.model_dump(mode="json")
    text = yaml.safe_dump(values, sort_keys=False, allow_unicode=True)
    header = f"# The settings of these results, from hmmfmri {hmmfmri.__version__}.\n"
    write_text(Layout(command.settings.output).group / "config.yaml", header + text)


def main(arguments: list[str]) -> int:
    folder, threads, output, step, *items = arguments
    limit_threads(threads)
    command = Command.read(Path(folder))
    share_compiled_code(command.settings.output)
    try:
        run_job(command, output, step, items)
    except InputError as error:
        # Snakemake passes on no exit code, so the command line looks for these files.
        write_text(Path(folder) / f"refusal-{digest(str(error))}.txt", str(error))
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
