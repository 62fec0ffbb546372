"""One command's plan: made once, then read by the Snakefile and by every job."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from hmmfmri.config import Settings, validate
from hmmfmri.files import write_text
from hmmfmri.rules import STEPS, Each, Step
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest, Run

RUNS_A_BATCH = 50  # starting a job costs more than cleaning a run


class Job(NamedTuple):
    """One call of a step. `items` are a run's key, or a model, its states and a fold."""

    step: Step
    items: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return "/".join([self.step.name, "_".join(self.items)] if self.items else [self.step.name])

    @property
    def fit(self) -> Fit:
        return Fit(self.items[0], int(self.items[1]))


def wildcard_names(step: Step) -> tuple[str, ...]:
    """What a step's outputs call its job's items."""
    if step.is_participant_level:
        return ("key",)
    return {Each.FIT: ("model", "k"), Each.FOLD: ("model", "k", "fold")}.get(step.each, ())


@dataclass(frozen=True)
class Command:
    """The settings, the runs that they select, and the jobs that they come to."""

    settings: Settings
    manifest: Manifest
    step_names: list[str]
    fits: list[Fit] = field(default_factory=list)
    n_folds: int = 0
    sources: dict[str, str] = field(default_factory=dict)  # a digest for each `Source`
    to_do: frozenset[str] = frozenset()  # the names of the jobs whose results OUTPUT lacks

    def write(self, folder: Path) -> None:
        self.manifest.write(folder / "manifest.json")
        plan = {name: getattr(self, name) for name in ("step_names", "fits", "n_folds", "sources")}
        plan |= {"settings": self.settings.model_dump(mode="json"), "to_do": list(self.to_do)}
        write_text(folder / "plan.json", json.dumps(plan))

    @classmethod
    def read(cls, folder: Path) -> Self:
        plan = json.loads((folder / "plan.json").read_bytes())
        plan["settings"], plan["to_do"] = validate(plan["settings"]), frozenset(plan["to_do"])
        plan["fits"] = [Fit(*fit) for fit in plan["fits"]]
        return cls(manifest=Manifest.read(folder / "manifest.json"), **plan)

    @property
    def steps(self) -> list[Step]:
        return [STEPS[name] for name in self.step_names]

    @cached_property
    def runs(self) -> dict[str, Run]:
        return {run.key: run for run in self.manifest.runs}

    @cached_property
    def subjects(self) -> list[str]:
        return sorted({run.participant_id for run in self.manifest.runs})

    @cached_property
    def batches(self) -> dict[str, list[str]]:
        """The keys of the runs that one process cleans, under the first of them."""
        keys = list(self.runs)
        return {keys[at]: keys[at : at + RUNS_A_BATCH] for at in range(0, len(keys), RUNS_A_BATCH)}

    @cached_property
    def jobs(self) -> list[Job]:
        """Every job, in an order that they can run in."""
        return [job for step in self.steps for job in self.jobs_of(step)]

    def jobs_of(self, step: Step, within: tuple[str, ...] = ()) -> list[Job]:
        """A step's jobs, or those whose items begin with `within`."""
        items: list[tuple[str, ...]] = [()]
        if step.is_participant_level:
            runs = [self.runs[key] for key in within or self.runs]
            items = [(run.key,) for run in runs if run.is_image or step.each is Each.RUN]
        elif step.each in (Each.FIT, Each.FOLD):
            items = [within[:2]] if within else [(fit.model, str(fit.k)) for fit in self.fits]
        if step.each is Each.FOLD:
            items = [(*fit, str(fold)) for fit in items for fold in range(self.n_folds)]
        return [Job(step, each) for each in items]

    def before(self, job: Job) -> list[Job]:
        """The jobs whose outputs this one reads."""
        steps = (step for step in self.steps if (step.role or step.name) in job.step.after)
        return [each for step in steps for each in self.jobs_of(step, job.items)]

    def outputs(self, job: Job) -> list[str]:
        """A job's outputs of fixed name, relative to OUTPUT."""
        values = dict(zip(wildcard_names(job.step), job.items, strict=True))
        patterns = (self.expand(job.step, pattern) for pattern in job.step.outputs.values())
        return [pattern.format(**values) for several in patterns for pattern in several]

    def expand(self, step: Step, pattern: str) -> list[str]:
        """An output of a job for all fits stands for one file for each fit, or each subject."""
        if step.each is not Each.ALL_FITS:
            return [pattern]
        if "{participant_id}" in pattern:
            return [pattern.format(participant_id=subject) for subject in self.subjects]
        return list(dict.fromkeys(pattern.format(**fit._asdict()) for fit in self.fits))

    def arguments(self, job: Job) -> list[Any]:
        """What the step's function takes after the settings and the manifest."""
        if job.step.is_participant_level:
            return [self.runs[key] for key in job.items]
        if job.step.each is Each.ALL_FITS:
            return [self.fits]
        return [job.fit, *map(int, job.items[2:])] if job.items else []
