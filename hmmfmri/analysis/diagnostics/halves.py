"""Two independent halves of a cohort, for checks that refit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hmmfmri.signals.prepare import kept_frames

MIN_SUBJECTS = 20  # that a sample keeps, however long their scans are
_TWO_SPLITS = 4  # the fewest subjects that can be halved in two unrelated ways


@dataclass(frozen=True)
class Halves:
    """Runs, and their subjects numbered from 0. Even and odd subjects are the two halves."""

    series: list[np.ndarray]
    subjects: np.ndarray
    runs: np.ndarray  # the number of each among those that were given

    @classmethod
    def to_choose(cls, series: Sequence[np.ndarray], subjects: np.ndarray, most: int) -> Self:
        """The split that chooses a set-up. It ignores the seed, so the choice does too."""
        if subjects.max() + 1 < _TWO_SPLITS:
            return cls._in_time(series, _TWO_SPLITS)
        return cls._of(series, _first_order(subjects.max() + 1)[subjects], most)

    @classmethod
    def to_report(
        cls, series: Sequence[np.ndarray], subjects: np.ndarray, most: int, seed: int
    ) -> Self:
        """A random split that cuts across `to_choose`: each half has half of each of its halves."""
        if len(series) == 1:
            return cls._in_time(series, 2)
        total = subjects.max() + 1
        shuffled = np.random.default_rng(seed).permutation(total)
        sides = _first_order(total)[shuffled] % 2
        within = np.where(sides, sides.cumsum(), (1 - sides).cumsum()) - 1
        # Two of one side, then two of the other, and so on.
        order = shuffled[np.lexsort((within, sides, within // 2))]
        return cls._of(series, np.argsort(order)[subjects], most)

    @classmethod
    def _of(cls, series: Sequence[np.ndarray], subjects: np.ndarray, most: int) -> Self:
        """Keep the first subjects, up to about `most` frames."""
        frames = np.bincount(subjects, [len(run) for run in series]).cumsum()
        runs = np.flatnonzero(subjects < max(int((frames <= most).sum()), MIN_SUBJECTS))
        return cls([series[run] for run in runs.tolist()], subjects[runs], runs)

    @classmethod
    def _in_time(cls, series: Sequence[np.ndarray], n_parts: int) -> Self:
        """Cut each run into parts with equally many kept frames, which stand for subjects."""
        parts = []
        for run in series:
            frames = np.flatnonzero(kept_frames(run))
            parts += np.split(run, frames[len(frames) * np.arange(1, n_parts) // n_parts])
        return cls(parts, np.arange(len(parts)), np.arange(len(series)).repeat(n_parts))

    def half(self, which: int) -> np.ndarray:
        """The places in `series` of half 0 or 1."""
        return np.flatnonzero(self.subjects % 2 == which)

    def of_half(self, which: int) -> list[np.ndarray]:
        return [self.series[run] for run in self.half(which)]


def _first_order(total: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(total)
