"""Kernels whose work grows with the channels, and not with their square.

They serve states that share a covariance, or have a diagonal one. Each lane works on one state.
Products are taken in the values' type, and only short sums of them.
"""

from typing import Any

import numpy as np

from hmmfmri.hmm.kernels.simd import (
    LINE,
    converted,
    inlined,
    item,
    kernel,
    load_line,
    store,
    total,
    zero_line,
)

_TOGETHER = 4  # sums, because one alone would wait on each addition
_ROUNDING = 1e-13  # of a sum of probabilities
_STRETCH = 96  # frames that stay in the fastest cache while all channels are visited


@inlined
def next_four(first: int, count: int) -> tuple[int, int, int, int]:
    """Indices below `count`; the last is repeated to make four."""
    return first, min(first + 1, count - 1), min(first + 2, count - 1), min(first + 3, count - 1)


@inlined
def add_line(sums: np.ndarray, row: int, lane: int, line: Any) -> None:
    store(sums, row, lane, load_line(sums, row, lane) + converted(line, sums))


@kernel
def add_contrasts(
    values: np.ndarray, frames: np.ndarray, first: np.ndarray, contrasts: np.ndarray
) -> np.ndarray:
    """The table of all states, from column 0 of the first state's and [1, x] @ `contrasts`."""
    table = np.zeros((len(values), contrasts.shape[1]))
    for start in range(0, len(frames), _TOGETHER):
        i, j, k, m = next_four(start, len(frames))
        i, j, k, m = frames[i], frames[j], frames[k], frames[m]
        for lane in range(0, contrasts.shape[1], LINE):
            a = b = c = d = load_line(contrasts, 0, lane)
            for channel in range(values.shape[1]):
                slopes = load_line(contrasts, channel + 1, lane)
                a += item(values, i, channel) * slopes
                b += item(values, j, channel) * slopes
                c += item(values, k, channel) * slopes
                d += item(values, m, channel) * slopes
            store(table, i, lane, converted(a, table) + item(first, i, 0))
            store(table, j, lane, converted(b, table) + item(first, j, 0))
            store(table, k, lane, converted(c, table) + item(first, k, 0))
            store(table, m, lane, converted(d, table) + item(first, m, 0))
    return table


@inlined
def _plus_square(sums: Any, value: float, slope: Any, shift: Any) -> Any:
    residual = value * slope + shift
    return sums + residual * residual


@kernel
def diagonal_table(
    values: np.ndarray, frames: np.ndarray, terms: np.ndarray, constants: np.ndarray
) -> np.ndarray:
    """A row of `constants` less sums of (slope x value + shift) squared.

    `terms` has a column for each state, and two rows for each channel: its slope and its shift.
    """
    table = np.zeros((len(values), terms.shape[1]))
    for start in range(0, len(frames), _TOGETHER):
        i, j, k, m = next_four(start, len(frames))
        i, j, k, m = frames[i], frames[j], frames[k], frames[m]
        for lane in range(0, terms.shape[1], LINE):
            a = b = c = d = converted(zero_line(), values)
            for channel in range(values.shape[1]):
                slope = load_line(terms, 2 * channel, lane)
                shift = load_line(terms, 2 * channel + 1, lane)
                a = _plus_square(a, item(values, i, channel), slope, shift)
                b = _plus_square(b, item(values, j, channel), slope, shift)
                c = _plus_square(c, item(values, k, channel), slope, shift)
                d = _plus_square(d, item(values, m, channel), slope, shift)
            constant = load_line(constants, 0, lane)
            store(table, i, lane, constant - converted(a, table))
            store(table, j, lane, constant - converted(b, table))
            store(table, k, lane, constant - converted(c, table))
            store(table, m, lane, constant - converted(d, table))
    return table


@kernel
def add_weighted(
    values: np.ndarray, frames: np.ndarray, weights: np.ndarray, sums: np.ndarray, squares: bool
) -> None:
    """`sums += values[frames].T @ weights[frames]`, or the same of the values' `squares`."""
    shares = np.empty((_STRETCH, LINE), values.dtype)
    for start in range(0, len(frames), _STRETCH):
        count = min(_STRETCH, len(frames) - start)
        for lane in range(0, weights.shape[1], LINE):
            for place in range(count):
                line = load_line(weights, frames[np.uint64(start + place)], lane)
                store(shares, place, 0, converted(line, values))
            for channel in range(0, len(sums), _TOGETHER):
                i, j, k, m = next_four(channel, len(sums))
                a = b = c = d = converted(zero_line(), values)
                for place in range(count):
                    frame, share = frames[np.uint64(start + place)], load_line(shares, place, 0)
                    w, x = item(values, frame, i), item(values, frame, j)
                    y, z = item(values, frame, k), item(values, frame, m)
                    if squares:
                        a, b = a + w * share * w, b + x * share * x
                        c, d = c + y * share * y, d + z * share * z
                    else:
                        a, b, c, d = a + w * share, b + x * share, c + y * share, d + z * share
                for offset, line_sum in enumerate((a, b, c, d)):
                    if channel + offset < len(sums):
                        add_line(sums, channel + offset, lane, line_sum)


@kernel
def column_sums(table: np.ndarray) -> np.ndarray:
    """`table.sum(axis=0)`, which numpy takes a row at a time."""
    sums = np.empty((1, table.shape[1]))
    for lane in range(0, table.shape[1], LINE):
        column = zero_line()
        for frame in range(len(table)):
            column += load_line(table, frame, lane)
        store(sums, 0, lane, column)
    return sums[0]


@kernel
def rows_sum_to_one(weights: np.ndarray, frames: np.ndarray) -> bool:
    for frame in frames:
        mass = zero_line()
        for lane in range(0, weights.shape[1], LINE):
            mass += load_line(weights, frame, lane)
        if abs(total(mass) - 1) > _ROUNDING:
            return False
    return True
