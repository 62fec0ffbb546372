"""Kernels for emissions that are linear in a frame and its lags.

Frame t's *design* is [1, x[t - lags], ..., x[t]]. A state's *map* (channels x design) turns it
into residuals. Apart from the 1, a design is one contiguous stretch of the block's values. The
kernels gather a chunk of designs as columns, so that each lane of a vector works on one frame.
"""

from typing import Any

import numpy as np

from hmmfmri.hmm.kernels.simd import (
    LANES,
    aligned,
    inlined,
    item,
    kernel,
    lanes,
    load,
    load_across,
    store,
    total,
    zeros,
)

CHUNK = 480  # whole pairs of vectors, and no power of two, so that rows do not evict each other
ROWS = 4  # worked on together, so arrays are padded to a multiple


def encode(run: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """The run as floats, and the frames that are complete, as are their lags."""
    run = run if run.dtype.kind == "f" else run.astype(float)
    complete = ~np.isnan(run).any(axis=1)
    usable = complete.copy()
    usable[:lags] = False
    for lag in range(1, lags + 1):
        usable[lag:] &= complete[:-lag]
    return run, usable


def pad_rows(maps: np.ndarray, dtype: type) -> np.ndarray:
    wide = np.zeros((len(maps), -(-maps.shape[1] // ROWS) * ROWS, maps.shape[2]), dtype)
    wide[:, : maps.shape[1]] = maps
    return wide


@inlined
def whole(count: int, step: int) -> int:
    return -(-count // step) * step


@kernel
def scratch(rows: int, like: np.ndarray) -> np.ndarray:
    """Room for `rows` rows of a chunk, padded with rows of zeros."""
    array = aligned(whole(rows, ROWS), CHUNK, like)
    array[rows:] = 0
    return array


@kernel
def gather(values: np.ndarray, frames: np.ndarray, width: int, design: np.ndarray) -> int:
    """Write the designs of `frames` as columns, each times the factor that row 0 holds for it.

    Returns how many columns to work on; those past the frames are zero.
    """
    length, size = whole(len(frames), 2 * lanes(values)), lanes(values)
    oldest = np.empty(length, np.int64)
    for column in range(length):
        oldest[column] = frames[min(column, len(frames) - 1)] + 1 - (width - 1) // values.shape[1]
    design[0, len(frames) : length] = 0
    for column in range(0, length, size):
        factor = load(design, 0, column)
        for row in range(1, width, size):
            tile = load_across(values, oldest, column, row - 1, width - row)
            for offset in range(size):
                if row + offset < width:
                    store(design, row + offset, column, factor * tile[offset])
    return length


@inlined
def _four(rows: np.ndarray, first: int, column: int) -> tuple:
    return (
        load(rows, first, column),
        load(rows, first + 1, column),
        load(rows, first + 2, column),
        load(rows, first + 3, column),
    )


@inlined
def _plus(sums: tuple, factor: Any, terms: tuple) -> tuple:
    return (
        sums[0] + factor * terms[0],
        sums[1] + factor * terms[1],
        sums[2] + factor * terms[2],
        sums[3] + factor * terms[3],
    )


@inlined
def residuals(design: np.ndarray, maps: np.ndarray, row: int, extent: int, column: int) -> tuple:
    """Four rows of `maps[:, :extent] @ design`, for each of two vectors of frames."""
    left = right = zeros(design), zeros(design), zeros(design), zeros(design)
    for index in range(extent):
        first, second = item(maps, row, index), item(maps, row + 1, index)
        weights = first, second, item(maps, row + 2, index), item(maps, row + 3, index)
        left = _plus(left, load(design, index, column), weights)
        right = _plus(right, load(design, index, column + lanes(design)), weights)
    return left, right


@kernel
def add_products(
    left: np.ndarray, right: np.ndarray, length: int, lower: bool, sums: np.ndarray
) -> None:
    """`sums += left @ right.T` over `length` columns, or only the `lower` triangle of that.

    BLAS would spend most of its time packing operands this small. The float64 `sums` keep the
    rounding of float32 to that of one chunk.
    """
    for row in range(0, len(left), ROWS):
        for other in range(0, row + 1 if lower else len(right), ROWS):
            a = b = c = d = zeros(left), zeros(left), zeros(left), zeros(left)
            for column in range(0, length, lanes(left)):
                first, second = _four(left, row, column), _four(right, other, column)
                a, b = _plus(a, first[0], second), _plus(b, first[1], second)
                c, d = _plus(c, first[2], second), _plus(d, first[3], second)
            for offset in range(ROWS):
                place = np.uint64(other + offset)
                sums[np.uint64(row), place] += total(a[offset])
                sums[np.uint64(row + 1), place] += total(b[offset])
                sums[np.uint64(row + 2), place] += total(c[offset])
                sums[np.uint64(row + 3), place] += total(d[offset])


@inlined
def empty_table(n_frames: int, n_states: int) -> np.ndarray:
    return np.zeros((n_frames, whole(n_states, LANES)))


@kernel
def write_scores(
    energy: np.ndarray, constants: np.ndarray, frames: np.ndarray, table: np.ndarray
) -> None:
    """Set the rows of `frames` to each state's constant less its energy."""
    for state in range(len(constants)):
        for column in range(len(frames)):
            table[np.uint64(frames[column]), state] = constants[state] - energy[state, column]


@kernel
def gaussian_table(
    values: np.ndarray, frames: np.ndarray, maps: np.ndarray, constants: np.ndarray
) -> np.ndarray:
    """Constants less half the squared residuals, for maps that end in a lower triangle."""
    n_states, n_rows, width = maps.shape
    table = empty_table(len(values), n_states)
    design, energy = scratch(width, values), scratch(n_states, values)
    for start in range(0, len(frames), CHUNK):
        chunk, design[0] = frames[start : start + CHUNK], 1
        length = gather(values, chunk, width, design)
        for state in range(n_states):
            own = maps[state]
            for column in range(0, length, 2 * lanes(values)):
                first = second = zeros(values)
                for row in range(0, n_rows, ROWS):
                    extent = min(width - values.shape[1] + row + ROWS, width)
                    left, right = residuals(design, own, row, extent, column)
                    for offset in range(ROWS):
                        first += left[offset] * left[offset]
                        second += right[offset] * right[offset]
                store(energy, state, column, 0.5 * first)
                store(energy, state, column + lanes(values), 0.5 * second)
        write_scores(energy, constants, chunk, table)
    return table


@kernel
def second_moments(
    values: np.ndarray, weights: np.ndarray, n_states: int, lags: int, negligible: float
) -> np.ndarray:
    """Each state's weighted sum of design x design, over the frames that matter to it."""
    width = 1 + (lags + 1) * values.shape[1]
    design, moments = scratch(width, values), np.empty((n_states, width, width))
    frames, roots = np.empty(len(values) + 1, np.int64), np.empty(len(values) + 1, values.dtype)
    for state in range(n_states):
        count, sums = 0, np.zeros((len(design), len(design)))
        for frame in range(len(values)):
            frames[np.uint64(count)], roots[np.uint64(count)] = frame, weights[frame, state]
            count += weights[frame, state] > negligible
        for start in range(0, count, CHUNK):
            chunk, chosen = frames[start : min(start + CHUNK, count)], roots[start:]
            for column in range(len(chunk)):
                design[0, column] = np.sqrt(chosen[column])
            add_products(design, design, gather(values, chunk, width, design), True, sums)
        for row in range(width):
            for other in range(row + 1):
                moments[state, row, other] = moments[state, other, row] = sums[row, other]
    return moments


@kernel
def drive(noise: np.ndarray, path: np.ndarray, regression: np.ndarray) -> np.ndarray:
    """Run a switching autoregression on `noise`, with zeros before the first frame."""
    n_channels, width = noise.shape[1], regression.shape[2] - 1
    flat = np.zeros(width + noise.size)
    for frame in range(len(noise)):
        for channel in range(n_channels):
            value = noise[frame, channel] + regression[path[frame], channel, 0]
            for index in range(width):
                value += (
                    regression[path[frame], channel, index + 1] * flat[frame * n_channels + index]
                )
            flat[width + frame * n_channels + channel] = value
    return flat[width:].reshape(noise.shape)
