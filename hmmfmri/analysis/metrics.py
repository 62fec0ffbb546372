"""Each subject's state metrics, from the Viterbi path on kept frames.

Everything but occupancy is counted over pairs of adjacent kept frames. A visit cut by a gap or by
the edge of a run therefore adds its time and no exit, and is not mistaken for a short visit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

UNIT = ["participant_id", "session", "task"]
MEASURE = ["metric", "state", "to_state"]
DURATIONS = ("dwell_time", "interval")
CONDITION_OCCUPANCY, SYNCHRONY = "condition_occupancy", "synchrony"  # where the data have them
_STATE_METRICS = ("occupancy", *DURATIONS, "visit_rate")


@dataclass(frozen=True)
class Counts:
    """Kept frames in each state, and adjacent kept pairs from each state (row) to each (column)."""

    frames: np.ndarray
    pairs: np.ndarray

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.frames + other.frames, self.pairs + other.pairs)


def count(path: np.ndarray, kept: np.ndarray, k: int) -> Counts:
    """Count one run, given its states from 0 and which of its frames are kept."""
    path = np.asarray(path, dtype=np.intp)
    kept = np.asarray(kept, dtype=bool)
    steps = (path[:-1] * k + path[1:])[kept[:-1] & kept[1:]]
    pairs = np.bincount(steps, minlength=k * k).reshape(k, k)
    return Counts(np.bincount(path[kept], minlength=k), pairs)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 0, below, np.nan)


def measure(counts: Sequence[Counts], tr: float) -> np.ndarray:
    """Units x measures, in the order of `measure_names`; NaN where a measure is undefined."""
    frames = np.array([unit.frames for unit in counts])
    pairs = np.array([unit.pairs for unit in counts])
    starts, stays = pairs.sum(axis=2), np.einsum("uii->ui", pairs)
    exits, entries = starts - stays, pairs.sum(axis=1) - stays
    total = starts.sum(axis=1, keepdims=True)
    minutes = total * tr / 60
    occupancy = _ratio(frames, frames.sum(axis=1, keepdims=True))
    surprise = np.log(1 / np.where(occupancy > 0, occupancy, 1))
    return np.hstack(
        [
            occupancy,
            _ratio(starts * tr, exits),
            _ratio((total - starts) * tr, entries),
            _ratio(entries, minutes),
            _ratio(pairs, starts[:, :, None]).reshape(len(pairs), -1),
            _ratio(exits.sum(axis=1, keepdims=True), minutes),
            (occupancy * surprise).sum(axis=1, keepdims=True),
        ]
    )


def measure_names(k: int) -> pd.DataFrame:
    """The `metric`, `state` and `to_state` of each column of `measure`, with states from 1."""
    states = range(1, k + 1)
    rows: list[tuple[str, int | None, int | None]] = []
    rows += [(metric, state, None) for metric in _STATE_METRICS for state in states]
    rows += [("transition", state, to_state) for state in states for to_state in states]
    rows += [("switch_rate", None, None), ("entropy", None, None)]
    return pd.DataFrame(rows, columns=MEASURE).astype({"state": "Int64", "to_state": "Int64"})


def on_test_scale(values: np.ndarray, k: int) -> np.ndarray:
    """A copy of `values` (... x measures) with the logarithm of each duration, as it is skewed."""
    scaled = np.array(values, dtype=float)
    durations = slice(k, k * (1 + len(DURATIONS)))
    scaled[..., durations] = np.log(scaled[..., durations])
    return scaled


def find_units(runs: pd.DataFrame, by: Sequence[str] = UNIT) -> tuple[pd.DataFrame, np.ndarray]:
    """The sorted distinct (participant_id, session, task) of `runs`, and each run's row there."""
    keys = runs[list(by)].reset_index(drop=True)
    index = keys.astype(object).fillna("").groupby(list(by)).ngroup().to_numpy()
    return keys.iloc[np.unique(index, return_index=True)[1]].reset_index(drop=True), index


def pool(counts: Sequence[Counts], index: np.ndarray) -> list[Counts]:
    """Add up the runs of each unit; `index` is that of `find_units`."""
    pooled: dict[int, Counts] = {}
    for unit, run in zip(index.tolist(), counts, strict=True):
        pooled[unit] = pooled[unit] + run if unit in pooled else run
    return [pooled[unit] for unit in range(len(pooled))]


def long_table(keys: pd.DataFrame, k: int, **columns: np.ndarray) -> pd.DataFrame:
    """One row for each row of `keys` and each measure, from arrays of keys x measures."""
    table = keys.merge(measure_names(k), how="cross")
    return table.assign(**{name: values.ravel() for name, values in columns.items()})


def metric_tables(
    runs: pd.DataFrame, paths: Sequence[np.ndarray], kept: Sequence[np.ndarray], k: int, tr: float
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The long tables of each unit's and each run's metrics; `paths` and `kept` hold one a run."""
    counts = [count(path, mask, k) for path, mask in zip(paths, kept, strict=True)]
    units, index = find_units(runs)
    return (
        long_table(units, k, value=measure(pool(counts, index), tr)),
        long_table(runs[[*UNIT, "source"]], k, value=measure(counts, tr)),
    )
