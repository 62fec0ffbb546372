"""From an effect to the evidence that is held against the flips, and back to its interval.

Flipped residuals are symmetric, and rare transitions are not: a small group that happens to lack
the long tail has both a low mean and a low variance, so t has a heavy tail on that side. To first
order t + g t^2 / 3 is symmetric, for an effect of skewness g. ln(1 + b) / b, with b = 2/3 |g t|,
has that expansion and is monotone. It changes little for equal groups or symmetric measures.
"""

import numpy as np

from hmmfmri.analysis.comparison.regression import Regression

# By chance, an effect's estimated variance is seldom under this share of the expected one. Below
# it, a small group has hardly any of a rare event, and the first order no longer suffices.
_COLLAPSED = 0.5


def as_normal(t: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Roughly the normal deviate that is as rare as |t|.

    On this scale a test of a few subjects, whose t has heavy tails, does not set the threshold of
    max-T for all of the others.
    """
    return np.sqrt((degrees - 0.5) * np.log1p(t**2 / degrees))


def _skewness(fitted: Regression) -> np.ndarray:
    """Of each effect's sampling distribution.

    A subject with a short scan is noisy on every measure, so each subject's variance is estimated
    across the measures. As for a mean over frames, their third cumulant goes with its square.
    """
    loadings, lengths = np.zeros(fitted.values.shape), np.ones(fitted.values.shape[1])
    for rows, columns, basis in fitted.parts:
        loadings[np.ix_(rows, columns)], lengths[columns] = basis.basis[:, :1], basis.length
    skewness, tested = np.zeros(len(lengths)), np.isfinite(fitted.estimates.t)
    if not tested.any():
        return skewness
    residuals, loadings = fitted.residuals[:, tested], loadings[:, tested]
    defined, spread = np.isfinite(residuals), np.nanstd(residuals, axis=0)
    scaled = np.nan_to_num(residuals / spread)
    squares = scaled**2
    variances = squares.sum(axis=1) / defined.sum(axis=1).clip(1)
    cumulant = (squares * scaled).sum(axis=0) / (variances**2 @ defined)
    skewness[tested] = cumulant * (variances**2 @ loadings**3) / (variances @ loadings**2) ** 1.5

    # What the error would be if each side were as noisy on this measure as on the others.
    sides = fitted.design.sides
    side = np.where(sides.any(axis=0), sides.argmax(axis=0) + 1, 0)
    usual = (np.bincount(side, variances) / np.bincount(side).clip(1))[side].clip(1e-12)
    expected = (1 / usual) @ squares / defined.sum(axis=0) * (usual @ loadings**2)
    own = ((fitted.estimates.error * lengths)[tested] / spread) ** 2
    skewness[tested] *= np.maximum(_COLLAPSED * expected / own, 1)
    return skewness


class Evidence:
    """Each measure's t, discounted for skewness and on the normal scale: its `size`."""

    def __init__(self, fitted: Regression) -> None:
        self.estimates, self._bend = fitted.estimates, -2 / 3 * _skewness(fitted)
        t = self.estimates.t
        bend = self._bend * t
        discount = np.divide(np.log1p(bend.clip(0)), bend, out=np.ones(len(t)), where=bend > 0)
        self.size = as_normal(t * discount, self.estimates.degrees)

    def interval(self, critical: np.ndarray) -> np.ndarray:
        """The lowest and the highest true effects against which the evidence is `critical`."""
        _, effect, error, degrees, _ = self.estimates
        t = np.array([[1], [-1]]) * np.sqrt(degrees * np.expm1(critical**2 / (degrees - 0.5)))
        bend = self._bend * t
        with np.errstate(over="ignore"):
            stretch = np.divide(np.expm1(bend), bend, out=np.ones(t.shape), where=bend > 0)
        return effect - t * stretch * error
