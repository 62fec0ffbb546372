"""The steps' records in Snakemake's terms: inputs, outputs, logs and command lines."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from snakemake.io import ancient

from hmmfmri.jobs import resources
from hmmfmri.jobs.command import Command, Job, wildcard_names
from hmmfmri.jobs.content import digest
from hmmfmri.jobs.transaction import plan_folder
from hmmfmri.rules import CLEAN, Each, Step


def _modified(path: str) -> float | None:
    try:
        return Path(path).stat().st_mtime
    except FileNotFoundError:
        return None


@dataclass
class Graph:
    """Source files are no `input`: one dangling link or brace in a path would stop every job."""

    command: Command
    root: str  # OUTPUT, as the rules spell it
    force: Callable[[str], None]  # has Snakemake make this output again

    def path(self, name: str) -> str:
        return os.path.normpath(f"{self.root}/{name}")

    def _mark(self, batch: str) -> str:
        """What a batch declares, as the names of its runs' files depend on the data."""
        return f".snakemake/batches/{digest(self.root)}/{batch}"

    def mark_batches(self) -> None:
        """Give each batch its mark, as old as its work, whichever command did that."""
        for batch, keys in self.command.batches.items():
            if not (mark := Path(self._mark(batch))).exists():
                times = (_modified(self._declared(Job(CLEAN, (key,)))[0]) for key in keys)
                newest = max(filter(None, times), default=0)
                mark.parent.mkdir(parents=True, exist_ok=True)
                mark.touch()
                os.utime(mark, (newest, newest))

    def _declared(self, job: Job) -> list[str]:
        return list(map(self.path, self.command.outputs(job)))

    def _files(self, jobs: list[Job]) -> dict[str, Job]:
        """What these jobs' rules declare. A batch goes by its first run."""
        files: dict[str, Job] = {}
        for job in jobs:
            if job.step.each is not Each.RUN:
                files |= dict.fromkeys(self._declared(job), job)
            elif job.items[0] in self.command.batches:
                files[self._mark(job.items[0])] = job
        return files

    def constraints(self) -> dict[str, str]:
        """Only the fits that the settings ask for can be made."""
        models, sizes = (sorted({str(fit[n]) for fit in self.command.fits}) for n in (0, 1))
        return {"key": "[^/]+", "model": "|".join(models), "k": "|".join(sizes), "fold": r"\d+"}

    def targets(self) -> list[str]:
        return list(self._files(self.command.jobs))

    def outputs(self, step: Step) -> dict[str, Any]:
        if step.each is Each.RUN:
            return {"mark": self._mark("{key}")}
        outputs: dict[str, Any] = {}
        for name, pattern in step.outputs.items():
            paths = list(map(self.path, self.command.expand(step, pattern)))
            is_list = step.each is Each.ALL_FITS and "{" in pattern
            outputs[name] = paths if is_list else paths[0]
        return outputs

    def _jobs(self, step: Step, wildcards: Any) -> list[Job]:
        if step.each is Each.RUN:
            return [Job(step, (key,)) for key in self.command.batches[wildcards.key]]
        return [Job(step, tuple(wildcards[name] for name in wildcard_names(step)))]

    def inputs(self, step: Step) -> Callable[[Any], list[str]]:
        """The receipts say what is outdated, so files' times must neither add to it nor hide it."""

        def find(wildcards: Any) -> list[str]:
            command, jobs = self.command, self._jobs(step, wildcards)
            inputs = self._files([each for job in jobs for each in command.before(job)])
            outputs = list(self._files(jobs))
            if any(job.name in command.to_do for job in jobs):
                self.force(outputs[0])
                return list(inputs)
            oldest = min(filter(None, map(_modified, outputs)), default=0)
            return [
                ancient(path) if modified > oldest or job.name in command.to_do else path
                for path, job in inputs.items()
                if (modified := _modified(path)) is not None
            ]

        return find

    def log(self, step: Step) -> str:
        names = wildcard_names(step)
        parts = ("{key}" if name == "key" else f"{name}-{{{name}}}" for name in names)
        return self.path(f"logs/{step.name}{'/' * bool(names)}{'_'.join(parts)}.log")

    def arguments(self, step: Step) -> Callable[..., list[str]]:
        folder = str(plan_folder(self.command.settings))

        # Snakemake does not watch a parameter that follows from the threads, as this must not be.
        def words(wildcards: Any, threads: int) -> list[str]:
            items = [wildcards[name] for name in wildcard_names(step)]
            items += [self._mark(items[0])] if step.each is Each.RUN else []
            program = [sys.executable, "-P", "-m", "hmmfmri.jobs"]
            return [*program, folder, str(threads), step.name, *items]

        return words

    def threads(self, step: Step) -> int:
        return resources.threads(self.command, step)

    def resources(self, step: Step) -> dict[str, Callable[..., int]]:
        return resources.for_step(self.command, step)
