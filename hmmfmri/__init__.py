"""Brain states from BIDS fMRI with hidden Markov models."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Resolved on first use, so that the command line and light jobs start without numba or nibabel.
_HOMES = {
    "CoupledCPDHMM": "hmm.estimators.cpd",
    "GaussianHMM": "hmm.estimators.gaussian",
    "ICAHMM": "hmm.estimators.ica",
    "InputError": "errors",
    "SegmentHMM": "hmm.estimators.segment",
    "SupervisedHMM": "hmm.estimators.supervised",
    "forward_backward": "hmm.chains.plain",
    "load": "saved",
    "parcellate": "images",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hmmfmri' has no attribute {name!r}")
    return getattr(import_module(f"hmmfmri.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
