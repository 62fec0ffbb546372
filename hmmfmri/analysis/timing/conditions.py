"""Occupancy in each condition of a task, and whether it follows them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmfmri.analysis.timing.shifts import Run, middle, steady


class Following(NamedTuple):
    """Conditions x states of excess occupancy in standard deviations, and draws of the same."""

    z: np.ndarray
    null: np.ndarray


def frames_by_condition(run: Run, labels: np.ndarray, n_conditions: int, k: int) -> np.ndarray:
    """Conditions x states kept frames. A negative label is no condition."""
    codes = (labels * k + run.path)[run.kept & (labels >= 0)]
    return np.bincount(codes, minlength=n_conditions * k).reshape(n_conditions, k)


def follow_conditions(
    runs: Sequence[Run],
    labels: Sequence[np.ndarray],
    shape: tuple[int, int],
    tr: float,
    draws: int,
    seed: int,
) -> Following:
    """Hold the runs' occupancy in each condition against that of independently shifted runs."""
    generator, (n_conditions, k) = np.random.default_rng(seed), shape
    excess, variance, null = np.zeros(shape), np.zeros(shape), np.zeros((draws, *shape))
    for run, own in zip(runs, labels, strict=True):
        states = steady(run, k, tr).astype(float)
        during = own[middle(len(own), tr), None] == np.arange(n_conditions)
        spectra = (
            np.fft.rfft(during, axis=0).conj()[:, :, None] * np.fft.rfft(states, axis=0)[:, None]
        )
        by_shift = np.fft.irfft(spectra, len(states), axis=0)
        excess += by_shift[0]
        variance += np.square(by_shift).mean(axis=0)
        null += by_shift[generator.integers(len(states), size=draws)]
    # Where a state or a condition never varies, only rounding is left.
    spread = np.where(variance > 1e-6, np.sqrt(variance), np.nan)
    return Following(excess / spread, np.nan_to_num(np.abs(null) / spread))
