"""Each state's means, covariance and transitions: the group's, and a subject's own.

Every function takes one array a run: frames x channels, frames x states, and the state path.
Channels may be regions or components, and NaN marks what is missing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmfmri.signals.prepare import kept_frames

Arrays = Sequence[np.ndarray]

# The group counts for as much as this many of a subject's frames in each state.
PRIOR_FRAMES = 20.0
_NEGLIGIBLE = 1e-3


class Parameters(NamedTuple):
    means: np.ndarray  # states x channels
    covariances: np.ndarray  # states x channels x channels
    transitions: np.ndarray  # states x states

    @property
    def correlations(self) -> np.ndarray:
        spread = np.sqrt(np.maximum(np.diagonal(self.covariances, axis1=1, axis2=2), 1e-30))
        return np.clip(self.covariances / spread[:, :, None] / spread[:, None, :], -1, 1)


def _sums(runs: Arrays, posteriors: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Each state's weighted sum of each channel, and the weight behind it."""
    sums, weights = np.zeros((2, posteriors[0].shape[1], runs[0].shape[1]))
    for run, posterior in zip(runs, posteriors, strict=True):
        seen, by_state = ~np.isnan(run), posterior.T.astype(np.float64)
        sums += by_state @ np.where(seen, run, 0)
        weights += by_state @ seen
    return sums, weights


def _scatter(runs: Arrays, posteriors: Arrays, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each state's weighted products about `means`, and the weight behind each pair of channels."""
    scatter, weights = np.zeros((2, *means.shape, means.shape[1]))
    totals = np.zeros(len(means))
    for run, posterior in zip(runs, posteriors, strict=True):
        kept = kept_frames(run)
        incomplete = np.isnan(run[kept]).any()
        for state, mean in enumerate(means.astype(np.float32)):
            frames = kept & (posterior[:, state] > _NEGLIGIBLE)
            root = np.sqrt(posterior[frames, state, None], dtype=np.float32)
            centred = (run[frames] - mean) * root
            if incomplete:
                present = ~np.isnan(centred) * root
                weights[state] += present.T @ present
                centred = np.nan_to_num(centred)
            else:
                totals[state] += np.square(root).sum()
            scatter[state] += centred.T @ centred
    return scatter, weights + totals[:, None, None]


def _pairs(runs: Arrays, paths: Arrays, k: int) -> np.ndarray:
    counts = np.zeros(k * k)
    for run, path in zip(runs, paths, strict=True):
        known = kept_frames(run) & (path >= 0)
        codes = path[:-1].astype(np.intp) * k + path[1:]
        counts += np.bincount(codes[known[:-1] & known[1:]], minlength=k * k)
    return counts.reshape(k, k)


def _average(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A state that is never visited takes the values of all states together."""
    pooled = sums.sum(axis=0) / np.maximum(weights.sum(axis=0), _NEGLIGIBLE)
    return (sums + _NEGLIGIBLE * pooled) / (weights + _NEGLIGIBLE)


def state_means(runs: Arrays, posteriors: Arrays) -> np.ndarray:
    """States x channels, over all runs."""
    return _average(*_sums(runs, posteriors))


def group_parameters(runs: Arrays, posteriors: Arrays, paths: Arrays) -> Parameters:
    """Pool all runs."""
    means = state_means(runs, posteriors)
    pairs = _pairs(runs, paths, len(means)) + _NEGLIGIBLE
    covariances = _average(*_scatter(runs, posteriors, means))
    return Parameters(means, covariances, pairs / pairs.sum(axis=1, keepdims=True))


def subject_means(runs: Arrays, posteriors: Arrays, group_means: np.ndarray) -> np.ndarray:
    """One subject's state means, shrunk towards the group's."""
    sums, weights = _sums(runs, posteriors)
    return (sums + PRIOR_FRAMES * group_means) / (weights + PRIOR_FRAMES)


def subject_parameters(
    runs: Arrays, posteriors: Arrays, paths: Arrays, group: Parameters
) -> Parameters:
    """One subject's own parameters (dual estimation), shrunk towards the group's."""
    means = subject_means(runs, posteriors, group.means)
    scatter, weights = _scatter(runs, posteriors, means)
    shift = group.means - means
    prior = group.covariances + shift[:, :, None] * shift[:, None, :]
    pairs = _pairs(runs, paths, len(means)) + PRIOR_FRAMES * group.transitions
    return Parameters(
        means,
        (scatter + PRIOR_FRAMES * prior) / (weights + PRIOR_FRAMES),
        pairs / pairs.sum(axis=1, keepdims=True),
    )
