"""Bringing runs to one frame rate, as one transition matrix cannot serve two."""

import math
from numbers import Real

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.limits import TR_RANGE

# Beyond this ratio most modelled frames would lack a measured neighbour.
MAX_STRETCH = 1.5


def check_tr(tr: float) -> None:
    if not (isinstance(tr, Real) and TR_RANGE[0] <= tr <= TR_RANGE[1]):
        raise InputError(f"tr must be the seconds between two frames, such as 2; got {tr!r}.")


def same_rate(tr: float, other: float) -> bool:
    """Whether two repetition times differ only as rounded headers do."""
    return math.isclose(tr, other, rel_tol=1e-3)


def resample(values: np.ndarray, tr: float, target_tr: float) -> np.ndarray:
    """Take the frame nearest to each multiple of `target_tr`, along the first axis.

    Nothing is filtered, as that would remove noise from the faster runs only. No frame is used
    twice: where a slower run has no new frame, the result is NaN, like a censored frame.
    """
    if same_rate(tr, target_tr):
        return values
    if tr > MAX_STRETCH * target_tr:
        raise InputError(
            f"its TR of {tr:g} s is too long for a model with a frame every {target_tr:g} s; "
            f"fit the model with --target-tr {tr:g}"
        )
    positions = np.arange(0, len(values) - 0.5, target_tr / tr)
    nearest = np.minimum((positions + 0.5).astype(int), len(values) - 1)
    result = values[nearest]
    result[np.diff(nearest, prepend=-1) == 0] = np.nan
    return result
