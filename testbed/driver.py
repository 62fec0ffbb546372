"""A command's jobs in this process, without Snakemake, as far as they are asked for."""

from collections import Counter
from pathlib import Path
from time import perf_counter

import pandas as pd

from hmmfmri.cli.options import parse
from hmmfmri.config import Settings
from hmmfmri.jobs.command import Job
from hmmfmri.jobs.planning import plan_command
from hmmfmri.jobs.runner import run_job
from hmmfmri.jobs.transaction import transaction
from hmmfmri.store.derivatives import read_json, read_table
from hmmfmri.store.layout import Fit, Layout
from testbed.cohorts import PATTERN


class Analysis:
    """Plans a command line, or settings. `seconds` has the time of each step and model."""

    def __init__(self, *arguments: object) -> None:
        start, first = perf_counter(), arguments[0]
        words = list(map(str, arguments))
        self.settings = first if isinstance(first, Settings) else parse(words).settings
        self.command, self.layout = plan_command(self.settings), Layout(self.settings.output)
        self.manifest, self.fits = self.command.manifest, self.command.fits
        self.seconds, self.done = Counter(plan=perf_counter() - start), set()

    @classmethod
    def of_tables(cls, source: Path, output: Path, options: str = "") -> "Analysis":
        return cls("run", source, output, "--timeseries", PATTERN, *options.split())

    def make(self, *steps: str) -> "Analysis":
        """Run these steps, or all, and those before them. `apply`'s go by their roles too."""
        for job in self.command.jobs:
            if not steps or {job.step.name, job.step.role} & set(steps):
                self._run(job)
        return self

    def _run(self, job: Job) -> None:
        if job.name in self.done:
            return
        for earlier in self.command.before(job):
            self._run(earlier)
        start = perf_counter()
        run_job(self.command, job)
        model = [] if job.step.is_participant_level else job.items[:1]
        self.seconds[" ".join([job.step.name, *model])] += perf_counter() - start
        self.done.add(job.name)

    def decode(self) -> "Analysis":
        return self.make("decode")

    def diagnostics(self) -> dict:
        return read_json(self.make("diagnose").results() / "diagnostics.json")

    def selection(self) -> pd.DataFrame:
        return read_table(self.make("select").layout.group / "selection.tsv")

    def results(self, which: Fit | None = None) -> Path:
        return self.layout.results(which or self.fits[0])

    def states(self, number: int, which: Fit | None = None) -> pd.DataFrame:
        return read_table(self.layout.states(f"sub-{number:02d}_task-rest", which or self.fits[0]))


def finish(*arguments: object) -> Analysis:
    """Do what a command line would, with its care for earlier results."""
    request = parse(list(map(str, arguments)))
    analysis = Analysis(request.settings)
    with transaction(analysis.command, print, filter(None, [request.config_file])) as begun:
        analysis.done = {job.name for job in analysis.command.jobs} - begun.command.to_do
        return analysis.make()


def step_seconds(*arguments: object) -> Counter:
    return Analysis(*arguments).make().seconds
