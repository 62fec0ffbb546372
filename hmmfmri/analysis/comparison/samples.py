"""Which units are tested together, so that no subject counts twice in a test."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.regression import MIN_GROUP
from hmmfmri.analysis.comparison.study import Study
from hmmfmri.analysis.comparison.terms import Term

# These would otherwise sort after "post" or "followup", and reverse the sign of a change.
_BASELINE = re.compile(r"pre|base|before|rest", re.IGNORECASE)
Columns = dict[str, np.ndarray]


class Sample(NamedTuple):
    """Units that are tested together, one a subject; for a change, a pair of units a subject."""

    session: str | None
    task: str | None
    rows: np.ndarray
    baseline: np.ndarray | None = None
    change: tuple[Term, ...] = ()

    @property
    def first(self) -> np.ndarray:
        return self.rows if self.baseline is None else self.baseline

    @property
    def where(self) -> str:
        """The session and task, as they follow a contrast's name in a sentence."""
        labels = {"session": self.session, "task": self.task}
        parts = [f"{kind} {label}" for kind, label in labels.items() if label]
        return f" in {', '.join(parts)}" if parts else ""

    def take(self, chosen: np.ndarray) -> "Sample":
        baseline = None if self.baseline is None else self.baseline[chosen]
        return self._replace(rows=self.rows[chosen], baseline=baseline)

    def levels(self, columns: Columns) -> Columns:
        return {name: block[self.first] for name, block in columns.items()}

    def changes(self, columns: Columns) -> Columns:
        return {name: block[self.rows] - block[self.first] for name, block in columns.items()}


def _in_time_order(label: str) -> tuple[bool, str]:
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), label)
    return not _BASELINE.match(label), padded


def sessions_divide(keys: pd.DataFrame) -> bool:
    """Where nobody was scanned twice, different labels (often dates) do not divide the cohort."""
    return keys["session"].nunique() == 1 or bool(keys.duplicated(["participant_id", "task"]).any())


def samples(study: Study, usable: np.ndarray) -> Iterator[Sample]:
    """Each session and task on its own or, with `within`, each later one paired with the first."""
    keys = study.keys.assign(unit=np.arange(len(usable)))[usable]
    if not study.within:
        if not sessions_divide(keys):
            keys = keys.assign(session="")
        for labels, cell in keys.groupby(["session", "task"]):
            session, task = (str(label) or None for label in labels)
            yield Sample(session, task, cell["unit"].to_numpy())
        return
    within = study.within
    for label, cell in keys.groupby("task" if within == "session" else "session"):
        units = cell.pivot(index="participant_id", columns=within, values="unit")
        common = sorted(units.columns[units.count() > MIN_GROUP], key=_in_time_order)
        for first, later in product(common[:1], common[1:]):
            rows, baseline = units[[later, first]].dropna().to_numpy(int).T
            shared = str(label) or None
            session, task = (None, shared) if within == "session" else (shared, None)
            yield Sample(session, task, rows, baseline, (Term(within, later, first),))
