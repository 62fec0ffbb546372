"""Threads, memory and time for each rule, from the size of what it reads."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from hmmfmri.jobs.command import Command
from hmmfmri.rules import Each, Step
from hmmfmri.store.layout import Layout

_MOST_THREADS = 8  # more gain little, and wait longer in a cluster's queue
_RUNS_A_THREAD = 25  # EM is threaded over runs, so few runs gain nothing


def threads(command: Command, step: Step) -> int:
    if not step.need.threaded:
        return 1
    return min(_MOST_THREADS, math.ceil(len(command.runs) / _RUNS_A_THREAD))


def _data(command: Command, step: Step, wildcards: Any) -> Iterable[Path]:
    source, layout = command.settings.input, Layout(command.settings.output)
    if step.each is Each.IMAGE:
        return [source / command.runs[wildcards.key].source]
    if step.each is Each.RUN:
        runs = (command.runs[key] for key in command.batches[wildcards.key])
        return (
            layout.parcellated(run.key) if run.is_image else source / run.source for run in runs
        )
    if step.each is Each.COHORT:
        return map(layout.cleaned, command.runs)
    return layout.cohort.glob("[!.]*")


def for_step(command: Command, step: Step) -> dict[str, Callable[..., int]]:
    """Snakemake calls these just before it submits a job. Each retry asks for twice as much."""

    def amount(fixed: float, each: float) -> Callable[..., int]:
        def of_job(wildcards: Any, attempt: int) -> int:
            paths = _data(command, step, wildcards)
            megabytes = sum(path.stat().st_size for path in paths if path.exists()) / 1e6
            return math.ceil(fixed + each * megabytes) << (attempt - 1)

        return of_job

    need = step.need
    return {
        "mem_mb": amount(need.megabytes, need.megabytes_each),
        "runtime": amount(need.minutes, need.minutes_each),
    }
