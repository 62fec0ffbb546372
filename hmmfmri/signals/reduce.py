"""Linear maps from a cohort's regions to fewer channels, and its principal components."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.signals.prepare import kept_frames

_RANK_TOLERANCE = 1e-9  # of the largest variance; a direction with less holds only rounding
# Of the mean variance. It keeps estimates of missing regions from leaning on empty directions.
_VARIANCE_FLOOR = 0.01
_SAVED = ("mean", "basis", "precision", "variance_kept")


@dataclass(frozen=True)
class Projection:
    """A linear map from regions to components."""

    mean: np.ndarray  # regions
    basis: np.ndarray  # regions x components
    cohort: "Moments | np.ndarray"  # or just their `precision`, which is slow to work out
    variance_kept: float

    @property
    def precision(self) -> np.ndarray:
        """Regions x regions, for frames that lack some regions."""
        return self.cohort.precision if isinstance(self.cohort, Moments) else self.cohort

    def export(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SAVED}

    @classmethod
    def restore(cls, arrays: Mapping[str, Any]) -> Self:
        mean, basis, precision, kept = (arrays[name] for name in _SAVED)
        return cls(mean, basis, precision, float(kept))

    @property
    def loadings(self) -> np.ndarray:
        """Regions x components: how far each region moves with each component."""
        shared = np.linalg.solve(self.precision, self.basis)
        return shared @ np.linalg.pinv(self.basis.T @ shared, hermitian=True)

    def apply(self, run: np.ndarray) -> np.ndarray:
        """Project frames x regions to float32 frames x components.

        A frame that lacks some regions gets its expected components given the regions it has.
        """
        centred = run - self.mean
        missing = np.isnan(centred)
        partial = missing.any(axis=1) & ~missing.all(axis=1) if missing.any() else missing[:, 0]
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


@dataclass(frozen=True)
class Moments:
    """The mean and the covariance of all of a cohort's frames."""

    mean: np.ndarray
    covariance: np.ndarray
    complete: np.ndarray  # for each region, whether every kept frame has it
    n_frames: int

    @classmethod
    def of(cls, runs: Sequence[np.ndarray]) -> Self:
        size = runs[0].shape[1]
        sums, counts = np.zeros(size), np.zeros(size)
        for run in runs:
            seen = ~np.isnan(run)
            sums += run.sum(axis=0, where=seen, dtype=np.float64)
            counts += seen.sum(axis=0)
        mean, n_frames = sums / np.maximum(counts, 1), 0
        products, pairs = np.zeros((size, size)), np.zeros(())
        for run in runs:
            centred = run[kept_frames(run)] - mean
            missing = np.isnan(centred)
            if missing.any():
                centred[missing] = 0
                present = (~missing).astype(np.float32)
                pairs = pairs + present.T @ present
            else:
                pairs += len(centred)
            products += centred.T @ centred
            n_frames += len(centred)
        products /= np.maximum(pairs, 1)
        return cls(mean, products, counts == n_frames, n_frames)

    def count(self, components: int | str) -> int:
        """What a number, "auto" (`default_components`) or "none" (every region) comes to."""
        if isinstance(components, str):
            return {"auto": default_components(self.n_frames), "none": len(self.mean)}[components]
        if components > len(self.mean):
            raise InputError(
                f"--components {components} is more than the {len(self.mean)} usable regions; "
                "ask for fewer, or for --components none"
            )
        return components

    def regions_for(self, size: int) -> np.ndarray:
        """The basis of the regions that `size` components may be made of.

        With nearly as many components as regions, a run that lacks a region has no variance in one
        direction, and a state would form around that run. Such regions then stay out.
        """
        every = np.eye(len(self.mean))
        if 2 * size > len(every) and 2 * self.complete.sum() >= len(every):
            return every[:, self.complete]
        return every

    def principal(self, basis: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        """The basis and the variances of up to `size` principal components of `basis`' channels."""
        from scipy.linalg import eigh

        leading = max(basis.shape[1] - size, 0), basis.shape[1] - 1
        variances, axes = eigh(basis.T @ self.covariance @ basis, subset_by_index=leading)
        size = min(size, int((variances > _RANK_TOLERANCE * variances[-1]).sum()))
        basis = basis @ axes[:, ::-1][:, :size]
        signs = np.sign(basis[np.abs(basis).argmax(axis=0), range(size)])
        return basis * signs, variances[::-1][:size]

    @cached_property
    def precision(self) -> np.ndarray:
        variances, axes = np.linalg.eigh(self.covariance)
        axes /= np.sqrt(np.maximum(variances, _VARIANCE_FLOOR * variances.mean()))
        return axes @ axes.T

    def projection(self, basis: np.ndarray) -> Projection:
        shared = self.covariance @ basis
        inverse = np.linalg.pinv(basis.T @ shared, _RANK_TOLERANCE, hermitian=True)
        kept = np.sum(shared * (shared @ inverse)) / np.trace(self.covariance)
        return Projection(self.mean, basis, self, min(float(kept), 1.0))


def fit_projection(runs: Sequence[np.ndarray], components: int | str = "auto") -> Projection:
    """The cohort's principal components. `Moments.count` has the meaning of `components`."""
    moments = Moments.of(runs)
    size = moments.count(components)
    basis = moments.regions_for(size)
    return moments.projection(basis if components == "none" else moments.principal(basis, size)[0])
