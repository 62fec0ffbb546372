"""One effect in a linear model, with its robust t, for many measures at once.

The error is HC3. Where rows share a family it is CR3, which is HC3 for families of one.
"""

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

    `sides` marks, one a row, the sets of subjects that must each be large enough. `families` has
    each row's number within the whole study, which subjects who are not independent share. Cohen's
    d is given for `step` units of the predictor.
    """

    predictor: np.ndarray
    nuisance: np.ndarray
    sides: np.ndarray
    families: np.ndarray
    step: float = 1.0
    centre: float = 0.0  # what was subtracted from a score

    def take(self, rows: np.ndarray) -> "Design":
        """The same design on some of its subjects."""
        return replace(
            self,
            predictor=self.predictor[rows],
            nuisance=self.nuisance[rows],
            sides=self.sides[:, rows],
            families=self.families[rows],
        )


class Families:
    """The rows that belong together."""

    def __init__(self, numbers: np.ndarray) -> None:
        found = np.unique(numbers, return_inverse=True, return_counts=True)
        self.numbers, self.of_row, self.sizes = found
        self._order = np.argsort(self.of_row, kind="stable")
        self._starts = np.cumsum(self.sizes) - self.sizes
        self._are_rows = np.array_equal(self.numbers, numbers)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over each family's rows."""
        return values if self._are_rows else np.add.reduceat(values[self._order], self._starts)

    def by_size(self) -> Iterator[np.ndarray]:
        """Families x members tables of rows, one for each size of family."""
        for size in np.unique(self.sizes):
            yield self._order[self._starts[self.sizes == size, None] + np.arange(size)]


class Basis(NamedTuple):
    """An orthonormal basis of a design, whose first column is the adjusted predictor."""

    basis: np.ndarray
    # The residuals times these, summed within families, are the first coordinate's jackknife.
    weights: np.ndarray
    families: Families
    length: float  # of the adjusted predictor

    @property
    def degrees(self) -> float:
        """Satterthwaite's count: a small group limits the precision of the error."""
        shares = self.families.total(self.basis[:, 0] ** 2)
        return float(np.clip(1 / (shares**2).sum() - 1, 1, np.subtract(*self.basis.shape)))

    def variance(self, residuals: np.ndarray) -> np.ndarray:
        """Of the first coordinate, for subjects x measures."""
        return (self.families.total(self.weights[:, None] * residuals) ** 2).sum(axis=0)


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


def _jackknife(basis: np.ndarray, families: Families) -> np.ndarray | None:
    """(I - H)^-1 q within each family; None if the effect rests on one family."""
    weights = np.zeros(len(basis))
    for rows in families.by_size():
        own = basis[rows]
        slack, axes = np.linalg.eigh(np.eye(rows.shape[1]) - own @ own.mT)
        parts, is_fitted = axes.mT @ own[:, :, :1], slack[..., None] < _ROUNDING
        if (np.abs(parts[is_fitted]) > np.sqrt(_ROUNDING)).any():
            return None
        weights[rows] = (axes @ (parts / np.where(is_fitted, np.inf, slack[..., None])))[..., 0]
    return weights


def project(design: Design) -> Basis | None:
    """Orthogonalise a design; None if it has too few subjects to test its effect."""
    if design.sides.sum(axis=1).min() < MIN_GROUP:
        return None
    others = _span(design.nuisance)
    adjusted = design.predictor - others @ (others.T @ design.predictor)
    length = float(np.linalg.norm(adjusted))
    if length <= _ROUNDING * np.linalg.norm(design.predictor):
        return None
    basis, families = np.column_stack([adjusted / length, others]), Families(design.families)
    # The only subject of a site or category is fitted exactly, and says nothing about the effect.
    informative = (others**2).sum(axis=1) < 1 - _ROUNDING
    sizes = np.count_nonzero(families.total(1 * (design.sides & informative).T), axis=0)
    if sizes.min() < MIN_GROUP or len(basis) - basis.shape[1] < _MIN_DEGREES:
        return None
    weights = _jackknife(basis, families)
    return None if weights is None else Basis(basis, weights, families, length)


class Regression:
    """A design and its measures (subjects x measures), each on the subjects who have it."""

    def __init__(self, design: Design, values: np.ndarray) -> None:
        self.design, self.values = design, values
        defined = np.isfinite(values).T
        patterns: dict[bytes, list[int]] = {}
        for column, rows in enumerate(defined):
            patterns.setdefault(rows.tobytes(), []).append(column)
        # (rows, columns, basis) for each set of measures that the same subjects have
        self.parts: list[tuple[np.ndarray, np.ndarray, Basis]] = []
        for alike in patterns.values():
            rows = np.flatnonzero(defined[alike[0]])
            if basis := project(design.take(rows)):
                self.parts.append((rows, np.array(alike), basis))
        self.residuals = np.full(values.shape, np.nan)
        table = np.full((len(Estimates._fields), values.shape[1]), np.nan)
        for rows, columns, basis in self.parts:
            table[:, columns] = self._fit(np.ix_(rows, columns), basis)
        self.estimates = Estimates(*table)

    def _fit(self, cells: tuple[np.ndarray, ...], projection: Basis) -> np.ndarray:
        observed, basis = self.values[cells], projection.basis
        coordinates = basis.T @ observed
        residuals = observed - basis @ coordinates
        error = np.sqrt(projection.variance(residuals))
        # Of a measure that is constant, or fitted exactly, only rounding error is left.
        varies = error > _ROUNDING * np.abs(observed).max(axis=0) / 100
        self.residuals[cells] = residuals = np.where(varies, residuals, np.nan)
        spread = np.sqrt((residuals**2).sum(axis=0) / np.subtract(*basis.shape))
        effect = coordinates[0] / projection.length
        found = np.broadcast_arrays(
            len(basis),
            effect,
            error / projection.length,
            projection.degrees,
            effect * self.design.step / spread,
        )
        return np.where(varies, found, np.nan)


def estimate(design: Design, values: np.ndarray) -> Estimates:
    """Fit each column of `values` (subjects x measures) on the subjects for whom it is defined."""
    return Regression(design, values).estimates
