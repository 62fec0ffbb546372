"""The states that several fits have in common."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hmmfmri.hmm.agreement import best_match
from hmmfmri.hmm.fitting.em import Ascent
from hmmfmri.hmm.parallel import add_up

_SKETCH_FRAMES = 6000  # tell two fits' agreement to within a point or two
_REFERENCES = 12  # members that the matching is started from, as it can settle wrongly
_KEPT_BYTES = 1_000_000  # larger posteriors are computed again, as a search holds hundreds


class Member(NamedTuple):
    """A fit, with its posteriors (states x frames) at enough frames to match it to others."""

    ascent: Ascent
    sketch: np.ndarray
    kept: np.ndarray | None

    @classmethod
    def of(cls, ascent: Ascent) -> Self:
        posteriors = ascent.problem.posteriors(ascent.model)
        sketch = posteriors[:, :: posteriors.shape[1] // _SKETCH_FRAMES + 1].copy()
        return cls(ascent, sketch, posteriors if posteriors.nbytes <= _KEPT_BYTES else None)

    @property
    def posteriors(self) -> np.ndarray:
        return self.ascent.problem.posteriors(self.ascent.model) if self.kept is None else self.kept


class Consensus:
    """The weighted mean of fits' posteriors, once their states are matched."""

    def __init__(self, members: Sequence[Member], weights: np.ndarray) -> None:
        heard = np.flatnonzero(weights > 0.01 * weights.max()).tolist()
        self.members = [members[index] for index in heard]
        self.weights = (weights[heard] / weights[heard].sum()).astype(np.float32)
        sketches = np.array([member.sketch for member in self.members])
        self._orders = _align(sketches, self.weights)
        matched = sketches[np.arange(len(heard))[:, None], self._orders]
        mean = np.tensordot(self.weights, matched, 1)
        shared = np.minimum(matched, mean).sum(axis=(1, 2))
        # The share of posterior mass by which a member typically departs from the mean.
        self.dissent = 1 - float(self.weights @ shared / mean.sum())
        self.effective_size = 1 / float(self.weights @ self.weights)

    def posteriors(self) -> np.ndarray:
        """States x frames."""
        parts = list(zip(self.members, self._orders, self.weights, strict=True))
        return add_up(lambda part: part[2] * part[0].posteriors[part[1]], parts)

    def transitions(self) -> np.ndarray:
        """Expected counts, states x states."""
        counts = [member.ascent.current.counts.transitions for member in self.members]
        matched = [each[order][:, order] for each, order in zip(counts, self._orders, strict=True)]
        return np.tensordot(self.weights, matched, 1)


def _align(sketches: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each member's order of states that brings the members closest together."""
    count, size, _ = sketches.shape
    flat = sketches.reshape(count * size, -1)
    overlaps = (flat @ flat.T).reshape(count, size, count, size).swapaxes(1, 2)
    each = np.arange(count)[:, None]
    overlaps[each, each] = 0  # or a member would hold itself to its first match

    def settle(reference: int) -> tuple[float, np.ndarray]:
        """Match all to one member, and then each to the mean of the others."""
        orders = np.array(list(map(best_match, overlaps[reference])))
        orders[reference] = np.arange(size)
        scores = np.tensordot(weights, overlaps[each, :, orders], 1).swapaxes(0, 1)
        for _ in range(10):
            before = orders.copy()
            for member in range(count):
                order = best_match(scores[member])
                if (order != orders[member]).any():
                    change = overlaps[member][:, order] - overlaps[member][:, orders[member]]
                    scores += weights[member] * change
                    orders[member] = order
            if (before == orders).all():
                break
        return weights @ scores[each, np.arange(size), orders].sum(axis=1), orders

    return max(map(settle, range(min(count, _REFERENCES))), key=lambda result: result[0])[1]
