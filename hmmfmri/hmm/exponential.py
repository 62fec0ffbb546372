"""Kernels for residuals whose densities are proportional to exp(-|e| ** shape)."""

from typing import Any

import numpy as np

from hmmfmri.hmm.lagged import (
    CHUNK,
    add_into,
    empty_table,
    fill_design,
    fill_residuals,
    scratch,
    write_scores,
)
from hmmfmri.hmm.simd import (
    LANES,
    exp,
    inlined,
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
def exponential_table(
    values: np.ndarray,
    usable: np.ndarray,
    maps: np.ndarray,
    shapes: np.ndarray,
    constants: np.ndarray,
) -> np.ndarray:
    n_states, n_rows, width = maps.shape
    table = empty_table(len(values), n_states)
    design, residuals = scratch(width, values), scratch(n_rows, values)
    energy = scratch(n_states, values)
    for start in range(0, len(values), CHUNK):
        fill_design(values, usable, start, design)
        for state in range(n_states):
            fill_residuals(design, maps[state], width, residuals)
            for column in range(0, CHUNK, lanes(values)):
                powers = zeros(values)
                for row in range(values.shape[1]):
                    residual = load(residuals, row, column)
                    powers += _power(residual, shapes[state, row], lanes(values) > LANES)[0]
                store(energy, state, column, powers)
        write_scores(energy, constants, usable, start, table)
    return table


@kernel
def exponential_gradient(
    values: np.ndarray,
    usable: np.ndarray,
    maps: np.ndarray,
    shapes: np.ndarray,
    weights: np.ndarray,
    extra: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weighted sums of 1, of the energy's slope in each map, and of its (power, power x log)."""
    n_states, n_rows, width = maps.shape
    frames, slopes = np.zeros(n_states), np.zeros((n_states * n_rows, width))
    powers = np.zeros((2, n_states, values.shape[1]))
    design, residuals = scratch(width, values), scratch(n_states * n_rows, values)
    share = scratch(1, values)
    for start in range(0, len(values), CHUNK):
        fill_design(values, usable, start, design)
        for state in range(n_states):
            for column in range(CHUNK):
                frame = min(start + column, len(values) - 1)
                share[0, column] = design[0, column] * (weights[frame, state] + extra)
            for column in range(0, CHUNK, lanes(values)):
                frames[state] += total(load(share, 0, column))
            own = residuals[state * n_rows : (state + 1) * n_rows]
            fill_residuals(design, maps[state], width, own)
            for row in range(values.shape[1]):
                shape, plain, tilted = shapes[state, row], zeros(values), zeros(values)
                for column in range(0, CHUNK, lanes(values)):
                    residual = load(own, row, column)
                    power, logarithm = _power(residual, shape, lanes(values) > LANES)
                    power *= load(share, 0, column)
                    plain, tilted = plain + power, tilted + power * logarithm
                    store(
                        own, row, column, shape * power * residual / (residual * residual + _CUSP)
                    )
                powers[0, state, row] += total(plain)
                powers[1, state, row] += total(tilted)
        add_into(slopes, np.dot(residuals, design.T))
    return frames, slopes.reshape(maps.shape)[:, : values.shape[1]], powers
