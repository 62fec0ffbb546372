"""Rebuilding a saved estimator from its class's name."""

from typing import Any

import numpy as np

import hmmfmri
from hmmfmri.errors import InputError

_CLASSES = [name for name in hmmfmri.__all__ if name.endswith("HMM")]


def restore(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    """Undo `Estimator.export`. Only data is read from the file; it never names code to run."""
    try:
        name = _CLASSES[_CLASSES.index(header["class"])]
        estimator = getattr(hmmfmri, name)(**header["parameters"])
        learnt = {**header["learnt"], **arrays}
        vars(estimator).update({key: value for key, value in learnt.items() if key.endswith("_")})
        estimator.check_learnt()
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"The saved model is damaged or incomplete: {error}") from error
    return estimator
