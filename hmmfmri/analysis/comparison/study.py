"""What was asked of a cohort, and what is known of its subjects."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.regression import MIN_GROUP
from hmmfmri.analysis.metrics import UNIT, find_units
from hmmfmri.errors import InputError

MEAN_FD, CENSORED, TR, FRAMES = "mean FD", "censored fraction", "TR", "scan length"
_LISTED = 12


def describe_units(runs: pd.DataFrame) -> pd.DataFrame:
    """Each unit's mean FD, censored fraction, TR and scan length, from the table of runs."""
    units, index = find_units(runs)
    frames = runs["n_frames"].to_numpy(float)

    def mean(values: np.ndarray) -> np.ndarray:
        known = np.bincount(index, frames * np.isfinite(values))
        return np.bincount(index, frames * np.nan_to_num(values)) / np.where(known, known, np.nan)

    units[MEAN_FD] = mean(runs["mean_fd"].to_numpy(float))
    units[CENSORED] = mean(1 - runs["n_frames_kept"].to_numpy(float) / frames)
    units[TR] = mean(runs["tr"].to_numpy(float)).round(3)
    units[FRAMES] = np.bincount(index, frames)
    return units


def encode(column: pd.Series) -> np.ndarray:
    """Design columns: a number as it is, text as indicators of all but its first value."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float)[:, None]
    codes, levels = pd.factorize(column, sort=True)
    indicators = codes[:, None] == np.arange(1, max(2, len(levels)))
    return np.where(codes[:, None] < 0, np.nan, indicators)


def family_numbers(subjects: pd.Series, families: np.ndarray) -> np.ndarray:
    """Number families from 0, in the order of their first ids. "" is a family of one."""
    numbers = pd.Series(pd.factorize(subjects, sort=True)[0])
    named = pd.Series(families).replace("", None).groupby(numbers).transform("first")
    firsts = numbers.groupby(named).transform("min").fillna(numbers)
    return pd.factorize(firsts, sort=True)[0]


@dataclass(frozen=True)
class Study:
    """`units` is a table from `describe_units`; `values` has their participants' columns.

    `source` names the participants table in messages.
    """

    units: pd.DataFrame
    values: pd.DataFrame
    group_column: str | None = None
    control: str | None = None
    covariates: tuple[str, ...] = ()
    site_column: str | None = None
    fd_column: str | None = None
    scores: tuple[str, ...] = ()
    within: str | None = None
    interactions: tuple[tuple[str, ...], ...] = ()
    family_column: str | None = None
    source: str = "the participants table"

    def is_category(self, column: str) -> bool:
        return not pd.api.types.is_numeric_dtype(self.values[column])

    def text(self, column: str | None) -> np.ndarray:
        """Each unit's category; "" if unknown."""
        if column is None:
            return np.full(len(self.units), "")
        return self.values[column].astype(object).fillna("").to_numpy(str)

    @cached_property
    def keys(self) -> pd.DataFrame:
        """Each unit's participant_id, session and task, with "" for none."""
        return self.units[UNIT].astype(object).fillna("")

    @cached_property
    def groups(self) -> np.ndarray:
        """Each unit's group; "" if unknown."""
        return self.text(self.group_column)

    @cached_property
    def sites(self) -> np.ndarray:
        """Each unit's site; "" if unknown."""
        return self.text(self.site_column)

    @cached_property
    def families(self) -> np.ndarray:
        """A number for each unit, which a subject's units share, and so do their relatives'."""
        return family_numbers(self.keys["participant_id"], self.text(self.family_column))

    @cached_property
    def adjustments(self) -> dict[str, np.ndarray]:
        """The design columns of the site and of each covariate that the user named."""
        names = filter(None, (self.site_column, *self.covariates))
        return {name: encode(self.values[name]) for name in names}

    @cached_property
    def motion(self) -> np.ndarray:
        """Each unit's mean framewise displacement; NaN if unknown."""
        column = self.values[self.fd_column] if self.fd_column else self.units[MEAN_FD]
        return column.to_numpy(float)

    @cached_property
    def default_covariates(self) -> dict[str, np.ndarray]:
        """The design columns of motion, censoring and TR, constant ones included."""
        unknown = np.isnan(self.motion)
        return {
            # Subjects whose motion is unknown stay in, with an intercept of their own.
            MEAN_FD: np.column_stack([np.nan_to_num(self.motion), unknown]),
            CENSORED: encode(self.units[CENSORED]),
            # Resampling by the nearest frame does not act in proportion to the TR.
            TR: encode(self.units[TR].astype(str)),
        }

    def lacking(self) -> np.ndarray:
        """For each unit, the reason that its missing values keep it out of every test, or ""."""
        needed = (self.group_column, self.site_column, self.fd_column, *self.covariates)
        names = np.array(list(dict.fromkeys(filter(None, needed))))
        reasons = np.full(len(self.units), "", dtype=object)
        missing = self.values[list(names)].isna().to_numpy(bool)
        for unit in np.flatnonzero(missing.any(axis=1)):
            reasons[unit] = f"no value for {', '.join(names[missing[unit]])}"
        return reasons

    def cautions(self, tested: np.ndarray) -> list[str]:
        """Sentences on what the default covariates cannot make up for in the `tested` units."""
        notes = []
        unknown = np.isnan(self.motion[tested])
        if unknown.any():
            whom = "" if unknown.all() else f" for {unknown.sum()} of {tested.sum()} scans"
            notes.append(
                f"Head motion is unknown{whom}, so it could explain an effect. If the participants "
                "table has each subject's mean FD, name that column with --fd-column."
            )
        controls = tested & (self.groups == self.control)
        for group in np.unique(self.groups[tested & ~controls]) if controls.any() else ():
            members = tested & (self.groups == group)
            ranges = [
                np.quantile(self.units[CENSORED][who], [0.1, 0.9]) for who in (controls, members)
            ]
            if max(low for low, _ in ranges) > min(high for _, high in ranges):
                notes.append(
                    f"{group} and {self.control} barely overlap in {CENSORED}, so its effect is "
                    "hard to tell from that of the group."
                )
        return notes

    def check(self) -> None:
        """Raise InputError unless the named columns can play their parts for these units."""
        named = (self.group_column, self.site_column, self.fd_column, self.family_column)
        crossed = (name for columns in self.interactions for name in columns)
        for name in filter(None, (*named, *self.covariates, *self.scores, *crossed)):
            if self.values[name].isna().all():
                raise InputError(
                    f"{self.source}: none of the selected subjects has a value in column {name!r}. "
                    "Fill it in or leave it out, and check that --id-column holds their labels."
                )
        if self.family_column and (n := len(set(self.families))) < 2 * MIN_GROUP:
            raise InputError(
                f"{self.source}: column {self.family_column!r} puts all subjects in {n} families, "
                "too few for any test. --family-column needs an id that only relatives share; "
                "name a site with --site-column."
            )
        if self.within and self.keys[self.within].nunique() < 2:
            raise InputError(
                f"--within {self.within} needs two {self.within}s, and the selected runs have "
                f"fewer. Select more with --{self.within}, or leave --within out."
            )
        if self.group_column:
            self._check_groups()

    def _check_groups(self) -> None:
        groups = sorted(set(self.groups.tolist()) - {""})
        listed = ", ".join(map(repr, groups[:_LISTED])) + ", ..." * (len(groups) > _LISTED)
        column = f"column {self.group_column!r}"
        if len(groups) < 2:
            raise InputError(
                f"{self.source}: all selected subjects have {listed} in {column}, so there is "
                "nothing to compare. Select more subjects, or leave --group-column out."
            )
        if self.control not in groups:
            fault = "is not given" if self.control is None else f"{self.control!r} is not a group"
            raise InputError(
                f"{self.source}: --control {fault}. Name the group that the others are compared "
                f"with; among the selected subjects {column} holds {listed}."
            )
