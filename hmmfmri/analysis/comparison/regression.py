"""One effect in a linear model, with its HC3 t, for many measures at once."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

MIN_GROUP = 3  # a smaller group has next to no variance to estimate
_MIN_DEGREES = 2
_ROUNDING = 1e-8


@dataclass(frozen=True)
class Design:
    """The effect of `predictor`, adjusted for the columns of `nuisance`; one row a subject.

    `sides` marks, one a row, the sets of subjects that must each be large enough. `subjects`
    numbers the rows within the whole study. Cohen's d is given for `step` units of the predictor.
    """

    predictor: np.ndarray
    nuisance: np.ndarray
    sides: np.ndarray
    subjects: np.ndarray
    step: float = 1.0

    def take(self, rows: np.ndarray) -> "Design":
        """The same design on some of its subjects."""
        return replace(
            self,
            predictor=self.predictor[rows],
            nuisance=self.nuisance[rows],
            sides=self.sides[:, rows],
            subjects=self.subjects[rows],
        )


class Basis(NamedTuple):
    """An orthonormal basis of a design, whose first column is the adjusted predictor."""

    basis: np.ndarray
    weights: np.ndarray  # turn squared residuals into the HC3 variance of the first coordinate
    length: float  # of the adjusted predictor


class Estimates(NamedTuple):
    """One value a measure; NaN where the measure cannot be tested."""

    n: np.ndarray
    effect: np.ndarray
    error: np.ndarray
    degrees: np.ndarray
    cohens_d: np.ndarray

    @property
    def t(self) -> np.ndarray:
        return self.effect / self.error


def _span(columns: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(columns, axis=0)
    vectors, sizes, _ = np.linalg.svd(columns[:, lengths > 0] / lengths[lengths > 0], False)
    return vectors[:, sizes > _ROUNDING]


def determines(columns: np.ndarray, target: np.ndarray) -> bool:
    """Whether `target`, one column or several, is a linear function of `columns`."""
    basis = _span(columns)
    left = target - basis @ (basis.T @ target)
    return bool(np.linalg.norm(left) <= _ROUNDING * np.linalg.norm(target))


def project(design: Design) -> Basis | None:
    """Orthogonalise a design; None if it has too few subjects to test its effect."""
    if design.sides.sum(axis=1).min() < MIN_GROUP:
        return None
    others = _span(design.nuisance)
    adjusted = design.predictor - others @ (others.T @ design.predictor)
    length = float(np.linalg.norm(adjusted))
    if length <= _ROUNDING * np.linalg.norm(design.predictor):
        return None
    basis = np.column_stack([adjusted / length, others])
    # The only subject of a site or category is fitted exactly, and says nothing about the effect.
    informative = (others**2).sum(axis=1) < 1 - _ROUNDING
    slack = np.where(informative, 1 - (basis**2).sum(axis=1), np.inf)
    if (
        design.sides[:, informative].sum(axis=1).min() < MIN_GROUP
        or len(basis) - basis.shape[1] < _MIN_DEGREES
        or slack.min() < _ROUNDING  # the effect rests on one subject, so has no error estimate
    ):
        return None
    return Basis(basis, (basis[:, 0] / slack) ** 2, length)


def projections(
    design: Design, values: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, Basis]]:
    """Yield (rows, columns, projection) for each set of measures that the same subjects have."""
    defined = np.isfinite(values).T
    patterns: dict[bytes, list[int]] = {}
    for column, rows in enumerate(defined):
        patterns.setdefault(rows.tobytes(), []).append(column)
    for columns in patterns.values():
        rows = np.flatnonzero(defined[columns[0]])
        if projection := project(design.take(rows)):
            yield rows, np.array(columns), projection


def estimate(design: Design, values: np.ndarray) -> Estimates:
    """Fit each column of `values` (subjects x measures) on the subjects for whom it is defined."""
    table = np.full((len(Estimates._fields), values.shape[1]), np.nan)
    for rows, columns, (basis, weights, length) in projections(design, values):
        observed = values[np.ix_(rows, columns)]
        coordinates = basis.T @ observed
        squares = (observed - basis @ coordinates) ** 2
        error = np.sqrt(weights @ squares)
        # Of a measure that is constant, or fitted exactly, only rounding error is left.
        varies = error > _ROUNDING * np.abs(observed).max(axis=0) / 100
        total = np.where(varies, squares.sum(axis=0), np.nan)
        degrees = len(rows) - basis.shape[1]
        effect = coordinates[0] / length
        found = np.broadcast_arrays(
            len(rows),
            effect,
            error / length,
            # Satterthwaite's count: a small group limits the precision of the error.
            np.clip(1 / (basis[:, 0] ** 4).sum() - 1, 1, degrees),
            effect * design.step / np.sqrt(total / degrees),
        )
        table[:, columns] = np.where(varies, found, np.nan)
    return Estimates(*table)


def effect_skewness(design: Design, values: np.ndarray) -> np.ndarray:
    """The skewness of each effect's sampling distribution, for measures that can all be tested.

    A subject with a short scan is noisy on every measure, so each subject's variance is estimated
    across the measures. As for a mean over frames, their third cumulant goes with its square.
    """
    scaled, loadings = np.zeros((2, *values.shape))
    for rows, columns, (basis, _, _) in projections(design, values):
        cells = np.ix_(rows, columns)
        residuals = values[cells] - basis @ (basis.T @ values[cells])
        scaled[cells], loadings[cells] = residuals / residuals.std(axis=0), basis[:, :1]
    defined, squares = np.isfinite(values), scaled**2
    variances = squares.sum(axis=1) / defined.sum(axis=1).clip(1)
    cumulant = (squares * scaled).sum(axis=0) / (variances**2 @ defined)
    return cumulant * (variances**2 @ loadings**3) / (variances @ loadings**2) ** 1.5
