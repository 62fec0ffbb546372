"""The null distribution of robust t values, by flipping the signs of the reduced model's residuals.

With basis Q, jackknife weights a, reduced residuals r and signs s, a draw's coordinates are
c = Q'(s r). Let W hold, for each row, a times its family's sum of a Q. The draw's variance is

    variance(r) + c'u,        u = (Q Q'W - 2 W)'(s r).

Both c and u are linear in s, so a block of draws over many measures is one matrix product.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from hmmfmri.analysis.comparison.regression import Regression

ALPHA = 0.05
_BLOCK_DRAWS = 500
_BLOCK_COLUMNS = 2048
# A draw that ties with the data counts against it, however the matrix product was rounded.
_TIE = 1 - 1e-9


class Flips(NamedTuple):
    """Random signs for each family of a study, the same for every contrast and model."""

    n_families: int
    draws: int
    seed: int

    def blocks(self, families: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield which draws come next, and their signs: `families` x draws."""
        generator = np.random.default_rng(self.seed)
        for start in range(0, self.draws, _BLOCK_DRAWS):
            size = min(_BLOCK_DRAWS, self.draws - start)
            octets = generator.integers(256, size=(self.n_families, -(-size // 8)), dtype=np.uint8)
            bits = np.unpackbits(octets[families], axis=1, count=size)
            yield slice(start, start + size), (1 - 2 * bits.view(np.int8)).astype(float)


def _loadings(fitted: Regression, wanted: slice) -> Iterator[tuple[int, np.ndarray, float]]:
    """Yield each tested measure's column, its map from signs to (c, u), and variance(r)."""
    values, tested = fitted.values, np.zeros(fitted.values.shape[1], bool)
    tested[wanted] = np.isfinite(fitted.estimates.t[wanted])
    for rows, columns, projection in fitted.parts:
        (basis, weights, families, _), columns = projection, columns[tested[columns]]
        weighted = weights[:, None] * families.total(weights[:, None] * basis)[families.of_row]
        # Zero-padded to one shape, so that measures with different gaps share a product.
        maps = np.zeros((2, fitted.design.nuisance.shape[1] + 1, len(values)))
        maps[:, : basis.shape[1], rows] = basis.T, (basis @ (basis.T @ weighted) - 2 * weighted).T
        observed = values[np.ix_(rows, columns)]
        reduced = observed - basis[:, 1:] @ (basis[:, 1:].T @ observed)
        residuals = np.zeros((len(columns), len(values)))
        residuals[:, rows] = reduced.T
        totals = projection.variance(reduced)
        for column, residual, total in zip(columns, residuals, totals, strict=True):
            yield column, maps * residual, total


def null_t(fitted: Regression, flips: Flips, wanted: slice) -> np.ndarray:
    """Measures x draws of |t|, for a range of the measures; zeros for those that are not tested."""
    n, width = fitted.design.nuisance.shape[0], fitted.design.nuisance.shape[1] + 1
    null = np.zeros((len(fitted.estimates.n[wanted]), flips.draws))
    loadings = _loadings(fitted, wanted)
    while batch := list(islice(loadings, max(1, _BLOCK_COLUMNS // (2 * width)))):
        columns, maps, totals = (np.array(part) for part in zip(*batch, strict=True))
        for draws, signs in flips.blocks(fitted.design.families):
            both = (maps.reshape(-1, n) @ signs).reshape(len(batch), 2, width, -1)
            variance = totals[:, None] + np.einsum("mpd,mpd->md", both[:, 0], both[:, 1])
            # In a tiny sample a draw can be fitted exactly.
            variance = np.maximum(variance, 1e-12 * totals[:, None])
            null[columns - wanted.start, draws] = np.abs(both[:, 0, 0]) / np.sqrt(variance)
    return null


def own_p(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """Each measure's p, from measures x draws."""
    beyond = (null >= _TIE * observed[:, None]).sum(axis=1)
    return np.where(np.isfinite(observed), (1 + beyond) / (1 + null.shape[1]), np.nan)


def critical_value(null: np.ndarray) -> np.ndarray:
    """For each measure, what an observation has to exceed for its `own_p` to be under ALPHA."""
    draws = null.shape[1]
    rank = draws - np.count_nonzero(np.arange(1, draws + 1) / (1 + draws) < ALPHA)
    return np.partition(null, rank, axis=1)[:, rank] / _TIE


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
