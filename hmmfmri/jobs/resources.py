"""Threads, memory and time for each rule, from the size of what it reads."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from hmmfmri.jobs.command import Command
from hmmfmri.store.layout import Layout

_MOST_THREADS = 8
_RUNS_A_THREAD = 25


class Need(NamedTuple):
    """A fixed part, and a part for each megabyte of data."""

    megabytes: float
    megabytes_each: float
    minutes: float
    minutes_each: float


# Images and runs are read one at a time; fits hold the cohort and a reduced copy of it.
_NEEDS = {
    "parcellate": Need(1000, 0.5, 5, 0.005),
    "clean": Need(1500, 1, 15, 0.05),
    "light": Need(2000, 2, 20, 0.05),
    "heavy": Need(3000, 4, 45, 0.5),
}


def _megabytes(paths: Iterable[Path]) -> float:
    return sum(path.stat().st_size for path in paths if path.exists()) / 1e6


def threads(command: Command) -> int:
    """For jobs that fit models. EM is threaded over runs, so few runs gain nothing."""
    return min(_MOST_THREADS, math.ceil(len(command.runs) / _RUNS_A_THREAD))


def _resources(kind: str, size: Callable[[Any], float]) -> dict[str, Callable[..., int]]:
    """Snakemake calls these just before it submits a job. Each retry asks for twice as much."""
    need = _NEEDS[kind]

    def mem_mb(wildcards: Any, attempt: int) -> int:
        return math.ceil(need.megabytes + need.megabytes_each * size(wildcards)) << (attempt - 1)

    def runtime(wildcards: Any, attempt: int) -> int:
        return math.ceil(need.minutes + need.minutes_each * size(wildcards)) << (attempt - 1)

    return {"mem_mb": mem_mb, "runtime": runtime}


def for_image(command: Command) -> dict[str, Callable[..., int]]:
    def size(wildcards: Any) -> float:
        return _megabytes([command.settings.input / command.runs[wildcards.key].source])

    return _resources("parcellate", size)


def for_batch(command: Command, keys: list[str]) -> dict[str, Callable[..., int]]:
    settings, layout = command.settings, Layout(command.settings.output)

    def size(wildcards: Any) -> float:
        runs = (command.runs[key] for key in keys)
        return _megabytes(
            layout.parcellated(run.key) if run.is_image else settings.input / run.source
            for run in runs
        )

    return _resources("clean", size)


def for_cohort(command: Command, kind: str) -> dict[str, Callable[..., int]]:
    """`kind` is heavy for jobs that fit models, and light for the other group jobs."""
    folder = Layout(command.settings.output).cohort
    return _resources(kind, lambda wildcards: _megabytes(folder.glob("[!.]*")))


def for_assembly(command: Command) -> dict[str, Callable[..., int]]:
    layout = Layout(command.settings.output)
    return _resources("light", lambda wildcards: _megabytes(map(layout.cleaned, command.runs)))
