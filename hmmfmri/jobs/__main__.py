"""Run one of Snakemake's jobs: `python -m hmmfmri.jobs PLAN_FOLDER THREADS STEP [ITEM...]`."""

import os
import sys
from pathlib import Path

import hmmfmri
from hmmfmri.errors import InputError
from hmmfmri.files import write_text
from hmmfmri.jobs.command import Command, Job
from hmmfmri.jobs.content import digest
from hmmfmri.jobs.runner import run_job
from hmmfmri.rules import STEPS, Each
from hmmfmri.store.layout import Layout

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
        os.environ.setdefault("NUMBA_CACHE_DIR", str(Layout(output).private / "numba"))


def _run_batch(command: Command, job: Job, mark: Path) -> None:
    """A batch that has nothing to do was forced, and does all."""
    jobs = [Job(job.step, (key,)) for key in command.batches[job.items[0]]]
    for each in [each for each in jobs if each.name in command.to_do] or jobs:
        run_job(command, each)
    mark.touch()


def main(arguments: list[str]) -> int:
    folder, threads, name, *items = arguments
    limit_threads(threads)
    command, step = Command.read(Path(folder)), STEPS[name]
    share_compiled_code(command.settings.output)
    try:
        if step.each is Each.RUN:
            first, mark = items
            _run_batch(command, Job(step, (first,)), Path(mark))
        else:
            run_job(command, Job(step, tuple(items)))
    except InputError as error:
        write_text(Path(folder) / f"refusal-{digest(str(error))}.txt", str(error))
        print(error, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
