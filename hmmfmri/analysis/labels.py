"""From events to labelled frames, and states against events."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

UNLABELLED = -1
NO_EVENT = "no event"  # the condition between events, unless --baseline-label names it
# Onsets are written with few decimals, and a frame exactly on one belongs to the event.
_SLACK = 1e-4


@dataclass(frozen=True)
class FrameLabels:
    """Each run's frames as indices into `names`, or `UNLABELLED`."""

    names: list[str]
    frames: list[np.ndarray]
    notes: list[str] = field(default_factory=list)

    def subset(self, runs: Iterable[int]) -> "FrameLabels":
        return FrameLabels(self.names, [self.frames[run] for run in runs])

    def labelled_runs(self) -> np.ndarray:
        return np.flatnonzero([(frames != UNLABELLED).any() for frames in self.frames])

    def tags(self) -> list[np.ndarray]:
        """The labels as `SupervisedHMM` takes them: names, and None where there is none."""
        names = np.array([*self.names, None], dtype=object)
        return [names[frames] for frames in self.frames]


def label_frames(
    times: np.ndarray,
    tr: float,
    onsets: np.ndarray,
    durations: np.ndarray,
    labels: np.ndarray,
    baseline: int = UNLABELLED,
) -> tuple[np.ndarray, Counter[str]]:
    """Give each frame the label of the event that covers its time, and count the odd cases.

    An event too short to cover a frame takes the nearest one ("brief"). One that misses the run
    is ignored ("outside"). A frame under two different labels is left unlabelled ("overlap").
    """
    ends = onsets + np.nan_to_num(durations)
    starts, stops = np.searchsorted(times, [onsets - _SLACK, ends - _SLACK])
    nearest = np.floor(((onsets + ends) / 2 - times[0]) / tr + 0.5)
    brief = (stops <= starts) & (nearest >= 0) & (nearest < len(times))
    starts[brief], stops[brief] = nearest[brief], nearest[brief] + 1
    inside = stops > starts

    changes = np.zeros((len(times) + 1, labels.max(initial=0) + 1), dtype=np.int32)
    np.add.at(changes, (starts[inside], labels[inside]), 1)
    np.add.at(changes, (stops[inside], labels[inside]), -1)
    covered = changes.cumsum(axis=0)[:-1] > 0
    count = covered.sum(axis=1)
    frames = np.select([count == 0, count == 1], [baseline, covered.argmax(axis=1)], UNLABELLED)
    odd = {"brief": brief.sum(), "outside": (~inside).sum(), "overlap": (count > 1).sum()}
    return frames, Counter({name: int(value) for name, value in odd.items()})


def confusion(truth: np.ndarray, guesses: np.ndarray, k: int) -> np.ndarray:
    """Counts of labelled frames by true (row) and decoded (column) state."""
    codes = (truth * k + guesses)[truth != UNLABELLED]
    return np.bincount(codes, minlength=k * k).reshape(k, k)


def accuracies(matrix: np.ndarray) -> tuple[float, float]:
    """The accuracy, and the balanced accuracy over the labels that occur."""
    totals = matrix.sum(axis=1)
    recall = np.diag(matrix)[totals > 0] / totals[totals > 0]
    return float(np.trace(matrix) / totals.sum()), float(recall.mean())


def counts_around(
    path: np.ndarray, kept: np.ndarray, centres: np.ndarray, offsets: Sequence[int], k: int
) -> np.ndarray:
    """Offsets x states: how often a run is in each state that many frames after `centres`."""
    frames = centres[:, None] + offsets
    inside = np.clip(frames, 0, len(path) - 1)
    seen = (frames == inside) & kept[inside]
    codes = (np.arange(len(offsets)) * k + path[inside])[seen]
    return np.bincount(codes, minlength=len(offsets) * k).reshape(-1, k)
