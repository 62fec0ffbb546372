"""The training controls' metrics and the classifier, against which new subjects are placed."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.regression import MIN_GROUP
from hmmfmri.analysis.dual import Parameters
from hmmfmri.analysis.features import StateFeatures
from hmmfmri.analysis.metrics import measure_names, on_test_scale
from hmmfmri.analysis.prediction.classifier import Linear
from hmmfmri.archive import read_archive, write_archive
from hmmfmri.errors import InputError
from hmmfmri.signals.reduce import Projection

_PERCENTILES = (5, 25, 50, 75, 95)


class Classifier(NamedTuple):
    """Everything between decoded runs of `regions` and a subject's score."""

    regions: list[str]
    features: StateFeatures
    linear: Linear


@dataclass(frozen=True)
class Reference:
    """One row for each session and task of each control; `control` None means all subjects."""

    control: str | None
    n_states: int
    values: np.ndarray
    sessions: np.ndarray
    tasks: np.ndarray
    classifier: Classifier | None = None
    model_id: str | None = None  # of the fit that decoded the controls
    defaults: dict[str, Any] = field(default_factory=dict)  # for reading new scans alike

    def controls(self, session: str | None, task: str | None) -> np.ndarray:
        """The controls' metrics in that task and session, or in all where they have none such."""
        rows = np.ones(len(self.values), bool)
        for labels, label in ((self.tasks, task), (self.sessions, session)):
            same = rows & (labels == (label if isinstance(label, str) else ""))
            rows = same if same.any() else rows
        return self.values[rows]

    def spread(self, session: str | None, task: str | None) -> pd.DataFrame:
        """For each measure, the number of controls who have it, and their percentiles."""
        controls = pd.DataFrame(self.controls(session, task))
        levels = {f"p{level}": controls.quantile(level / 100) for level in _PERCENTILES}
        return measure_names(self.n_states).assign(n=controls.count(), **levels)

    def place(self, values: np.ndarray, session: str | None, task: str | None) -> np.ndarray:
        """The percentile and the z among the controls of `values`: 2 x units x measures."""
        placed = np.full((2, *values.shape), np.nan)
        controls = self.controls(session, task)
        scaled, scaled_controls = (on_test_scale(x, self.n_states) for x in (values, controls))
        for column, known in enumerate(np.isfinite(controls).T):
            if known.sum() < MIN_GROUP:
                continue
            ordered, own = np.sort(scaled_controls[known, column]), scaled[:, column]
            ranks = np.searchsorted(ordered, own, "left") + np.searchsorted(ordered, own, "right")
            placed[0, :, column] = np.where(np.isnan(own), np.nan, 50 * ranks / len(ordered))
            if ordered[-1] > ordered[0]:
                placed[1, :, column] = (own - ordered.mean()) / ordered.std(ddof=1)
        return placed

    def place_all(self, units: pd.DataFrame, values: np.ndarray) -> np.ndarray:
        """`place`, for each of the `units` in their own session and task."""
        placed = np.zeros((2, *values.shape))
        for (session, task), cell in units.fillna("").groupby(["session", "task"]):
            placed[:, cell.index] = self.place(values[cell.index], str(session), str(task))
        return placed

    def write(self, path: Path) -> None:
        header: dict = {
            "control": self.control,
            "n_states": self.n_states,
            "classifier_regions": [],
            "model_id": self.model_id,
            "defaults": self.defaults,
        }
        arrays = {"values": self.values, "sessions": self.sessions, "tasks": self.tasks}
        if self.classifier:
            header["classifier_regions"], (projection, group), linear = self.classifier
            parts = {
                "projection": projection.export(),
                "group": group._asdict(),
                "linear": linear._asdict(),
            }
            for part, fields in parts.items():
                arrays |= {f"{part}.{name}": np.asarray(value) for name, value in fields.items()}
        write_archive(path, header, arrays)

    @classmethod
    def read(cls, path: Path) -> "Reference":
        header, arrays = read_archive(path)

        def part(name: str) -> dict:
            prefix = f"{name}."
            return {
                key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)
            }

        try:
            classifier = None
            if regions := header["classifier_regions"]:
                features = StateFeatures(
                    Projection.restore(part("projection")), Parameters(**part("group"))
                )
                classifier = Classifier(regions, features, Linear(**part("linear")))
            k, labels = header["n_states"], (arrays["sessions"], arrays["tasks"])
            values = arrays["values"].reshape(len(labels[0]), len(measure_names(k)))
            added = {name: header[name] for name in ("model_id", "defaults") if name in header}
            return cls(header["control"], k, values, *labels, classifier, **added)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{path} is damaged, or is not the reference of a model ({error}). Copy it again "
                "from the output of the run that fitted the model."
            ) from error
