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
        correlations = self.covariances / spread[:, :, None]
        correlations /= spread[:, None, :]
        return correlations.clip(-1, 1, out=correlations)


def _sums(runs: Arrays, posteriors: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Each state's weighted sum of each channel, and the weight behind it."""
    sums, weights = np.zeros((2, posteriors[0].shape[1], runs[0].shape[1]))
    for run, posterior in zip(runs, posteriors, strict=True):
        seen, by_state = ~np.isnan(run), posterior.T.astype(np.float64)
        sums += by_state @ np.where(seen, run, 0)
        weights += by_state @ seen
    return sums, weights


def _scatter(
    runs: Arrays, posteriors: Arrays, state: int, mean: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A state's weighted products about `mean`, and the weight behind all pairs, or behind each."""
    scatter, weights = np.zeros((len(mean), len(mean))), np.zeros(())
    for run, posterior in zip(runs, posteriors, strict=True):
        weight = posterior[:, state]
        frames = weight > _NEGLIGIBLE
        root = np.sqrt(weight[frames, None], dtype=np.float32)
        centred = (run[frames] - mean.astype(np.float32)) * root
        if (missing := np.isnan(centred)).any():
            centred[missing], kept = 0, ~missing.all(axis=1)
            missing, root = missing[kept], root[kept]
        if missing.any():
            present = ~missing * root
            weights = weights + present.T @ present
        else:
            weights += np.square(root).sum()
        scatter += centred.T @ centred
    return scatter, weights


def _pairs(runs: Arrays, paths: Arrays, k: int) -> np.ndarray:
    counts = np.zeros(k * k)
    for run, path in zip(runs, paths, strict=True):
        known = kept_frames(run) & (path >= 0)
        codes = path[:-1].astype(np.intp) * k + path[1:]
        counts += np.bincount(codes[known[:-1] & known[1:]], minlength=k * k)
    return counts.reshape(k, k)


def state_means(runs: Arrays, posteriors: Arrays) -> np.ndarray:
    """States x channels. A state that is never visited takes the mean of all states together."""
    sums, weights = _sums(runs, posteriors)
    pooled = sums.sum(axis=0) / np.maximum(weights.sum(axis=0), _NEGLIGIBLE)
    return (sums + _NEGLIGIBLE * pooled) / (weights + _NEGLIGIBLE)


def group_parameters(runs: Arrays, posteriors: Arrays, paths: Arrays) -> Parameters:
    """Pool all runs."""
    means = state_means(runs, posteriors)
    pairs = _pairs(runs, paths, len(means)) + _NEGLIGIBLE
    # With thousands of channels these fill the memory, so one state is worked on at a time.
    covariances = np.empty((*means.shape, means.shape[1]), np.float32)
    pooled, mass, shortfalls = np.zeros(covariances.shape[1:]), np.zeros(()), []
    for state, mean in enumerate(means):
        scatter, weights = _scatter(runs, posteriors, state, mean)
        pooled += scatter
        mass = mass + weights
        covariances[state] = np.divide(scatter, weights + _NEGLIGIBLE, out=scatter)
        shortfalls.append(np.asarray(_NEGLIGIBLE / (weights + _NEGLIGIBLE), np.float32))
    pooled /= np.maximum(mass, _NEGLIGIBLE)
    for covariance, shortfall in zip(covariances, shortfalls, strict=True):
        covariance += shortfall * pooled  # all there is for a state that is never visited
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
    covariances = np.empty(group.covariances.shape)
    for state, (mean, shift) in enumerate(zip(means, group.means - means, strict=True)):
        scatter, weights = _scatter(runs, posteriors, state, mean)
        prior = group.covariances[state] + shift[:, None] * shift
        covariances[state] = (scatter + PRIOR_FRAMES * prior) / (weights + PRIOR_FRAMES)
    pairs = _pairs(runs, paths, len(means)) + PRIOR_FRAMES * group.transitions
    return Parameters(means, covariances, pairs / pairs.sum(axis=1, keepdims=True))
