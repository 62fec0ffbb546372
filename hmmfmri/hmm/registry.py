"""Finding an estimator by its class's name, and rebuilding a saved one."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.hmm import estimators
from hmmfmri.hmm.estimators.base import Estimator


@cache
def estimator_class(name: str) -> Any:
    """The estimator of this name in `hmm/estimators/`. Raises KeyError if there is none."""
    for module in pkgutil.iter_modules(estimators.__path__, f"{estimators.__name__}."):
        found = getattr(import_module(module.name), name, None)
        if isinstance(found, type) and issubclass(found, Estimator):
            return found
    raise KeyError(name)


def restore(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Any:
    """Undo `Estimator.export`. Only data is read from the file; it never names code to run."""
    try:
        estimator = estimator_class(header["class"])(**header["parameters"])
        learnt = {**header["learnt"], **arrays}
        if "feature_names_in_" in learnt:
            learnt["feature_names_in_"] = np.array(learnt["feature_names_in_"], object)
        vars(estimator).update({key: value for key, value in learnt.items() if key.endswith("_")})
        estimator.check_learnt()
    except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
        raise InputError(f"The saved model is damaged or incomplete: {error}") from error
    return estimator
