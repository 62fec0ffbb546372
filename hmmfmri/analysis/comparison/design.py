"""From a study's question to the contrasts that answer it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.regression import MIN_GROUP, Design, determines, project
from hmmfmri.analysis.comparison.samples import Columns, Sample, samples
from hmmfmri.analysis.comparison.study import MEAN_FD, Study, encode
from hmmfmri.analysis.comparison.terms import OMNIBUS, Term, name_of
from hmmfmri.errors import InputError

MAX_LEVELS = 20  # of a tested category, which has a contrast for each pair of them


class Contrast(NamedTuple):
    """One effect in one session and task. `rows` are units; a change subtracts `baseline`."""

    name: str
    session: str | None
    task: str | None
    rows: np.ndarray
    baseline: np.ndarray | None
    sites: np.ndarray
    design: Design
    terms: tuple[Term, ...]
    omnibus: tuple[Term, ...]  # of the test that it is one pair of, among three or more levels

    def take(self, chosen: np.ndarray) -> "Contrast":
        """The same effect in some of its subjects, as a test of its own."""
        return self._replace(
            rows=self.rows[chosen],
            baseline=None if self.baseline is None else self.baseline[chosen],
            sites=self.sites[chosen],
            design=self.design.take(chosen),
            omnibus=(),
        )

    def response(self, values: np.ndarray) -> np.ndarray:
        """What is tested, one row a subject, from an array with one row a unit."""
        own = values[self.rows]
        return own if self.baseline is None else own - values[self.baseline]


@dataclass
class Comparison:
    """The contrasts, why each unit is in none ("" if it is in one), and what users should know."""

    reasons: np.ndarray
    contrasts: list[Contrast] = field(default_factory=list)
    covariates: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class _Effect(NamedTuple):
    """What is tested in a sample, and the columns that belong to the same question."""

    terms: tuple[Term, ...]  # none for the mean change within subjects
    predictor: np.ndarray
    others: Columns
    sides: np.ndarray
    step: float = 1.0
    omnibus: tuple[Term, ...] = ()
    centre: float = 0.0


def varying(block: np.ndarray) -> np.ndarray:
    """The columns that are not constant."""
    return block[:, np.ptp(block, axis=0) > 1e-9 * np.abs(block).max(axis=0)]


def _everyone(sample: Sample) -> np.ndarray:
    return np.ones((1, len(sample.rows)), bool)


class _Designer:
    """Adds a study's contrasts to a comparison, one sample at a time."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.comparison = Comparison(study.lacking())
        self.note = self.comparison.notes.append
        self.confounded: dict[str, str] = {}

    def leave_out(self, sample: Sample, reason: str) -> None:
        self.comparison.reasons[np.r_[sample.rows, sample.first]] = reason

    def _with_values(self, sample: Sample, name: str, known: np.ndarray) -> Sample:
        if not known.all():
            self.leave_out(sample.take(~known), f"no value for {name}")
            self.note(
                f"{name} is tested{sample.where} without the {(~known).sum()} subjects who "
                "have no value for it."
            )
        return sample.take(known)

    def _levels(self, sample: Sample, column: str) -> tuple[Sample, list[str]]:
        """The subjects of the levels that are large enough, and those, with the reference first."""
        study, is_group = self.study, column == self.study.group_column
        sample = self._with_values(sample, column, study.text(column)[sample.first] != "")
        labels = study.text(column)[sample.first]
        names, sizes = np.unique(labels, return_counts=True)
        for name in names[sizes < MIN_GROUP]:
            kind = "group" if is_group else column
            reason = f"{kind} {name} has fewer than {MIN_GROUP} usable subjects"
            self.leave_out(sample.take(labels == name), reason)
            self.note(f"The {reason}{sample.where}, too few to compare.")
        levels = names[sizes >= MIN_GROUP].tolist()
        if len(levels) > MAX_LEVELS:
            raise InputError(
                f"{study.source}: column {column!r} has {len(levels)} categories, and at most "
                f"{MAX_LEVELS} can be compared. Merge some, or test it as a number."
            )
        levels.sort(key=lambda level: not is_group or level != study.control)
        return sample.take(np.isin(labels, levels)), levels

    def _groups(self, sample: Sample, *tested: str) -> Columns:
        """Whatever else is tested is adjusted for the group."""
        column = self.study.group_column
        if not column or column in tested:
            return {}
        return {column: encode(pd.Series(self.study.groups[sample.first]))}

    def add_category(self, sample: Sample, column: str) -> None:
        sample, levels = self._levels(sample, column)
        labels = self.study.text(column)[sample.first]
        omnibus = (Term(column, OMNIBUS),) if len(levels) > 2 else ()
        for reference, level in combinations(levels, 2):
            rest = labels[:, None] == np.setdiff1d(levels, [level, reference])
            others = {"the other groups": rest} | self._groups(sample, column)
            sides = np.array([labels == level, labels == reference])
            terms = (Term(column, level, reference),)
            self.add(sample, _Effect(terms, sides[0].astype(float), others, sides, 1, omnibus))

    def add_score(self, sample: Sample, name: str) -> None:
        score = self.study.values[name].to_numpy(float)
        predictor = score[sample.first]
        change = score[sample.rows] - predictor
        if np.nan_to_num(change).any():
            predictor = change
            self.note(f"{name_of(sample.change)} is tested against the change in {name}.")
        known = np.isfinite(predictor)
        sample, predictor = self._with_values(sample, name, known), predictor[known]
        if len(np.unique(predictor)) < 2:
            self.note(f"{name} does not vary{sample.where}, so it is not tested.")
            return
        centred, step = predictor - predictor.mean(), predictor.std(ddof=1)
        others = self._groups(sample)
        effect = _Effect((Term(name),), centred, others, _everyone(sample), step)
        self.add(sample, effect._replace(centre=predictor.mean()))

    def _main_effects(self, sample: Sample, column: str, levels: list[str]) -> list[_Effect]:
        """A number's one column, or an indicator for each level but the reference."""
        if not self.study.is_category(column):
            values = self.study.values[column].to_numpy(float)[sample.first]
            centred, step = values - values.mean(), values.std(ddof=1)
            return [_Effect((Term(column),), centred, {}, _everyone(sample), step)]
        labels = self.study.text(column)[sample.first]
        return [
            _Effect((Term(column, level, levels[0]),), 1.0 * sides[0], {}, sides)
            for level in levels[1:]
            if len(sides := np.array([labels == level, labels == levels[0]]))
        ]

    def add_interaction(self, sample: Sample, columns: Sequence[str]) -> None:
        levels: dict[str, list[str]] = {column: [] for column in columns}
        for column in columns:
            if self.study.is_category(column):
                sample, levels[column] = self._levels(sample, column)
            else:
                known = self.study.values[column].notna().to_numpy()[sample.first]
                sample = self._with_values(sample, column, known)
        is_enough = len(sample.rows) > MIN_GROUP
        mains = [self._main_effects(sample, *each) if is_enough else [] for each in levels.items()]
        pairs = list(product(*mains))
        if not pairs or not all(np.ptp(main.predictor) for main in (*mains[0], *mains[1])):
            self.note(
                f"{':'.join(columns)} is not tested{sample.where}: one of them does not vary."
            )
            return
        products = [first.predictor * second.predictor for first, second in pairs]
        for place, (first, second) in enumerate(pairs):
            lower = [main.predictor for main in (*mains[0], *mains[1])]
            lower += products[:place] + products[place + 1 :]
            others = {"their main effects": np.column_stack(lower)} | self._groups(sample, *columns)
            cells = np.array([a & b for a, b in product(first.sides, second.sides)])
            step, terms = first.step * second.step, first.terms + second.terms
            self.add(sample, _Effect(terms, products[place], others, cells, step))

    def add(self, sample: Sample, effect: _Effect) -> None:
        study, predictor, terms = self.study, effect.predictor, sample.change + effect.terms
        name, tested = name_of(terms), {term.column for term in effect.terms}
        if len(predictor) <= MIN_GROUP or effect.sides.sum(axis=1).min() < MIN_GROUP:
            self.note(f"{name} is not tested{sample.where}: too few subjects.")
            return
        # A column that is tested is still a covariate of the other contrasts.
        adjustments = {key: block for key, block in study.adjustments.items() if key not in tested}
        named = list(sample.changes(adjustments).items())
        if effect.terms:  # what is constant within a subject cancels from their mean change
            named = [*effect.others.items(), *sample.levels(adjustments).items(), *named]
        nuisance = np.ones((len(predictor), 1 if effect.terms else 0))
        for covariate, block in named:
            nuisance = np.hstack([nuisance, varying(block.astype(float))])
            if determines(nuisance, predictor):
                fault = (
                    f"{covariate!r}, alone or with the covariates before it, is identical to "
                    f"{name}{sample.where}, so their effects cannot be told apart."
                )
                self.confounded[name] = fault
                self.note(fault)
                return
        used = list(study.covariates)
        of_sample = sample.changes if sample.change else sample.levels
        for covariate, block in of_sample(study.default_covariates).items():
            if covariate == MEAN_FD and study.fd_column in tested:
                continue
            if determines(np.hstack([nuisance, block]), predictor):
                self.note(
                    f"The {covariate} goes exactly with {name}{sample.where}, so it cannot be "
                    f"adjusted for: any effect may be one of the {covariate}."
                )
            elif not determines(nuisance, varying(block)):
                nuisance = np.hstack([nuisance, varying(block)])
                used.append(covariate)
        families = study.families[sample.rows]
        design = Design(predictor, nuisance, effect.sides, families, effect.step, effect.centre)
        if project(design) is None:
            who = "families" if study.family_column else "subjects"
            self.note(f"{name} is not tested{sample.where}: too few {who} for its covariates.")
            return
        self.comparison.covariates += used
        omnibus = effect.omnibus and sample.change + effect.omnibus
        self.comparison.contrasts.append(
            Contrast(name, *sample[:4], study.sites[sample.first], design, terms, omnibus)
        )

    def add_all(self, sample: Sample) -> None:
        study = self.study
        if sample.change:
            self.add(sample, _Effect((), np.ones(len(sample.rows)), {}, _everyone(sample)))
        for name in dict.fromkeys(filter(None, [*study.scores, study.group_column])):
            (self.add_category if study.is_category(name) else self.add_score)(sample, name)
        for columns in study.interactions:
            self.add_interaction(sample, columns)


def design_comparison(study: Study) -> Comparison:
    """Lay out the tests. A named covariate that is identical to an effect raises InputError."""
    designer = _Designer(study)
    comparison = designer.comparison
    usable = comparison.reasons == ""
    asked = study.group_column or study.scores or study.within or study.interactions
    comparison.reasons[usable] = "no comparison was asked for"
    if study.within:
        comparison.reasons[usable] = f"no second {study.within} to pair with the first"
    for sample in samples(study, usable) if asked else ():
        designer.leave_out(sample, "too few subjects to compare with")
        if len(sample.rows) > MIN_GROUP:
            designer.add_all(sample)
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
