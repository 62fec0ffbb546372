"""Each job's peak memory with the most regions that are accepted, and with very many edges."""

import multiprocessing
import resource
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd

from hmmfmri.jobs.runner import run_job
from hmmfmri.limits import MAX_REGIONS
from testbed.cohorts import write_networks
from testbed.commands import GROUPS
from testbed.driver import Analysis
from validation import Figure


def _job(arguments: list, place: int) -> tuple[float, float]:
    command, start = Analysis(*arguments).command, perf_counter()
    run_job(command, command.jobs[place])
    return perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def _group_jobs(n_subjects: int, n_regions: int, *options: object) -> pd.DataFrame:
    """The seconds and gigabytes of each job of the group level, in a process of its own."""
    with TemporaryDirectory() as scratch:
        source, output, rows = Path(scratch, "in"), Path(scratch, "out"), []
        reading = write_networks(source, n_subjects, n_regions)
        arguments = ["run", source, output, *reading, *GROUPS, *options]
        for place, job in enumerate(Analysis(*arguments).make("clean").command.jobs):
            if not job.step.is_participant_level:
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                    rows.append((job.step.name, *fresh.submit(_job, arguments, place).result()))
    return pd.DataFrame(rows, columns=["step", "seconds", "peak"]).set_index("step")


def figures() -> Iterator[Figure]:
    jobs = _group_jobs(1000, 400, "--model", "gaussian", "--states", 8)
    (time, peak), name = jobs.loc["patterns"], "edge tests, 1,000 subjects x 400 regions x 8 states"
    checks = jobs.loc[["surrogates", "refit", "diagnose"], "seconds"].sum()
    yield Figure(name, f"{peak:.2f} GB", "under 3 GB", peak < 3)
    yield Figure(name, f"{time:.0f} s", f"the diagnostics' {checks:.0f} s", time <= checks)

    jobs = _group_jobs(20, MAX_REGIONS)
    for step, own in jobs.groupby("step", sort=False):
        peak, name = own["peak"].max(), f"{step}, 20 subjects x {MAX_REGIONS:,} regions"
        yield Figure(name, f"{peak:.2f} GB, {own['seconds'].sum():.0f} s", "under 4 GB", peak < 4)
