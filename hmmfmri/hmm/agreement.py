"""How alike two decodings of the same frames are."""

from typing import NamedTuple

import numpy as np


class Agreement(NamedTuple):
    overall: float  # the posterior mass in common; 1 is identical
    by_state: np.ndarray  # for each of the first fit's states, in common over the pair's mean mass
    order: np.ndarray  # the second fit's state for each of the first's


def best_match(scores: np.ndarray) -> np.ndarray:
    """The column for each row that gives the largest sum (the Hungarian method)."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and decoding has no use

    return linear_sum_assignment(scores, maximize=True)[1]


def agreement(first: np.ndarray, second: np.ndarray) -> Agreement:
    """Match the states of two frames x states posteriors, and measure the mass they share."""
    rows, others = np.ascontiguousarray(first.T), np.ascontiguousarray(second.T)
    shared = np.array([np.minimum(row, others).sum(axis=1) for row in rows], float)
    order = best_match(shared)
    common = shared[np.arange(len(order)), order]
    mass = (rows.sum(axis=1, dtype=float) + others.sum(axis=1, dtype=float)[order]) / 2
    return Agreement(float(common.sum() / mass.sum()), common / np.maximum(mass, 1e-300), order)
