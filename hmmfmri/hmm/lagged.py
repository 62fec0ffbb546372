"""Kernels for emissions that are linear in a frame and its lags.

Frame t's *design* is [1, x[t - lags], ..., x[t]]. A state's *map* (channels x design) turns it
into residuals. Apart from the 1, a design is one contiguous stretch of the block's values.
"""

import numpy as np

from hmmfmri.hmm.simd import LANES, inlined, kernel, lanes, load, store, zeros

CHUNK = 96  # frames whose designs are held, one to a column, in the fastest cache
ROWS = 4  # residuals worked on together; maps are padded to a multiple
_BATCH = 512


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


@kernel
def scratch(rows: int, like: np.ndarray) -> np.ndarray:
    """Rows of `CHUNK` zeros that start on a cache line."""
    memory = np.zeros(rows * CHUNK + 16, like.dtype)
    start = (64 - np.int64(memory.ctypes.data % 64)) % 64 // like.itemsize
    return memory[start : start + rows * CHUNK].reshape((rows, CHUNK))


@kernel
def fill_design(values: np.ndarray, usable: np.ndarray, start: int, design: np.ndarray) -> None:
    """Write the designs of the frames from `start` on as columns; zeros where unusable."""
    flat, width = values.reshape(-1), len(design) - 1
    for column in range(CHUNK):
        frame = start + column
        if frame < len(values) and usable[frame]:
            stretch = flat[(frame + 1) * values.shape[1] - width :]
            design[0, column] = 1
            for index in range(width):
                design[index + 1, column] = stretch[index]
        else:
            for index in range(width + 1):
                design[index, column] = 0


@inlined
def _residuals(design: np.ndarray, maps: np.ndarray, row: int, extent: int, column: int) -> tuple:
    """Four rows of `maps @ design` for two vectors of frames, summed in registers."""
    step = lanes(design)
    a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = zeros(design)
    for index in range(extent):
        left, right = load(design, index, column), load(design, index, column + step)
        a0, a1 = a0 + maps[row, index] * left, a1 + maps[row, index] * right
        b0, b1 = b0 + maps[row + 1, index] * left, b1 + maps[row + 1, index] * right
        c0, c1 = c0 + maps[row + 2, index] * left, c1 + maps[row + 2, index] * right
        d0, d1 = d0 + maps[row + 3, index] * left, d1 + maps[row + 3, index] * right
    return (a0, b0, c0, d0), (a1, b1, c1, d1)


@kernel
def fill_residuals(design: np.ndarray, maps: np.ndarray, lead: int, out: np.ndarray) -> None:
    """`out = maps @ design`, for a map whose row i is zero past its first `lead + i` entries."""
    for row in range(0, len(maps), ROWS):
        extent = min(lead + row + ROWS - 1, len(design))
        for column in range(0, CHUNK, 2 * lanes(design)):
            left, right = _residuals(design, maps, row, extent, column)
            for offset in range(ROWS):
                store(out, row + offset, column, left[offset])
                store(out, row + offset, column + lanes(design), right[offset])


@kernel
def empty_table(n_frames: int, n_states: int) -> np.ndarray:
    return np.zeros((n_frames, -(-n_states // LANES) * LANES))


@kernel
def write_scores(
    energy: np.ndarray, constants: np.ndarray, usable: np.ndarray, start: int, table: np.ndarray
) -> None:
    """Set a chunk's rows of `table` to each state's constant less its energy."""
    for column in range(min(CHUNK, len(table) - start)):
        if usable[start + column]:
            for state in range(len(constants)):
                table[start + column, state] = constants[state] - energy[state, column]


@kernel
def gaussian_table(
    values: np.ndarray, usable: np.ndarray, maps: np.ndarray, constants: np.ndarray
) -> np.ndarray:
    """Constants less half the squared residuals, for maps that end in a lower triangle."""
    n_states, n_rows, width = maps.shape
    table = empty_table(len(values), n_states)
    design, residuals = scratch(width, values), scratch(n_rows, values)
    energy = scratch(n_states, values)
    for start in range(0, len(values), CHUNK):
        fill_design(values, usable, start, design)
        for state in range(n_states):
            fill_residuals(design, maps[state], width - values.shape[1] + 1, residuals)
            for column in range(0, CHUNK, lanes(values)):
                squares = zeros(values)
                for row in range(values.shape[1]):
                    squares += load(residuals, row, column) * load(residuals, row, column)
                store(energy, state, column, 0.5 * squares)
        write_scores(energy, constants, usable, start, table)
    return table


@kernel
def add_into(sums: np.ndarray, part: np.ndarray) -> None:
    """Partial sums stay short in float32, and are added up in float64."""
    for row in range(len(sums)):
        for column in range(sums.shape[1]):
            sums[row, column] += part[row, column]


@kernel
def second_moments(
    values: np.ndarray, weights: np.ndarray, n_states: int, lags: int, negligible: float
) -> np.ndarray:
    """Each state's weighted sum of design x design, over the frames that matter to it."""
    flat, width = values.reshape(-1), (lags + 1) * values.shape[1]
    moments = np.zeros((n_states, width + 1, width + 1))
    batch = np.empty((_BATCH, width + 1), values.dtype)
    chosen = np.empty(len(values) + 1, np.int64)
    for state in range(n_states):
        count = 0
        for frame in range(len(values)):
            chosen[count] = frame
            count += weights[frame, state] > negligible
        for start in range(0, count, _BATCH):
            rows = batch[: min(_BATCH, count - start)]
            for row in range(len(rows)):
                frame = chosen[start + row]
                rows[row, 0] = np.sqrt(weights[frame, state])
                root, stretch = rows[row, 0], flat[(frame - lags) * values.shape[1] :]
                for index in range(width):
                    rows[row, index + 1] = root * stretch[index]
            add_into(moments[state], np.dot(rows.T, rows))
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
