"""Whether subjects who share a timeline are in the same state at the same time.

Two runs' synchrony is the correlation of their `departures`, over all frames and states. It is 0 by
chance and 1 for the same path, and equals Cohen's kappa where their occupancies are equal.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hmmfmri.analysis.timing.shifts import Run, departures, steady

_MOST_TESTED = 100  # runs of a timeline; synchrony too faint to show in these is of no use


def aligned(runs: Sequence[Run]) -> list[Run]:
    """The runs from their starts, cut or censored to the length that nine in ten of them reach."""
    length = int(np.quantile([len(run.path) for run in runs], 0.1, method="higher"))
    return [
        Run(*(np.pad(part[:length], (0, max(length - len(part), 0))) for part in run))
        for run in runs
    ]


def _unit_length(values: np.ndarray) -> np.ndarray:
    return values / (np.linalg.norm(values) or 1)


def pairwise(runs: Sequence[Run], k: int) -> np.ndarray:
    """Runs x runs synchrony, for aligned runs; NaN on the diagonal."""
    vectors = np.array([_unit_length(departures(run, k)).ravel() for run in runs])
    return np.where(np.eye(len(runs)), np.nan, vectors @ vectors.T)


def independent_pairs(is_control: np.ndarray) -> np.ndarray:
    """Runs x runs: a choice of controls for each run, in which no pair of runs counts twice.

    Two controls would otherwise share the noise of their own pair, which a test takes for evidence.
    """
    rank, n = np.cumsum(is_control), is_control.sum()
    ahead = 2 * ((rank - rank[:, None]) % max(n, 1))
    half = (ahead < n) | ((ahead == n) & (rank > rank[:, None]))
    return is_control & (half | ~is_control[:, None])


class Agreement(NamedTuple):
    """The sum of pairs' synchrony about their drift, and draws of it from shifted runs."""

    observed: float
    null: np.ndarray


def shifted_agreement(
    runs: Sequence[Run], k: int, tr: float, draws: int, generator: np.random.Generator
) -> Agreement:
    """For aligned runs of one timeline."""
    places = np.linspace(0, len(runs) - 1, min(len(runs), _MOST_TESTED)).astype(int)
    vectors = [_unit_length(steady(runs[place], k, tr)) for place in places]
    total = np.zeros((1 + draws, vectors[0].size), np.float32)
    for vector in vectors:
        turns = sliding_window_view(np.tile(vector.ravel(), 2), vector.size)[::k]
        total += turns[np.append(0, generator.integers(len(vector), size=draws))]
    sums = np.square(total, dtype=float).sum(axis=1) - sum(np.vdot(each, each) for each in vectors)
    return Agreement(sums[0], sums[1:])


def shares(runs: Sequence[Run], k: int) -> np.ndarray:
    """Frames x states: of the aligned runs that are kept in a frame, the share in each state."""
    counts = np.sum([np.eye(k)[run.path] * run.kept[:, None] for run in runs], axis=0)
    totals = counts.sum(axis=1, keepdims=True)
    return counts / np.where(totals > 0, totals, np.nan)
