"""Static connectivity in the tangent space, as nilearn's `ConnectivityMeasure` has it."""

from collections.abc import Callable, Sequence

import numpy as np

from hmmfmri.hmm.parallel import ordered_map
from hmmfmri.signals.prepare import kept_frames
from hmmfmri.signals.reduce import Moments

MAX_CHANNELS = 500  # more regions are reduced to so many components; the cost grows with the cube
_MOST_AVERAGED = 200  # training subjects in the geometric mean, which more would hardly move
_MOST_STEPS, _SETTLED = 30, 1e-4  # of its search; the root mean square of a step's logarithm


def _applied(function: Callable[[np.ndarray], np.ndarray], matrix: np.ndarray) -> np.ndarray:
    values, axes = np.linalg.eigh(matrix)
    return (axes * function(values)) @ axes.T


def _logarithm(matrix: np.ndarray, whitener: np.ndarray) -> np.ndarray:
    return _applied(lambda values: np.log(values.clip(1e-12)), whitener @ matrix @ whitener)


class Covariances:
    """Each subject's Ledoit-Wolf covariance. Only the upper triangles are kept."""

    def __init__(self, series: Sequence[np.ndarray], subjects: Sequence[np.ndarray]) -> None:
        from sklearn.covariance import ledoit_wolf

        # It fills in the regions that a run lacks, and sees no label.
        moments, basis = Moments.of(series), np.eye(series[0].shape[1])
        if len(basis) > MAX_CHANNELS:
            basis = moments.principal(basis, MAX_CHANNELS)[0]
        projection, self._size = moments.projection(basis), basis.shape[1]
        self._upper = np.triu_indices(self._size)

        def covariance(runs: np.ndarray) -> np.ndarray:
            frames = np.vstack([projection.apply(series[run]) for run in runs]).astype(float)
            return ledoit_wolf(frames[kept_frames(frames)])[0][self._upper]

        self._triangles = np.empty((len(subjects), len(self._upper[0])), np.float32)
        for row, triangle in zip(self._triangles, ordered_map(covariance, subjects), strict=True):
            row[:] = triangle

    def _matrix(self, triangle: np.ndarray) -> np.ndarray:
        full = np.empty((self._size, self._size))
        full[self._upper] = full.T[self._upper] = triangle
        return full

    def _whitener(self, subjects: np.ndarray) -> np.ndarray:
        """The inverse root of their geometric mean."""
        mean, rate, last = self._matrix(self._triangles[subjects].mean(axis=0)), 1.0, np.inf
        for _ in range(_MOST_STEPS):
            whitener = _applied(lambda values: values**-0.5, mean)
            step = np.mean(self._logarithms(subjects, whitener), axis=0)
            if (size := np.sqrt(np.mean(step**2) * self._size)) < _SETTLED:
                break
            rate, last = rate / (1 + (size > last)), size
            root = np.linalg.inv(whitener)
            mean = root @ _applied(np.exp, rate * step) @ root
        return whitener

    def _logarithms(self, subjects: np.ndarray, whitener: np.ndarray) -> list[np.ndarray]:
        def visit(subject: int) -> np.ndarray:
            return _logarithm(self._matrix(self._triangles[subject]), whitener)

        return list(ordered_map(visit, subjects.tolist()))

    def kernel(self, training: np.ndarray) -> np.ndarray:
        """Inner products of all subjects' tangent vectors, about the `training` subjects' mean."""
        places = np.linspace(0, len(training) - 1, min(len(training), _MOST_AVERAGED)).astype(int)
        whitener, vectors = self._whitener(training[places]), np.empty_like(self._triangles)
        both_sides = np.where(self._upper[0] == self._upper[1], 1, np.sqrt(2))
        for batch in np.array_split(np.arange(len(vectors)), 1 + len(vectors) // _MOST_AVERAGED):
            matrices = self._logarithms(batch, whitener)
            vectors[batch] = [matrix[self._upper] * both_sides for matrix in matrices]
        vectors -= (np.bincount(training, minlength=len(vectors)) / len(training)).astype(
            np.float32
        ) @ vectors
        kernel = (vectors @ vectors.T).astype(float)
        return kernel / kernel.diagonal()[training].mean()
