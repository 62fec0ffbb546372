"""Metrics of scans that differ in length.

A short scan shows fewer of the states and of their long visits, so its entropy and its durations
are lower whatever the brain does. No covariate removes that where length goes with the group.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from hmmfmri.analysis.comparison.design import Contrast
from hmmfmri.analysis.comparison.regression import project
from hmmfmri.analysis.metrics import DURATIONS, count, measure, measure_names, on_test_scale

# Length goes with an effect if it differs by this share, and by this many standard errors. A chance
# difference is noise like any other, which the tests allow for.
_SHARE, _STANDARD_ERRORS = 0.05, 3.0
_SHORT = 0.1  # the quantile of a group's lengths that stands for its shortest
_BIASED = (*DURATIONS, "transition", "entropy")  # the others are plain means over frames


def common_length(contrasts: Sequence[Contrast], lengths: np.ndarray) -> int | None:
    """The frames of the shorter scans, if the units' `lengths` go with any of the contrasts."""
    shortest = []
    for contrast in contrasts:
        basis, bias = project(contrast.design), contrast.response(1 / lengths[:, None])
        assert basis is not None
        coordinates = basis.basis.T @ bias
        size, error = (
            abs(coordinates[0, 0]),
            np.sqrt(basis.variance(bias - basis.basis @ coordinates)),
        )
        share = size / basis.length * contrast.design.step * lengths[contrast.rows].mean()
        if share > _SHARE and size > _STANDARD_ERRORS * error[0]:
            units = [contrast.rows[side] for side in contrast.design.sides]
            units += [] if contrast.baseline is None else [contrast.baseline]
            shortest += [np.quantile(lengths[each], _SHORT, method="lower") for each in units]
    return int(min(shortest)) if shortest else None


def in_stretches(
    paths: Sequence[np.ndarray], kept: Sequence[np.ndarray], k: int, tr: float, length: int
) -> np.ndarray:
    """One unit's metrics, as their mean over stretches of `length` frames that cover its runs."""
    ends = np.cumsum([len(path) for path in paths])
    path, mask = np.concatenate(paths), np.concatenate(kept)
    # A censored frame between two runs keeps them from making a pair.
    path, mask = np.insert(path, ends[:-1], 0), np.insert(mask, ends[:-1], False)
    whole = measure([count(path, mask, k)], tr)[0]
    starts = np.linspace(0, max(len(path) - length, 0), math.ceil(ends[-1] / length)).astype(int)
    counts = [count(path[at : at + length], mask[at : at + length], k) for at in starts]
    pieces = on_test_scale(measure([each for each in counts if each.frames.any()], tr), k)
    known, (is_biased, is_duration) = np.isfinite(pieces).sum(axis=0), _kinds(k)
    means = np.nansum(pieces, axis=0) / np.where(known, known, np.nan)
    return np.where(is_biased, np.where(is_duration, np.exp(means), means), whole)


@cache
def _kinds(k: int) -> tuple[np.ndarray, np.ndarray]:
    metric = measure_names(k)["metric"]
    return metric.isin(_BIASED).to_numpy(), metric.isin(DURATIONS).to_numpy()
