"""Runs packed into blocks, the unit of work of every pass over the data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from hmmfmri.hmm.parallel import ordered_map

# Large enough to hide Python's overhead, small enough for a block's tables to stay in cache.
BLOCK_FRAMES = 4000
_STRETCH = 400  # frames; long enough for a chain to forget where it was cut


@dataclass(frozen=True, eq=False)
class Block:
    """Whole runs, end to end."""

    values: np.ndarray  # frames x channels, read-only
    bounds: np.ndarray  # where each run starts, and the end of the last
    usable: np.ndarray  # for each frame, whether it adds evidence

    @cached_property
    def frames(self) -> np.ndarray:
        return np.flatnonzero(self.usable)

    @cached_property
    def gaps(self) -> np.ndarray:
        return np.flatnonzero(~self.usable)

    @cached_property
    def products(self) -> np.ndarray:
        """The usable frames' sum of [1, x] times itself, in float64."""
        values = np.hstack([np.ones((len(self.frames), 1)), self.values[self.frames]])
        return values.T @ values

    def split(self, rows: np.ndarray) -> list[np.ndarray]:
        """One view of `rows` for each run."""
        return [rows[start:stop] for start, stop in pairwise(self.bounds)]


def read_only(values: np.ndarray, dtype: Any = None) -> np.ndarray:
    """A contiguous view if possible. numba would compile once more for a writable array."""
    view = np.ascontiguousarray(values, dtype).view(np.ndarray)
    view.flags.writeable = False
    return view


Encoder = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def pack(runs: Sequence[np.ndarray], encode: Encoder) -> list[Block]:
    """Group consecutive runs. `encode` gives a run's values and its usable frames.

    A long run is a block of its own and is not copied, so a memory map stays on disk.
    """
    groups: list[list[np.ndarray]] = []
    filled = BLOCK_FRAMES
    for run in runs:
        if filled + len(run) > BLOCK_FRAMES:
            groups.append([])
            filled = 0
        groups[-1].append(run)
        filled += len(run)

    def build(group: list[np.ndarray]) -> Block:
        values, usable = zip(*map(encode, group), strict=True)
        joined = values[0] if len(group) == 1 else np.concatenate(values)
        return Block(read_only(joined), np.cumsum([0, *map(len, group)]), np.concatenate(usable))

    return list(ordered_map(build, groups))


def count_usable(blocks: Sequence[Block]) -> int:
    return sum(int(np.count_nonzero(block.usable)) for block in blocks)


def thin(runs: Sequence[np.ndarray], share: float) -> list[np.ndarray]:
    """A share of the frames, in stretches spread evenly over all the runs."""
    stretches = [run[at : at + _STRETCH] for run in runs for at in range(0, len(run), _STRETCH)]
    # Steps of the golden ratio never fall in step with the runs' lengths.
    return [each for index, each in enumerate(stretches) if index * 0.6180339887 % 1 < share]
