"""Finding one scan under two names, also if it was saved again with other digits or scale."""

import numpy as np

_CELLS = 256  # of a run; two real scans agree on these by 0.3 or so, even under one film
_SAME = 0.95  # rounding turns a few small changes round


def sketch(series: np.ndarray) -> np.ndarray:
    """A unit vector from a run's changes between frames, in cells that its shape alone sets."""
    if len(series) < 2:
        return np.zeros(_CELLS, np.float32)
    changes = np.nan_to_num(np.diff(series, axis=0))
    # Signs, so that no single large value decides.
    cells = np.sign(changes.flat[np.random.default_rng(0).integers(changes.size, size=_CELLS)])
    return (cells / (np.linalg.norm(cells) or 1)).astype(np.float32)


def find_copies(sketches: list[np.ndarray], lengths: list[int]) -> list[list[int]]:
    """The sets of runs, by their places, that are one scan."""
    found = []
    for length in set(lengths):
        places = np.flatnonzero(np.equal(lengths, length))
        own, is_free = np.array([sketches[place] for place in places]), np.ones(len(places), bool)
        for row in range(len(own)):
            if is_free[row] and (same := is_free & (own @ own[row] > _SAME)).sum() > 1:
                found.append(places[same].tolist())
                is_free &= ~same
    return sorted(found)
