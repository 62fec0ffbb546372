"""The cohort's principal components, which continuous models see in place of regions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.signals.prepare import kept_frames


@dataclass(frozen=True)
class Projection:
    """A linear map from regions to components."""

    mean: np.ndarray  # regions
    basis: np.ndarray  # regions x components, orthonormal columns
    precision: np.ndarray  # regions x regions, for frames that lack some regions
    variance_kept: float

    def apply(self, run: np.ndarray) -> np.ndarray:
        """Project frames x regions to float32 frames x components.

        A frame that lacks some regions gets its expected components given the regions it has.
        """
        centred = run - self.mean
        missing = np.isnan(centred)
        partial = missing.any(axis=1) & ~missing.all(axis=1)
        while partial.any():
            absent = missing[partial.argmax()]
            frames = partial & (missing == absent).all(axis=1)
            rows = self.precision[absent]
            weights = np.linalg.solve(rows[:, absent], -rows[:, ~absent])
            centred[np.ix_(frames, absent)] = centred[np.ix_(frames, ~absent)] @ weights.T
            partial &= ~frames
        return (centred @ self.basis).astype(np.float32)


def default_components(n_frames: int) -> int:
    """A size that leaves each of six states about 20 frames for each covariance entry.

    It ignores the actual number of states, so that likelihoods compare across numbers of states.
    """
    return int(np.clip(round(np.sqrt(n_frames / 75)), 8, 40))


def _pooled_moments(runs: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the covariance, and the number of frames in which each pair of regions is seen."""
    size = runs[0].shape[1]
    sums, counts = np.zeros(size), np.zeros(size)
    for run in runs:
        seen = ~np.isnan(run)
        sums += run.sum(axis=0, where=seen, dtype=np.float64)
        counts += seen.sum(axis=0)
    mean = sums / np.maximum(counts, 1)
    products, pairs = np.zeros((size, size)), np.zeros((size, size))
    for run in runs:
        centred = run[kept_frames(run)] - mean
        missing = np.isnan(centred)
        if missing.any():
            centred[missing] = 0
            present = (~missing).astype(np.float32)
            pairs += present.T @ present
        else:
            pairs += len(centred)
        products += centred.T @ centred
    return mean, products / np.maximum(pairs, 1), pairs


def fit_projection(runs: Sequence[np.ndarray], components: int | str = "auto") -> Projection:
    """Fit the projection of a cohort, run by run.

    `components` is a number, "auto" (`default_components`) or "none" (the regions themselves).
    """
    mean, covariance, pairs = _pooled_moments(runs)
    n_regions, n_frames = len(mean), sum(int(kept_frames(run).sum()) for run in runs)
    if isinstance(components, int) and components > n_regions:
        raise InputError(
            f"--components {components} is more than the {n_regions} usable regions; "
            "ask for fewer, or for --components none"
        )
    sizes = {"auto": default_components(n_frames), "none": n_regions}
    size = components if isinstance(components, int) else sizes[components]

    # With nearly as many components as regions, a run that lacks a region has no variance in one
    # direction, and a state would form around that run. Such regions then stay out.
    used = np.ones(n_regions, dtype=bool)
    if 2 * size > n_regions:
        complete = np.diag(pairs) == n_frames
        if 2 * complete.sum() >= n_regions:
            used = complete

    basis = np.eye(n_regions)[:, used]
    variances, axes = np.linalg.eigh(covariance)
    # The floor keeps estimates of missing regions from leaning on directions that hold no signal.
    precision = (axes / np.maximum(variances, 0.01 * variances.mean())) @ axes.T
    if components != "none":
        if not used.all():
            variances, axes = np.linalg.eigh(covariance[np.ix_(used, used)])
        rank = int((variances > 1e-9 * variances[-1]).sum())
        basis = basis @ axes[:, ::-1][:, : min(size, rank)]
        basis *= np.sign(basis[np.abs(basis).argmax(axis=0), np.arange(basis.shape[1])])
    kept = np.sum(basis * (covariance @ basis)) / np.trace(covariance)
    return Projection(mean, basis, precision, min(float(kept), 1.0))
