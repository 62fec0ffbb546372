"""From a study's question to the contrasts that answer it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.regression import MIN_GROUP, Design, determines, project
from hmmfmri.analysis.comparison.samples import Columns, Sample, samples
from hmmfmri.analysis.comparison.study import Study, encode
from hmmfmri.errors import InputError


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
class Comparison:
    """The contrasts, why each unit is in none ("" if it is in one), and what users should know."""

    reasons: np.ndarray
    contrasts: list[Contrast] = field(default_factory=list)
    covariates: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _varying(block: np.ndarray) -> np.ndarray:
    return block[:, np.ptp(block, axis=0) > 1e-9 * np.abs(block).max(axis=0)]


class _Designer:
    """Adds a study's contrasts to a comparison, one sample at a time."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.comparison = Comparison(study.lacking())
        self.confounded: dict[str, str] = {}
        self.subjects = pd.factorize(study.keys["participant_id"], sort=True)[0]

    def leave_out(self, sample: Sample, reason: str) -> None:
        self.comparison.reasons[np.r_[sample.rows, sample.first]] = reason

    def add_groups(self, sample: Sample) -> None:
        column, control = self.study.group_column, self.study.control
        groups = self.study.groups[sample.first]
        names, sizes = np.unique(groups, return_counts=True)
        for name in names[sizes < MIN_GROUP]:
            reason = f"group {name} has fewer than {MIN_GROUP} usable subjects"
            self.leave_out(sample.take(groups == name), reason)
            self.comparison.notes.append(f"The {reason}{sample.where}, too few to compare.")
        names = names[sizes >= MIN_GROUP]
        sample = sample.take(np.isin(groups, names))
        groups = self.study.groups[sample.first]
        patients = [name for name in names if name != control and control in names]
        for name in patients:
            others = groups[:, None] == np.setdiff1d(patients, [name])
            sides = np.array([groups == name, groups == control])
            label = f"{column}[{name}]-{column}[{control}]"
            self.add(sample, label, sides[0].astype(float), {"the other groups": others}, sides)

    def add_score(self, sample: Sample, name: str) -> None:
        score = self.study.values[name].to_numpy(float)
        predictor = score[sample.first]
        change = score[sample.rows] - predictor
        if np.nan_to_num(change).any():
            predictor = change
            self.comparison.notes.append(f"{sample.change} is tested against the change in {name}.")
        known = np.isfinite(predictor)
        if not known.all():
            self.leave_out(sample.take(~known), f"no value for {name}")
            self.comparison.notes.append(
                f"{name} is tested{sample.where} without the {(~known).sum()} subjects who "
                "have no value for it."
            )
        if len(np.unique(predictor[known])) < 2:
            self.comparison.notes.append(
                f"{name} does not vary{sample.where}, so it is not tested."
            )
            return
        sample, predictor = sample.take(known), predictor[known]
        column = self.study.group_column
        groups = {column: encode(pd.Series(self.study.groups[sample.first]))} if column else {}
        self.add(sample, name, predictor - predictor.mean(), groups, step=predictor.std(ddof=1))

    def add(
        self,
        sample: Sample,
        label: str,
        predictor: np.ndarray,
        others: Columns,
        sides: np.ndarray | None = None,
        step: float = 1.0,
    ) -> None:
        """Add one contrast. An empty label stands for the mean change within subjects."""
        study, name = self.study, ":".join(filter(None, (sample.change, label)))
        if len(predictor) <= MIN_GROUP:
            self.comparison.notes.append(f"{name} is not tested{sample.where}: too few subjects.")
            return
        named = list(sample.changes(study.adjustments).items())
        if label:  # what is constant within a subject cancels from their mean change
            named = [*others.items(), *sample.levels(study.adjustments).items(), *named]
        nuisance = np.ones((len(predictor), 1 if label else 0))
        for covariate, block in named:
            nuisance = np.hstack([nuisance, _varying(block.astype(float))])
            if determines(nuisance, predictor):
                fault = (
                    f"{covariate!r}, alone or with the covariates before it, is identical to "
                    f"{name}{sample.where}, so their effects cannot be told apart."
                )
                self.confounded[name] = fault
                self.comparison.notes.append(fault)
                return
        used = list(study.covariates)
        of_sample = sample.changes if sample.change else sample.levels
        for covariate, block in of_sample(study.default_covariates).items():
            wider = np.hstack([nuisance, _varying(block)])
            if determines(np.hstack([nuisance, block]), predictor):
                self.comparison.notes.append(
                    f"The {covariate} goes exactly with {name}{sample.where}, so it cannot be "
                    f"adjusted for: any effect may be one of the {covariate}."
                )
            elif not determines(nuisance, _varying(block)):
                nuisance = wider
                used.append(covariate)
        sides = np.ones((1, len(predictor)), bool) if sides is None else sides
        design = Design(predictor, nuisance, sides, self.subjects[sample.rows], step)
        if project(design) is None:
            self.comparison.notes.append(
                f"{name} is not tested{sample.where}: too few subjects for its covariates."
            )
            return
        self.comparison.covariates += used
        self.comparison.contrasts.append(
            Contrast(name, *sample[:4], study.sites[sample.first], design)
        )


def design_comparison(study: Study) -> Comparison:
    """Lay out the tests. A named covariate that is identical to an effect raises InputError."""
    designer = _Designer(study)
    comparison = designer.comparison
    usable = comparison.reasons == ""
    asked = study.group_column or study.scores or study.within
    comparison.reasons[usable] = "no comparison was asked for"
    if study.within:
        comparison.reasons[usable] = f"no second {study.within} to pair with the first"
    for sample in samples(study, usable) if asked else ():
        designer.leave_out(sample, "too few subjects to compare with")
        if len(sample.rows) <= MIN_GROUP:
            continue
        if sample.change:
            designer.add(sample, "", np.ones(len(sample.rows)), {})
        for name in study.scores:
            designer.add_score(sample, name)
        if study.group_column:
            designer.add_groups(sample)
    # One small session can be confounded by chance, which must not stop the tests of the others.
    if lost := designer.confounded.keys() - {contrast.name for contrast in comparison.contrasts}:
        raise InputError(
            f"{study.source}: {designer.confounded[min(lost)]} Leave that column out of the "
            "settings, or add subjects in whom the two differ."
        )
    for contrast in comparison.contrasts:
        comparison.reasons[contrast.rows] = ""
        if contrast.baseline is not None:
            comparison.reasons[contrast.baseline] = ""
    if asked and not comparison.contrasts:
        comparison.notes.append("Too few subjects are left for any test.")
    comparison.covariates = list(dict.fromkeys(comparison.covariates))
    comparison.notes = list(
        dict.fromkeys(comparison.notes + study.cautions(comparison.reasons == ""))
    )
    return comparison
