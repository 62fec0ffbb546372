"""A ridge classifier with balanced classes, tuned by cross-validation on its training subjects.

It works on inner products of subjects, so its cost does not grow with the number of features.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_PENALTIES = np.logspace(-3, 1, 9)
_CLIP = 4.0  # standard deviations; one odd subject must not steer the fit


class Ridge(NamedTuple):
    """A score is positive for patients, in standard deviations of the inner held-out scores."""

    coefficients: np.ndarray  # one a training subject
    offset: float
    loss: float

    def score(self, kernel: np.ndarray) -> np.ndarray:
        """Score the rows of `kernel`, whose columns are the training subjects."""
        return kernel @ self.coefficients + self.offset


def _balanced(patient: np.ndarray) -> np.ndarray:
    return 0.5 / np.where(patient, patient.sum(), (~patient).sum())


def _solve(
    kernel: np.ndarray, patient: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients (subjects x penalties) and the offsets."""
    from scipy.linalg import cho_factor, cho_solve

    weights = _balanced(patient)
    means, coefficients = kernel @ weights, np.empty((len(patient), len(penalties)))
    centred = kernel - means - means[:, None] + weights @ means
    for column, penalty in zip(coefficients.T, penalties, strict=True):
        system = centred.copy()
        system[np.diag_indices_from(system)] += penalty / weights
        factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        column[:] = cho_solve(factor, np.where(patient, 1.0, -1.0), check_finite=False)
    return coefficients, -means @ coefficients


def fit_ridge(kernel: np.ndarray, patient: np.ndarray, folds: np.ndarray) -> Ridge:
    """Fit on all of the given subjects, with the penalty that does best on their `folds`."""
    held_out = np.zeros((len(patient), len(_PENALTIES)))
    for fold in np.unique(folds):
        test, train = folds == fold, folds != fold
        coefficients, offsets = _solve(kernel[np.ix_(train, train)], patient[train], _PENALTIES)
        held_out[test] = kernel[np.ix_(test, train)] @ coefficients + offsets
    losses = _balanced(patient) @ (held_out - np.where(patient, 1, -1)[:, None]) ** 2
    best = losses.argmin()
    # Folds that choose different penalties must still give scores on one scale.
    spread = max(held_out[:, best].std(), 1e-6)
    coefficients, offsets = _solve(kernel, patient, _PENALTIES[[best]])
    return Ridge(coefficients[:, 0] / spread, offsets[0] / spread, losses[best])


def _standardised(table: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """What is missing counts as the training mean."""
    return np.nan_to_num((table - centre) / scale).clip(-_CLIP, _CLIP)


class Linear(NamedTuple):
    """A ridge classifier as weights on standardised features."""

    centre: np.ndarray
    scale: np.ndarray
    weights: np.ndarray
    offset: float
    relevance: np.ndarray  # each feature's part in the inner product that was chosen

    def score(self, tables: Sequence[np.ndarray]) -> np.ndarray:
        return _standardised(np.hstack(tables), *self[:2]) @ self.weights + self.offset

    def kernel(self, tables: Sequence[np.ndarray]) -> np.ndarray:
        features = _standardised(np.hstack(tables), *self[:2]) * np.sqrt(self.relevance)
        return features @ features.T


def fit_linear(tables: Sequence[np.ndarray], patient: np.ndarray, folds: np.ndarray) -> Linear:
    """Fit on tables of subjects x features. The folds choose one table, or all weighted equally."""
    features = np.hstack(tables)
    known = np.isfinite(features).sum(axis=0).clip(1)
    centre = np.nansum(features, axis=0) / known
    scale = np.sqrt(np.nansum((features - centre) ** 2, axis=0) / known)
    scale[scale <= 1e-9 * np.abs(centre)] = np.inf
    features = _standardised(features, centre, scale)
    widths = [table.shape[1] for table in tables]
    choices = list(np.repeat(np.eye(len(tables)) / widths, widths, axis=1))
    if len(tables) > 1:
        choices.append(np.mean(choices, axis=0))
    ridges = [fit_ridge((features * choice) @ features.T, patient, folds) for choice in choices]
    ridge, relevance = min(zip(ridges, choices, strict=True), key=lambda pair: pair[0].loss)
    weights = relevance * (ridge.coefficients @ features)
    return Linear(centre, scale, weights, ridge.offset, relevance)
