"""Kernels for states that share a covariance, and so differ by linear functions of a frame.

Each lane of a vector works on one state. Row 0 of a 1 + channels array goes with a constant 1.
"""

import numpy as np

from hmmfmri.hmm.kernels.simd import LANES, aligned, item, kernel, load, store, total, zeros

_TOGETHER = 4  # frames, because one sum alone would wait on each addition


@kernel
def add_contrasts(
    values: np.ndarray, frames: np.ndarray, first: np.ndarray, contrasts: np.ndarray
) -> np.ndarray:
    """The table of all states, from column 0 of the first state's and [1, x] @ `contrasts`."""
    table, last = np.zeros((len(values), contrasts.shape[1])), len(frames) - 1
    for start in range(0, len(frames), _TOGETHER):
        i, j = frames[start], frames[min(start + 1, last)]
        k, m = frames[min(start + 2, last)], frames[min(start + 3, last)]
        for lane in range(0, contrasts.shape[1], LANES):
            a = b = c = d = load(contrasts, 0, lane)
            for channel in range(values.shape[1]):
                slopes = load(contrasts, channel + 1, lane)
                a += item(values, i, channel) * slopes
                b += item(values, j, channel) * slopes
                c += item(values, k, channel) * slopes
                d += item(values, m, channel) * slopes
            store(table, i, lane, a + item(first, i, 0))
            store(table, j, lane, b + item(first, j, 0))
            store(table, k, lane, c + item(first, k, 0))
            store(table, m, lane, d + item(first, m, 0))
    return table


@kernel
def first_moments(
    values: np.ndarray, frames: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[1, x].T @ the padded `weights` over `frames`, and each frame's total weight as a column."""
    sums, totals = (
        aligned(1 + values.shape[1], weights.shape[1], weights),
        np.zeros((len(values), 1)),
    )
    sums[:] = 0
    for start in range(0, len(frames), 2):
        i, j = frames[start], frames[min(start + 1, len(frames) - 1)]
        for lane in range(0, weights.shape[1], LANES):
            a = load(weights, i, lane)
            b = load(weights, j, lane) if j != i else zeros(weights)
            totals[i, 0] += total(a)
            totals[j, 0] += total(b)
            store(sums, 0, lane, load(sums, 0, lane) + a + b)
            for channel in range(values.shape[1]):
                term = item(values, i, channel) * a + item(values, j, channel) * b
                store(sums, channel + 1, lane, load(sums, channel + 1, lane) + term)
    return sums, totals
