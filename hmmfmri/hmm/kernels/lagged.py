"""Kernels for emissions that are linear in a frame and its lags.

Frame t's *design* is [1, x[t - lags], ..., x[t]]. A state's *map* (channels x design) turns it
into residuals. Apart from the 1, a design is one contiguous stretch of the block's values. The
kernels gather a chunk of designs as columns, so that each lane of a vector works on one frame.
"""

from typing import Any

import numpy as np

from hmmfmri.hmm.kernels.linear import next_four
from hmmfmri.hmm.kernels.simd import (
    LINE,
    add_totals,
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

CHUNK = 336  # whole triples of vectors, and no power of two, so that rows do not evict each other
# Products are taken in tiles of 4 x 3: twelve sums and four operands fill AVX2's sixteen registers.
ROWS, TRIPLE = 4, 3


def encode(run: np.ndarray, lags: int) -> tuple[np.ndarray, np.ndarray]:
    """The run as floats, and the frames that are complete, as are their lags."""
    run = run if run.dtype.kind == "f" else run.astype(float)
    complete = ~np.isnan(run).any(axis=1)
    usable = complete.copy()
    usable[:lags] = False
    for lag in range(1, lags + 1):
        usable[lag:] &= complete[:-lag]
    return run, usable


def pad_rows(maps: np.ndarray, dtype: type, *, top: bool = False) -> np.ndarray:
    count, spare = maps.shape[1], -maps.shape[1] % ROWS
    wide = np.zeros((len(maps), count + spare, maps.shape[2]), dtype)
    wide[:, spare * top : spare * top + count] = maps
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
    length, size = whole(len(frames), TRIPLE * lanes(values)), lanes(values)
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
def _plus(sums: tuple, factor: Any, terms: tuple) -> tuple:
    return sums[0] + factor * terms[0], sums[1] + factor * terms[1], sums[2] + factor * terms[2]


@inlined
def _thrice(vector: Any) -> tuple:
    return vector, vector, vector


@inlined
def _terms(design: np.ndarray, row: int, column: int) -> tuple:
    second, third = column + lanes(design), column + 2 * lanes(design)
    return load(design, row, column), load(design, row, second), load(design, row, third)


@inlined
def residuals(design: np.ndarray, maps: np.ndarray, row: int, extent: int, column: int) -> tuple:
    """Four rows of `maps[:, :extent] @ design`, each for three vectors of frames."""
    one = zeros(design) + min(extent, 1)  # the design's first row, which need not be read
    a, b = _thrice(one * item(maps, row, 0)), _thrice(one * item(maps, row + 1, 0))
    c, d = _thrice(one * item(maps, row + 2, 0)), _thrice(one * item(maps, row + 3, 0))
    for index in range(1, extent):
        terms = _terms(design, index, column)
        a, b = _plus(a, item(maps, row, index), terms), _plus(b, item(maps, row + 1, index), terms)
        c = _plus(c, item(maps, row + 2, index), terms)
        d = _plus(d, item(maps, row + 3, index), terms)
    return a, b, c, d


@kernel
def add_products(
    left: np.ndarray, right: np.ndarray, length: int, lower: bool, sums: np.ndarray
) -> None:
    """`sums += left @ right.T` over `length` columns, or only the `lower` triangle of that.

    BLAS would spend most of its time packing operands this small. The float64 `sums` keep the
    rounding of float32 to that of one chunk.
    """
    last = len(left) - 1
    for row in range(0, len(left), TRIPLE):
        i, j, k = row, min(row + 1, last), min(row + 2, last)
        for other in range(0, k + 1 if lower else len(right), ROWS):
            if lower and other == k:  # The triangle has only one corner of this tile.
                corner = zeros(left)
                for column in range(0, length, lanes(left)):
                    corner += load(left, k, column) * load(right, k, column)
                sums[k, k] += total(corner)
                continue
            a = b = c = d = zeros(left), zeros(left), zeros(left)
            for column in range(0, length, lanes(left)):
                terms = load(left, i, column), load(left, j, column), load(left, k, column)
                a = _plus(a, load(right, other, column), terms)
                b = _plus(b, load(right, other + 1, column), terms)
                c = _plus(c, load(right, other + 2, column), terms)
                d = _plus(d, load(right, other + 3, column), terms)
            add_totals(sums, i, other, (a[0], b[0], c[0], d[0]))
            if j > i:
                add_totals(sums, j, other, (a[1], b[1], c[1], d[1]))
            if k > j:
                add_totals(sums, k, other, (a[2], b[2], c[2], d[2]))


@inlined
def empty_table(n_frames: int, n_states: int) -> np.ndarray:
    return np.zeros((n_frames, whole(n_states, LINE)))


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
    """Constants less half the squared residuals, for maps that end in a lower triangle.

    The maps are padded at the top, where rows are shortest.
    """
    n_states, n_rows, width = maps.shape
    table = empty_table(len(values), n_states)
    design, energy = scratch(width, values), scratch(n_states, values)
    for start in range(0, len(frames), CHUNK):
        chunk, design[0], energy[:] = frames[start : start + CHUNK], 1, 0
        length = gather(values, chunk, width, design)
        for state in range(n_states):
            own = maps[state]
            for row in range(0, n_rows, ROWS):
                # Only the lower rows reach the last two columns. Skipping their zeros saves 5%.
                full = width - n_rows + row + ROWS - 2
                for column in range(0, length, TRIPLE * lanes(values)):
                    a, b, c, d = residuals(design, own, row, full, column)
                    terms = _terms(design, full, column)
                    c = _plus(c, item(own, row + 2, full), terms)
                    d = _plus(d, item(own, row + 3, full), terms)
                    d = _plus(d, item(own, row + 3, full + 1), _terms(design, full + 1, column))
                    for part in range(TRIPLE):
                        place = column + part * lanes(values)
                        squares = a[part] * a[part] + b[part] * b[part]
                        squares = squares + c[part] * c[part] + d[part] * d[part]
                        store(energy, state, place, load(energy, state, place) + 0.5 * squares)
        write_scores(energy, constants, chunk, table)
    return table


@kernel
def second_moments(
    values: np.ndarray, weights: np.ndarray, n_states: int, lags: int, negligible: float
) -> np.ndarray:
    """Each state's weighted sum of design x design, over the frames that matter to it."""
    width = 1 + (lags + 1) * values.shape[1]
    design, moments = scratch(width, values), np.empty((n_states, width, width))
    frames, counts = np.empty((n_states, len(values) + 1), np.int64), np.zeros(n_states, np.int64)
    for state in range(n_states):
        count, own = 0, frames[state]
        for first in range(0, len(values), 4):
            # All are read before any is written, or each would wait for the last.
            i, j, k, m = next_four(first, len(values))
            a, b = item(weights, i, state), item(weights, j, state)
            four = a, b, item(weights, k, state), item(weights, m, state)
            for offset in range(4):
                own[np.uint64(count)] = first + offset
                count += (four[offset] > negligible) & (first + offset < len(values))
        counts[state] = count
    sums = np.zeros((n_states, len(design), len(design)))
    # The states take turns, so that each finds the frames in the cache.
    for start in range(0, len(values), CHUNK):
        for state in range(n_states):
            if start < counts[state]:
                chunk = frames[state, start : min(start + CHUNK, counts[state])]
                for column in range(len(chunk)):
                    design[0, column] = item(weights, chunk[column], state)
                for column in range(len(chunk)):
                    design[0, column] = np.sqrt(design[0, column])
                length = gather(values, chunk, width, design)
                add_products(design[:width], design, length, True, sums[state])
    for state in range(n_states):
        for row in range(width):
            for other in range(row + 1):
                moments[state, row, other] = moments[state, other, row] = sums[state, row, other]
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
