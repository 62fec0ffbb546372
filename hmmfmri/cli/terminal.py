"""What the terminal shows: the plan, each stage's progress, and the result."""

import csv
import os
import shutil
import sys
import textwrap
from collections import Counter
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TimeElapsedColumn

from hmmfmri.cli.engine import Jobs
from hmmfmri.errors import InputError
from hmmfmri.jobs.command import Command
from hmmfmri.rules import RUN, STEPS
from hmmfmri.store.layout import Layout

_STAGES = list(dict.fromkeys(step.stage for step in RUN))
_RUNS_LISTED = 20


def say(text: str) -> None:
    """Print users' text as it is, wrapped between words if a person is reading."""
    if sys.stdout.isatty():
        width = min(100, shutil.get_terminal_size().columns)
        text = textwrap.fill(
            text, width, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
        )
    write(f"{text}\n")


def write(text: str) -> None:
    """A reader that has left, as `head` does, stops the printing and not the work."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _rules(stage: str) -> list[str]:
    return [step.name for step in STEPS.values() if step.stage == stage]


def _by_stage(jobs: Counter[str]) -> dict[str, int]:
    return {stage: sum(jobs[rule] for rule in _rules(stage)) for stage in _STAGES}


def show_plan(command: Command) -> None:
    runs, subjects = _count(len(command.runs), "run"), _count(len(command.subjects), "subject")
    say(f"Found {runs} of {subjects}, with {_count(len(command.manifest.regions), 'region')}.")
    for note in command.manifest.notes:
        say(f"Note: {note}")


def show_jobs(jobs: Jobs) -> None:
    for stage, number in _by_stage(jobs.planned).items():
        if number:
            rules = ", ".join(rule for rule in _rules(stage) if jobs.planned[rule])
            say(f"  {stage}: {_count(number, 'job')} ({rules})")
    total = jobs.planned.total()
    say(f"Dry run: {_count(total, 'job')} to do." if total else "Dry run: nothing to be done.")


class StageProgress:
    """A bar for each stage; in a log file, a line for each tenth of a long stage."""

    def __init__(self) -> None:
        console = Console()
        self._bars = Progress(
            *("  {task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()),
            console=console,
            disable=not console.is_terminal,
        )
        self._tasks: dict[str, TaskID] = {}
        self._printed: dict[str, int] = {}

    @property
    def started(self) -> bool:
        return bool(self._tasks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.started and not self._bars.disable:
            self._bars.stop()

    def update(self, jobs: Jobs) -> None:
        finished = _by_stage(jobs.finished)
        for stage, total in _by_stage(jobs.planned).items():
            if not total:
                continue
            if stage not in self._tasks:
                self._bars.start()
                self._tasks[stage] = self._bars.add_task(stage)
            done = finished[stage]
            self._bars.update(self._tasks[stage], completed=done, total=total)
            tenths = 10 * done // total if total >= 100 else 10 * (done == total)
            if self._bars.disable and tenths > self._printed.get(stage, 0):
                self._printed[stage] = tenths
                say(f"  {stage}: {done} of {_count(total, 'job')} done")


def _left_out(command: Command, layout: Layout) -> list[tuple[str, str]]:
    """The source and the reason of each run that is left out."""
    if command.settings.level == "group":
        with (layout.group / "runs.tsv").open(encoding="utf-8", newline="") as file:
            rows = csv.DictReader(file, delimiter="\t")
            return [(row["source"], row["reason"]) for row in rows if row["included"] == "0"]

    from hmmfmri.store.cleaned import read_cleaned

    return [
        (run.source, read_cleaned(layout.cleaned(key)).reason)
        for key, run in command.runs.items()
        if not layout.timeseries(key, command.manifest.atlas_name).exists()
    ]


def show_outcome(command: Command, worked: bool) -> None:
    """Close with who was left out, the main result and where to read more."""
    settings, layout = command.settings, Layout(command.settings.output)
    last = (job for job in command.jobs if job.step in command.steps[-2:])
    if not all((layout.root / name).exists() for job in last for name in command.outputs(job)):
        return  # arguments after `--` had Snakemake do something else
    if not worked:
        say("Nothing to be done: the results are up to date.")
    left_out = _left_out(command, layout)
    if left_out:
        say(f"Left out {len(left_out):,} of {_count(len(command.runs), 'run')}:")
        listed = left_out[:_RUNS_LISTED] if settings.level == "group" else left_out
        for source, reason in listed:
            say(f"  {reason}" if source in reason else f"  {source}: {reason}")
        if len(left_out) > len(listed):
            say(f"  and {len(left_out) - len(listed):,} more; see {layout.group / 'runs.tsv'}")
    if len(left_out) == len(command.runs):
        raise InputError(f"No run is usable. {': '.join(left_out[0])}")
    if settings.level == "participant":
        say(f"Time series of {_count(len(command.runs) - len(left_out), 'run')}: {layout.root}")
        return

    from hmmfmri.report.answer import summary
    from hmmfmri.results.folder import Results

    write("\n")
    for sentence in summary(Results.planned(settings, command.manifest, command.fits)):
        say(sentence)
    write(f"\nReport: {layout.group_page}\n")
