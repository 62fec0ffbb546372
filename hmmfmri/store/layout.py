"""Where each result lives in the output folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

EVERYONE = "all"  # the participant_id of a row that is the whole cohort's
ATLAS_FOLDER = "atlas"  # in a model's own
PRIVATE = ".hmmfmri"  # holds locks, receipts and each command's plan
SOURCE = "input"  # what BIDS URIs call the dataset that the runs come from


def source_uri(source: str) -> str:
    return f"bids:{SOURCE}:{source}"


class Fit(NamedTuple):
    """One model with one number of states."""

    model: str
    k: int

    @property
    def name(self) -> str:
        return f"model-{self.model}_k-{self.k}"


@dataclass(frozen=True)
class Layout:
    """Paths under OUTPUT. A run's `key` is its source entities, as in `sub-01_ses-a_task-rest`."""

    root: Path

    @property
    def group(self) -> Path:
        return self.root / "group"

    @property
    def work(self) -> Path:
        """What one step hands to the next; not for users."""
        return self.root / "work"

    @property
    def private(self) -> Path:
        return self.root / PRIVATE

    @property
    def superseded(self) -> Path:
        return self.root / "superseded"

    @property
    def config(self) -> Path:
        return self.group / "config.yaml"

    @property
    def demo_input(self) -> Path:
        return self.root / "sourcedata"

    @property
    def demo_mark(self) -> Path:
        """There as long as the folder holds the demo and nothing else."""
        return self.private / "demo"

    def is_for_users(self, path: str | Path) -> bool:
        return not Path(path).is_relative_to(self.work) and not Path(path).name.startswith(".")

    @property
    def cohort(self) -> Path:
        return self.work / "cohort"

    @property
    def group_page(self) -> Path:
        return self.root / "group.html"

    def subject_page(self, participant_id: str) -> Path:
        return self.root / f"{participant_id}.html"

    def results(self, fit: Fit) -> Path:
        return self.group / fit.name

    def fit_work(self, fit: Fit) -> Path:
        return self.work / fit.name

    def parcellated(self, key: str) -> Path:
        return self.work / "runs" / f"{key}_parcellated.npz"

    def cleaned(self, key: str) -> Path:
        return self.work / "runs" / f"{key}_cleaned.npz"

    def timeseries(self, key: str, atlas: str | None) -> Path:
        entity = f"_atlas-{atlas}" if atlas else ""
        return self._func(key) / f"{key}{entity}_timeseries.tsv"

    def states(self, key: str, fit: Fit) -> Path:
        return self._func(key) / f"{key}_{fit.name}_states.tsv"

    def subject_maps(self, key: str, fit: Fit) -> Path:
        """Without an extension, which follows the atlas'."""
        return self._func(key) / f"{key}_{fit.name}_maps"

    def _func(self, key: str) -> Path:
        folders = [part for part in key.split("_") if part.startswith(("sub-", "ses-"))]
        return self.root.joinpath(*folders, "func")
