"""The one output that each rule declares, relative to OUTPUT. The ledger lists the others."""

from pathlib import Path
from typing import Any

from hmmfmri.store.layout import Fit, Layout

PRIVATE = ".hmmfmri"  # holds locks, ledgers and each command's plan

_HERE = Layout(Path())
_ANY_K: Any = "{k}"
_RESULTS = _HERE.results(Fit("{model}", _ANY_K))
_WORK = _HERE.fit_work(Fit("{model}", _ANY_K))

PARCELLATED = str(_HERE.parcellated("{key}"))
CLEANED = str(_HERE.cleaned("{key}"))
COHORT = str(_HERE.cohort / "index.json")
MODEL = str(_RESULTS / "model.npz")
DECODED = str(_WORK / "path.npz")
CHECKS = str(_WORK / "checks.json")
DIAGNOSTICS = str(_RESULTS / "diagnostics.json")
FOLD = str(_WORK / "fold-{fold}.npz")
PREDICTION = str(_RESULTS / "prediction.json")
REFERENCE = str(_RESULTS / "reference.npz")
PLACEMENT = str(_RESULTS / "placement.tsv")
SELECTION = str(_HERE.group / "selection.tsv")
DESIGN = str(_HERE.group / "design.json")
GROUP_PAGE = str(_HERE.group_page)
SUBJECT_PAGE = str(_HERE.subject_page("{participant_id}"))


def is_participant_level(output: str) -> bool:
    return output.startswith(CLEANED.partition("{")[0])


def fit_of(output: str) -> str | None:
    """The name of the fit that an output belongs to, if it belongs to one."""
    folder = Path(output).parent.name
    return folder if folder.startswith("model-") else None
