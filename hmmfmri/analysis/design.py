"""From a study's question to the contrasts that answer it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.regression import MIN_GROUP, Design, determines, project
from hmmfmri.analysis.study import Study, encode
from hmmfmri.errors import InputError

# These would otherwise sort after "post" or "followup", and reverse the sign of a change.
_BASELINE = re.compile(r"pre|base|before|rest", re.IGNORECASE)
Columns = dict[str, np.ndarray]


class Contrast(NamedTuple):
    """One effect in one session and task. `rows` are units; a change subtracts `baseline`."""

    name: str
    session: str | None
    task: str | None
    rows: np.ndarray
    baseline: np.ndarray | None
    sites: np.ndarray
    design: Design

    def response(self, values: np.ndarray) -> np.ndarray:
        """What is tested, one row a subject, from an array with one row a unit."""
        return values[self.rows] - (0 if self.baseline is None else values[self.baseline])


@dataclass
class Plan:
    """The contrasts, why each unit is in none ("" if it is in one), and what users should know."""

    reasons: np.ndarray
    contrasts: list[Contrast] = field(default_factory=list)
    covariates: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Sample(NamedTuple):
    """Units that are tested together, one a subject; for a change, a pair of units a subject."""

    session: str | None
    task: str | None
    rows: np.ndarray
    baseline: np.ndarray | None = None
    change: str = ""

    @property
    def first(self) -> np.ndarray:
        return self.rows if self.baseline is None else self.baseline

    def take(self, chosen: np.ndarray) -> "_Sample":
        baseline = None if self.baseline is None else self.baseline[chosen]
        return self._replace(rows=self.rows[chosen], baseline=baseline)

    def levels(self, columns: Columns) -> Columns:
        return {name: block[self.first] for name, block in columns.items()}

    def changes(self, columns: Columns) -> Columns:
        return {name: block[self.rows] - block[self.first] for name, block in columns.items()}


def _in_time_order(label: str) -> tuple[bool, str]:
    padded = re.sub(r"\d+", lambda digits: digits[0].zfill(12), label)
    return not _BASELINE.match(label), padded


def _samples(study: Study, usable: np.ndarray) -> Iterator[_Sample]:
    keys = study.keys.assign(unit=np.arange(len(usable)))[usable]
    if not study.within:
        for labels, cell in keys.groupby(["session", "task"]):
            session, task = (str(label) or None for label in labels)
            yield _Sample(session, task, cell["unit"].to_numpy())
        return
    within = study.within
    for label, cell in keys.groupby("task" if within == "session" else "session"):
        units = cell.pivot(index="participant_id", columns=within, values="unit")
        first, *others = sorted(units.columns, key=_in_time_order)
        for later in others:
            rows, baseline = units[[later, first]].dropna().to_numpy(int).T
            shared = str(label) or None
            session, task = (None, shared) if within == "session" else (shared, None)
            yield _Sample(session, task, rows, baseline, f"{within}[{later}]-{within}[{first}]")


def _varying(block: np.ndarray) -> np.ndarray:
    return block[:, np.ptp(block, axis=0) > 1e-9 * np.abs(block).max(axis=0)]


class _Planner:
    """Adds a study's contrasts to a plan, one sample at a time."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.plan = Plan(study.lacking())
        self.subjects = np.unique(study.keys["participant_id"].to_numpy(str), return_inverse=True)[
            1
        ]

    def leave_out(self, sample: _Sample, reason: str) -> None:
        self.plan.reasons[np.r_[sample.rows, sample.first]] = reason

    def add_groups(self, sample: _Sample) -> None:
        column, control = self.study.group_column, self.study.control
        groups = self.study.groups[sample.first]
        names, sizes = np.unique(groups, return_counts=True)
        for name in names[sizes < MIN_GROUP]:
            reason = f"group {name} has fewer than {MIN_GROUP} usable subjects"
            self.leave_out(sample.take(groups == name), reason)
            self.plan.notes.append(f"The {reason}{_where(sample)}, too few to compare.")
        names = names[sizes >= MIN_GROUP]
        sample = sample.take(np.isin(groups, names))
        groups = self.study.groups[sample.first]
        patients = [name for name in names if name != control and control in names]
        for name in patients:
            others = groups[:, None] == np.array(
                [other for other in patients if other != name], str
            )
            sides = np.array([groups == name, groups == control])
            label = f"{column}[{name}]-{column}[{control}]"
            self.add(sample, label, sides[0].astype(float), {"the other groups": others}, sides)

    def add_score(self, sample: _Sample, name: str) -> None:
        score = self.study.values[name].to_numpy(float)
        predictor = score[sample.first]
        change = score[sample.rows] - predictor
        if np.nan_to_num(change).any():
            predictor = change
            self.plan.notes.append(f"{sample.change} is tested against the change in {name}.")
        known = np.isfinite(predictor)
        if not known.all():
            self.leave_out(sample.take(~known), f"no value for {name}")
            self.plan.notes.append(
                f"{name} is tested{_where(sample)} without the {(~known).sum()} subjects who "
                "have no value for it."
            )
        if len(np.unique(predictor[known])) < 2:
            self.plan.notes.append(f"{name} does not vary{_where(sample)}, so it is not tested.")
            return
        sample, predictor = sample.take(known), predictor[known]
        column = self.study.group_column
        groups = {column: encode(pd.Series(self.study.groups[sample.first]))} if column else {}
        self.add(sample, name, predictor - predictor.mean(), groups, step=predictor.std(ddof=1))

    def add(
        self,
        sample: _Sample,
        label: str,
        predictor: np.ndarray,
        others: Columns,
        sides: np.ndarray | None = None,
        step: float = 1.0,
    ) -> None:
        """Add one contrast. An empty label stands for the mean change within subjects."""
        study, name = self.study, ":".join(filter(None, (sample.change, label)))
        if len(predictor) <= MIN_GROUP:
            self.plan.notes.append(f"{name} is not tested{_where(sample)}: too few subjects.")
            return
        named = list(sample.changes(study.adjustments).items())
        if label:  # what is constant within a subject cancels from their mean change
            named = [*others.items(), *sample.levels(study.adjustments).items(), *named]
        nuisance = np.ones((len(predictor), 1 if label else 0))
        for covariate, block in named:
            nuisance = np.hstack([nuisance, _varying(block.astype(float))])
            if determines(nuisance, predictor):
                raise InputError(
                    f"{study.source}: {covariate!r}, alone or with the covariates before it, is "
                    f"identical to {name}{_where(sample)}, so their effects cannot be told apart. "
                    f"Leave {covariate!r} out of the settings, or add subjects in whom they differ."
                )
        used = list(study.covariates)
        of_sample = sample.changes if sample.change else sample.levels
        for covariate, block in of_sample(study.default_covariates).items():
            wider = np.hstack([nuisance, _varying(block)])
            if determines(np.hstack([nuisance, block]), predictor):
                self.plan.notes.append(
                    f"The {covariate} goes exactly with {name}{_where(sample)}, so it cannot be "
                    f"adjusted for: any effect may be one of the {covariate}."
                )
            elif not determines(nuisance, _varying(block)):
                nuisance = wider
                used.append(covariate)
        sides = np.ones((1, len(predictor)), bool) if sides is None else sides
        design = Design(predictor, nuisance, sides, self.subjects[sample.rows], step)
        if project(design) is None:
            self.plan.notes.append(
                f"{name} is not tested{_where(sample)}: too few subjects for its covariates."
            )
            return
        self.plan.covariates += used
        self.plan.contrasts.append(Contrast(name, *sample[:4], study.sites[sample.first], design))


