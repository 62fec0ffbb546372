"""Brain states from BIDS fMRI with hidden Markov models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

if TYPE_CHECKING:  # what editors and type checkers see
    from hmmfmri.api.matching import match_states as match_states
    from hmmfmri.api.measures import compare as compare
    from hmmfmri.api.measures import state_metrics as state_metrics
    from hmmfmri.api.modelling import Preparation as Preparation
    from hmmfmri.api.modelling import fit_states as fit_states
    from hmmfmri.api.running import run as run
    from hmmfmri.errors import InputError as InputError
    from hmmfmri.hmm.chains.plain import forward_backward as forward_backward
    from hmmfmri.hmm.estimators.cpd import CoupledCPDHMM as CoupledCPDHMM
    from hmmfmri.hmm.estimators.gaussian import GaussianHMM as GaussianHMM
    from hmmfmri.hmm.estimators.ica import ICAHMM as ICAHMM
    from hmmfmri.hmm.estimators.segment import SegmentHMM as SegmentHMM
    from hmmfmri.hmm.estimators.supervised import SupervisedHMM as SupervisedHMM
    from hmmfmri.images import parcellate as parcellate
    from hmmfmri.models.prepared import PreparedModel as PreparedModel
    from hmmfmri.results.fit import FitResults as FitResults
    from hmmfmri.results.folder import Results as Results
    from hmmfmri.saved import load as load

# Resolved on first use, so that the command line and light jobs start without numba or nibabel.
_HOMES = {
    "CoupledCPDHMM": "hmm.estimators.cpd",
    "FitResults": "results.fit",
    "GaussianHMM": "hmm.estimators.gaussian",
    "ICAHMM": "hmm.estimators.ica",
    "InputError": "errors",
    "Preparation": "api.modelling",
    "PreparedModel": "models.prepared",
    "Results": "results.folder",
    "SegmentHMM": "hmm.estimators.segment",
    "SupervisedHMM": "hmm.estimators.supervised",
    "compare": "api.measures",
    "fit_states": "api.modelling",
    "forward_backward": "hmm.chains.plain",
    "load": "saved",
    "match_states": "api.matching",
    "parcellate": "images",
    "run": "api.running",
    "state_metrics": "api.measures",
}


def _resolve(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hmmfmri' has no attribute {name!r}")
    return getattr(import_module(f"hmmfmri.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]


if not TYPE_CHECKING:  # or a misspelt name would pass for one
    __all__, __getattr__ = list(_HOMES), _resolve
