"""The null of both tests: each run's states, turned in a circle against the clock.

That keeps a run's occupancy, its durations and all its autocorrelation.
"""

from typing import NamedTuple

import numpy as np

# In any scan the start, the end and the slow drift are alike in everyone: the scanner starts, a
# filter rings, and people grow drowsy. None of that is the stimulus.
_EDGE_SECONDS, _MOST_TRIMMED, _DRIFT_ORDER = 20.0, 0.1, 2


class Run(NamedTuple):
    """A run's states, and which of its frames are kept."""

    path: np.ndarray
    kept: np.ndarray


def middle(n_frames: int, tr: float) -> slice:
    """The frames that are tested."""
    edge = int(min(_EDGE_SECONDS / tr, _MOST_TRIMMED * n_frames))
    return slice(edge, n_frames - edge)


def departures(run: Run, k: int, order: int = 0) -> np.ndarray:
    """Frames x states: being in each state, less its trend of this order; 0 where censored."""
    trend = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(run.path)), order)
    trend, inside = trend * run.kept[:, None], np.eye(k)[run.path] * run.kept[:, None]
    left = inside - trend @ np.linalg.lstsq(trend, inside)[0]
    return np.where(np.abs(left) < 1e-9, 0, left).astype(np.float32)


def steady(run: Run, k: int, tr: float) -> np.ndarray:
    """The `departures` of a run's middle from its drift."""
    frames = middle(len(run.path), tr)
    return departures(Run(run.path[frames], run.kept[frames]), k, _DRIFT_ORDER)