def _where(sample: _Sample) -> str:
    parts = [
        f"{kind} {label}"
        for kind, label in zip(("session", "task"), sample[:2], strict=True)
        if label
    ]
    return f" in {', '.join(parts)}" if parts else ""


def plan_contrasts(study: Study) -> Plan:
    """Lay out the tests. A named covariate that is identical to an effect raises InputError."""
    planner = _Planner(study)
    plan = planner.plan
    usable = plan.reasons == ""
    asked = study.group_column or study.scores or study.within
    plan.reasons[usable] = "no comparison was asked for"
    if study.within:
        plan.reasons[usable] = f"no second {study.within} to pair with the first"
    for sample in _samples(study, usable) if asked else ():
        planner.leave_out(sample, "too few subjects to compare with")
        if sample.change:
            planner.add(sample, "", np.ones(len(sample.rows)), {})
        for name in study.scores:
            planner.add_score(sample, name)
        if study.group_column:
            planner.add_groups(sample)
    for contrast in plan.contrasts:
        plan.reasons[contrast.rows] = ""
        if contrast.baseline is not None:
            plan.reasons[contrast.baseline] = ""
    if asked and not plan.contrasts:
        plan.notes.append("Too few subjects are left for any test.")
    plan.covariates = list(dict.fromkeys(plan.covariates))
    plan.notes = list(dict.fromkeys(plan.notes + study.cautions(plan.reasons == "")))
    return plan
