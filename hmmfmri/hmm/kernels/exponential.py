"""Kernels for residuals whose densities are proportional to exp(-|e| ** shape)."""

from typing import Any

import numpy as np

from hmmfmri.hmm.kernels.lagged import (
    CHUNK,
    ROWS,
    TRIPLE,
    add_products,
    empty_table,
    gather,
    residuals,
    scratch,
    write_scores,
)
from hmmfmri.hmm.kernels.simd import (
    exp,
    inlined,
    is_single,
    kernel,
    lanes,
    load,
    log,
    maximum,
    store,
    total,
    zeros,
)

_CUSP = 1e-6  # added to e squared in the slope, which is unbounded at 0 for shapes under 1
_RANGE = 60.0  # of the exponent, within what float32 holds


@inlined
def _power(residual: Any, shape: float, single: bool) -> tuple:
    """|e| ** shape, and log |e|."""
    logarithm = 0.5 * log(residual * residual + 1e-36, single)
    exponent = _RANGE - maximum(_RANGE - maximum(logarithm * shape, -_RANGE), 0.0)
    return exp(exponent, single), logarithm


@kernel
def _fill_residuals(design: np.ndarray, maps: np.ndarray, length: int, out: np.ndarray) -> None:
    for row in range(0, len(maps), ROWS):
        for column in range(0, length, TRIPLE * lanes(design)):
            tile = residuals(design, maps, row, maps.shape[1], column)
            for offset in range(ROWS):
                for part in range(TRIPLE):
                    store(out, row + offset, column + part * lanes(design), tile[offset][part])


@kernel
def exponential_table(
    values: np.ndarray,
    frames: np.ndarray,
    maps: np.ndarray,
    shapes: np.ndarray,
    constants: np.ndarray,
) -> np.ndarray:
    n_states, n_rows, width = maps.shape
    table = empty_table(len(values), n_states)
    design, errors = scratch(width, values), scratch(n_rows, values)
    energy = scratch(n_states, values)
    for start in range(0, len(frames), CHUNK):
        chunk, design[0] = frames[start : start + CHUNK], 1
        length = gather(values, chunk, width, design)
        for state in range(n_states):
            _fill_residuals(design, maps[state], length, errors)
            for column in range(0, length, lanes(values)):
                powers = zeros(values)
                for row in range(values.shape[1]):
                    error = load(errors, row, column)
                    powers += _power(error, shapes[state, row], is_single(values))[0]
                store(energy, state, column, powers)
        write_scores(energy, constants, chunk, table)
    return table


@kernel
def exponential_gradient(
    values: np.ndarray,
    frames: np.ndarray,
    maps: np.ndarray,
    shapes: np.ndarray,
    weights: np.ndarray,
    extra: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weighted sums of 1, of the energy's slope in each map, and of its (power, power x log)."""
    n_states, n_rows, width = maps.shape
    design, errors, share = scratch(width, values), scratch(n_rows, values), scratch(1, values)
    mass, slopes = np.zeros(n_states), np.zeros((n_states, n_rows, len(design)))
    powers = np.zeros((2, n_states, values.shape[1]))
    for start in range(0, len(frames), CHUNK):
        chunk, design[0], share[0] = frames[start : start + CHUNK], 1, 0
        length = gather(values, chunk, width, design)
        for state in range(n_states):
            for column in range(len(chunk)):
                share[0, column] = weights[np.uint64(chunk[column]), state] + extra
            for column in range(0, length, lanes(values)):
                mass[state] += total(load(share, 0, column))
            _fill_residuals(design, maps[state], length, errors)
            for row in range(values.shape[1]):
                shape, plain, tilted = shapes[state, row], zeros(values), zeros(values)
                for column in range(0, length, lanes(values)):
                    error = load(errors, row, column)
                    power, logarithm = _power(error, shape, is_single(values))
                    power *= load(share, 0, column)
                    plain, tilted = plain + power, tilted + power * logarithm
                    store(errors, row, column, shape * power * error / (error * error + _CUSP))
                powers[0, state, row] += total(plain)
                powers[1, state, row] += total(tilted)
            add_products(errors, design, length, False, slopes[state])
    return mass, slopes[:, : values.shape[1], :width], powers
