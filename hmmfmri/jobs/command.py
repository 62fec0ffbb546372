"""One command's plan: made once, then read by the Snakefile and by every job."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from hmmfmri import __version__
from hmmfmri.config import Settings, validate
from hmmfmri.files import write_text
from hmmfmri.jobs import outputs
from hmmfmri.jobs.batches import PAGES_A_BATCH, chunks
from hmmfmri.models.records import MODELS
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest, Run


@dataclass(frozen=True)
class Command:
    """The settings, the runs that they select, and how the work is cut into jobs."""

    settings: Settings
    manifest: Manifest
    fits: list[Fit] = field(default_factory=list)
    n_folds: int = 0
    stamps: dict[str, str] = field(default_factory=dict)
    batches: dict[str, list[str]] = field(default_factory=dict)

    def write(self, folder: Path) -> None:
        self.manifest.write(folder / "manifest.json")
        plan = {name: getattr(self, name) for name in ("fits", "n_folds", "stamps", "batches")}
        plan["settings"] = self.settings.model_dump(mode="json")
        write_text(folder / "plan.json", json.dumps(plan))

    @classmethod
    def read(cls, folder: Path) -> Self:
        plan = json.loads((folder / "plan.json").read_bytes())
        plan["settings"] = validate(plan["settings"])
        plan["fits"] = [Fit(*fit) for fit in plan["fits"]]
        return cls(manifest=Manifest.read(folder / "manifest.json"), **plan)

    @cached_property
    def runs(self) -> dict[str, Run]:
        return {run.key: run for run in self.manifest.runs}

    @cached_property
    def subjects(self) -> list[str]:
        return sorted({run.participant_id for run in self.manifest.runs})

    @cached_property
    def page_batches(self) -> list[list[str]]:
        return chunks(self.subjects, PAGES_A_BATCH)

    def params(self, *users: str) -> dict[str, Any]:
        """All that must stay the same for the work of these steps to stay valid."""
        stamps = {user: self.stamps[user] for user in users if user in self.stamps}
        return self.settings.used_by(*users) | {"sources": stamps, "version": __version__}

    def model_params(self, model: str, *users: str) -> dict[str, Any]:
        """`params`, for steps that fit this model."""
        record = MODELS[model]
        own = self.settings.model_dump(mode="json", include=set(record.settings))
        return self.params(*users, *["labels"] * record.supervised) | own

    def parcellated(self, keys: list[str]) -> list[str]:
        return [outputs.PARCELLATED.format(key=key) for key in keys if self.runs[key].is_image]

    def cleaned(self, keys: list[str]) -> list[str]:
        return [outputs.CLEANED.format(key=key) for key in keys]

    def pages(self, subjects: list[str]) -> list[str]:
        return [outputs.SUBJECT_PAGE.format(participant_id=subject) for subject in subjects]

    def of_each_fit(self, *patterns: str) -> list[str]:
        return [pattern.format(**fit._asdict()) for fit in self.fits for pattern in patterns]

    def folds(self) -> list[str]:
        """One fit's folds, as patterns; none without --predict."""
        return [outputs.FOLD.replace("{fold}", str(fold)) for fold in range(self.n_folds)]

    def results(self) -> list[str]:
        """What the reports are made from."""
        return [
            outputs.COHORT,
            outputs.SELECTION,
            outputs.DESIGN,
            *self.of_each_fit(
                *(outputs.MODEL, outputs.DECODED, outputs.CHECKS, outputs.DIAGNOSTICS),
                outputs.PLACEMENT if self.settings.model_dir else outputs.REFERENCE,
                *([outputs.PREDICTION, *self.folds()] if self.n_folds else []),
            ),
        ]

    def declared(self) -> list[str]:
        """The targets, and the outputs that only serve to make them."""
        return [*self.parcellated(list(self.runs)), *self.targets()]

    def targets(self) -> list[str]:
        """Every declared output that the command's level asks for."""
        cleaned = self.cleaned(list(self.runs))
        if self.settings.level == "participant":
            return cleaned
        return [*cleaned, *self.results(), outputs.GROUP_PAGE, *self.pages(self.subjects)]
