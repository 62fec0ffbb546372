"""The null distribution of HC3 t values, by flipping the signs of the reduced model's residuals.

With basis Q, HC3 weights W, reduced residuals r and signs s, a draw's coordinates are
c = Q'(s r) and its variance is

    sum(W r^2) + c'u,        u = (Q Q'WQ - 2 WQ)'(s r).

Both c and u are linear in s, so a block of draws over many measures is one matrix product.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from hmmfmri.analysis.comparison.regression import Design, Estimates, effect_skewness, projections

_BLOCK_DRAWS = 500
_BLOCK_COLUMNS = 2048
# A draw that ties with the data counts against it, however the matrix product was rounded.
_TIE = 1 - 1e-9


class Flips(NamedTuple):
    """Random signs for each subject of a study, the same for every contrast and model."""

    n_subjects: int
    draws: int
    seed: int

    def blocks(self, subjects: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield which draws come next, and their signs: subjects x draws."""
        generator = np.random.default_rng(self.seed)
        for start in range(0, self.draws, _BLOCK_DRAWS):
            size = min(_BLOCK_DRAWS, self.draws - start)
            octets = generator.integers(256, size=(self.n_subjects, -(-size // 8)), dtype=np.uint8)
            bits = np.unpackbits(octets[subjects], axis=1, count=size)
            yield slice(start, start + size), (1 - 2 * bits.view(np.int8)).astype(float)


def _as_normal(t: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Roughly the normal deviate that is as rare as |t|.

    On this scale a test of a few subjects, whose t has heavy tails, does not set the threshold of
    max-T for all of the others.
    """
    return np.sqrt((degrees - 0.5) * np.log1p(t**2 / degrees))


def evidence(design: Design, values: np.ndarray, estimates: Estimates) -> np.ndarray:
    """Each t as it is compared with the flips: discounted for skewness, on the normal scale.

    Flipped residuals are symmetric, and rare transitions are not: a small group that happens to
    lack the long tail has both a low mean and a low variance, so t has a heavy tail on that side.
    To first order t + g t^2 / 3 is symmetric, for an effect of skewness g. The logarithm has that
    expansion and is monotone. It changes little for equal groups or symmetric measures.
    """
    t = estimates.t
    tested, bend = np.isfinite(t), np.zeros(len(t))
    bend[tested] = -2 / 3 * effect_skewness(design, values[:, tested]) * t[tested]
    discount = np.divide(np.log1p(bend.clip(0)), bend, out=np.ones(len(t)), where=bend > 0)
    return _as_normal(t * discount, estimates.degrees)


def _loadings(design: Design, values: np.ndarray) -> Iterator[tuple[int, np.ndarray, float]]:
    """Yield each measure's column, its map from signs to (c, u), and sum(W r^2)."""
    for rows, columns, (basis, weights, _) in projections(design, values):
        weighted = weights[:, None] * basis
        # Zero-padded to one shape, so that measures with different gaps share a product.
        maps = np.zeros((2, design.nuisance.shape[1] + 1, len(values)))
        maps[:, : basis.shape[1], rows] = basis.T, (basis @ (basis.T @ weighted) - 2 * weighted).T
        observed = values[np.ix_(rows, columns)]
        residuals = np.zeros((len(columns), len(values)))
        residuals[:, rows] = (observed - basis[:, 1:] @ (basis[:, 1:].T @ observed)).T
        totals = residuals[:, rows] ** 2 @ weights
        for column, residual, total in zip(columns, residuals, totals, strict=True):
            yield column, maps * residual, total


def null_t(
    design: Design, values: np.ndarray, flips: Flips
) -> Iterator[tuple[np.ndarray, slice, np.ndarray]]:
    """Yield blocks of the null: which measures, which draws, and |t| as measures x draws."""
    loadings = _loadings(design, values)
    width = design.nuisance.shape[1] + 1
    while batch := list(islice(loadings, max(1, _BLOCK_COLUMNS // (2 * width)))):
        columns, maps, totals = (np.array(part) for part in zip(*batch, strict=True))
        for draws, signs in flips.blocks(design.subjects):
            both = (maps.reshape(-1, len(values)) @ signs).reshape(len(batch), 2, width, -1)
            variance = totals[:, None] + np.einsum("mpd,mpd->md", both[:, 0], both[:, 1])
            # In a tiny sample a draw can be fitted exactly.
            variance = np.maximum(variance, 1e-12 * totals[:, None])
            yield columns, draws, np.abs(both[:, 0, 0]) / np.sqrt(variance)


def bootstrap_p(
    design: Design, values: np.ndarray, observed: np.ndarray, degrees: np.ndarray, flips: Flips
) -> tuple[np.ndarray, np.ndarray]:
    """Each measure's p for its `observed` evidence (NaN: not tested), and each draw's maximum."""
    tested = np.flatnonzero(np.isfinite(observed))
    beyond = np.where(np.isfinite(observed), 0, np.nan)
    maxima = np.zeros(flips.draws)
    for columns, draws, t in null_t(design, values[:, tested], flips):
        null = _as_normal(t, degrees[tested[columns], None])
        beyond[tested[columns]] += (null >= _TIE * observed[tested[columns], None]).sum(axis=1)
        maxima[draws] = np.maximum(maxima[draws], null.max(axis=0))
    return (1 + beyond) / (1 + flips.draws), maxima


def family_p(observed: np.ndarray, maxima: np.ndarray) -> np.ndarray:
    """Max-T p values, given each draw's maximum over the family."""
    beyond = len(maxima) - np.searchsorted(np.sort(maxima), _TIE * observed)
    return np.where(np.isfinite(observed), (1 + beyond) / (1 + len(maxima)), np.nan)


def false_discovery_q(p: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p values."""
    order = np.argsort(p)[::-1]
    q = np.empty(len(p))
    q[order] = np.minimum.accumulate(p[order] * len(p) / np.arange(len(p), 0, -1))
    return q
