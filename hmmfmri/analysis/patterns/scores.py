"""One contrast on very many measures, by flipping the signs of each family's score.

The full bootstrap of `comparison/` refits the covariates in every draw, which for 80,000 edges
would cost twenty times as much. Here a draw is one matrix product.
"""

import numpy as np

from hmmfmri.analysis.comparison.regression import Basis

_COLUMNS = 2048  # that are tested at once, to stay in the cache
_FILLING_ROUNDS = 3  # after which a missing value has next to no say in the covariates' fit


class Scores:
    """Each measure's score over its own spread, and its largest values under the `signs`."""

    def __init__(self, basis: Basis, signs: np.ndarray) -> None:
        own, families = basis.basis[:, :1], basis.families
        self._own, self._others = own.astype(np.float32), basis.basis[:, 1:].astype(np.float32)
        self._families, self._signs = families, signs.T.astype(np.float32)
        # Fitting the covariates has shrunk each family's score, and has not shrunk their sum.
        size = np.maximum(families.total(own**2), 1e-30)
        fitted = (families.total(own * basis.basis[:, 1:]) ** 2).sum(axis=1, keepdims=True) / size
        self._growth = (1 / np.sqrt(np.maximum(1 - fitted, 1e-6))).astype(np.float32)
        self._dimensions = len(size), len(size) * (1 - self._others.shape[1] / len(own))

    def _residuals(self, values: np.ndarray) -> np.ndarray:
        missing = np.isnan(values)
        if not missing.any():
            return values - self._others @ (self._others.T @ values)
        filled = np.where(missing, 0, values)
        filled += missing * (filled.sum(axis=0) / (~missing).sum(axis=0).clip(1)).astype(np.float32)
        for _ in range(_FILLING_ROUNDS):
            filled = np.where(missing, self._others @ (self._others.T @ filled), filled)
        return np.where(missing, 0, filled - self._others @ (self._others.T @ filled))

    def of(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From subjects x measures: each measure's evidence, and each draw's largest."""
        scores = self._families.total(self._own * self._residuals(values))
        observed = np.abs(scores.sum(axis=0))
        scores *= self._growth
        spread = np.sqrt(np.einsum("fm,fm->m", scores, scores))
        spread[spread == 0] = np.inf
        null = self._signs @ np.divide(scores, spread, out=scores)
        largest = np.maximum(null.max(axis=1), -null.min(axis=1))
        flipped, left = self._dimensions
        return _as_normal(observed / spread, left), _as_normal(largest, flipped)

    @staticmethod
    def chunks(width: int) -> list[slice]:
        return [slice(start, start + _COLUMNS) for start in range(0, width, _COLUMNS)]


def _as_normal(score: np.ndarray, dimensions: float) -> np.ndarray:
    """A score cannot pass the root of its dimensions, and the data have fewer than the flips."""
    share = np.minimum(score.astype(float) ** 2 / dimensions, 1 - 1e-9)
    return np.sqrt(-max(dimensions - 1.5, 0.5) * np.log1p(-share))
