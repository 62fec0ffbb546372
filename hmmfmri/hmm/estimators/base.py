"""What all estimators share: scikit-learn's conventions, and saving."""

import copy
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from hmmfmri.archive import write_archive
from hmmfmri.errors import InputError
from hmmfmri.hmm.chains.markov import MarkovChain


class Decoding(NamedTuple):
    """One run's states."""

    path: np.ndarray  # the most probable sequence of states
    posteriors: np.ndarray  # frames x states
    log_likelihood: np.ndarray  # of each frame given its past; NaN where it adds no evidence


class Parameterised:
    """Parameters are the arguments of `__init__`; what is learnt ends in an underscore.

    It does not inherit from scikit-learn, whose import would double every job's start-up.
    """

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters by name.

        Parameters
        ----------
        deep : bool
            For scikit-learn; no parameter holds another estimator.

        Returns
        -------
        dict
        """
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters. They take effect at the next `fit`.

        Parameters
        ----------
        **parameters
            New values, by the names of the constructor's arguments.

        Returns
        -------
        self
        """
        if unknown := sorted(set(parameters) - set(self.get_params())):
            raise InputError(f"{type(self).__name__} has no parameter {unknown[0]!r}.")
        vars(self).update(parameters)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        given = (item for item in self.get_params().items() if item[1] != defaults[item[0]].default)
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in given)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(None, TargetTags(required=False), input_tags=InputTags(allow_nan=True))

    def _require_fitted(self, learnt: str = "transmat_") -> None:
        if not hasattr(self, learnt):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")


class Estimator(Parameterised):
    """What every model of states has."""

    transmat_: np.ndarray
    startprob_: np.ndarray
    feature_names_in_: np.ndarray

    def duration_probabilities(self, longest: int) -> np.ndarray:
        """The probability that a visit to each state lasts 1, 2, ... frames.

        Parameters
        ----------
        longest : int
            The last duration, in frames.

        Returns
        -------
        ndarray of shape (states, longest)
        """
        return self._chain().duration_probabilities(longest)

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """A JSON header and plain arrays, from which `registry.restore` rebuilds the model."""
        self._require_fitted()
        parameters = self.get_params()
        if "random_state" in parameters and not isinstance(parameters["random_state"], Integral):
            parameters["random_state"] = None  # a generator's state is no part of the model
        learnt = {name: value for name, value in vars(self).items() if name.endswith("_")}
        arrays = {
            name: value
            for name, value in learnt.items()
            if isinstance(value, np.ndarray) and value.dtype != object
        }
        plain = {name: value for name, value in learnt.items() if name not in arrays}
        return {"class": type(self).__name__, "parameters": parameters, "learnt": plain}, arrays

    def save(self, path: Path | str) -> None:
        """Write the fitted model as plain arrays and JSON, which `hmmfmri.load` reads.

        Parameters
        ----------
        path : path
            The file to write, such as `model.npz`.
        """
        header, arrays = self.export()
        write_archive(path, {"estimator": header}, arrays)

    @contextmanager
    def _learning(self, names: list[str] | None) -> Iterator[Self]:
        """Yield a blank copy to fit, so that a fit that fails leaves the earlier model."""
        self._check_parameters()
        draft = copy.copy(self)
        earlier = [name for name in vars(self) if name.endswith("_")]
        for name in earlier:
            delattr(draft, name)
        if names is not None:
            draft.feature_names_in_ = np.array(names, object)
        yield draft
        for name in earlier:
            delattr(self, name)
        vars(self).update({name: item for name, item in vars(draft).items() if name.endswith("_")})

    @property
    def _names(self) -> list[str] | None:
        """The columns that `fit` was given, if they had names."""
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def _check_parameters(self) -> None:
        raise NotImplementedError

    def _chain(self) -> Any:
        self._require_fitted()
        size = len(self.startprob_)
        start = self._require_shape("startprob_", size)
        return MarkovChain.of(start, self._require_shape("transmat_", size, size))

    def _require_number(
        self, name: str, low: float, high: float = np.inf, *, whole: bool = True, also: tuple = ()
    ) -> None:
        value = getattr(self, name)
        is_number = isinstance(value, Integral if whole else Real)
        if not (low <= value <= high and value < np.inf if is_number else value in also):
            span = f"from {low} to {high}" if high < np.inf else f"of at least {low}"
            others = "".join(f", or {each!r}" for each in also)
            kind = "a whole number" if whole else "a number"
            raise InputError(f"{name} must be {kind} {span}{others}; got {value!r}.")

    def _require_choice(self, name: str, *choices: Any) -> None:
        if (value := getattr(self, name)) not in choices:
            raise InputError(f"{name} must be one of {choices}; got {value!r}.")

    def _require_shape(self, name: str, *shape: int) -> np.ndarray:
        """A learnt array as float64. Users may set them by hand, and kernels check no bounds."""
        self._require_fitted()
        array = np.asarray(getattr(self, name), float)
        if array.shape != shape or not np.isfinite(array).all():
            raise InputError(f"{name} must be finite with shape {shape}; got {array.shape}.")
        return array
