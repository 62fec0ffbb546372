"""The result of an analysis in plain sentences, for the group page and for the terminal."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.bootstrap import ALPHA
from hmmfmri.report.trust import trust
from hmmfmri.report.wording import (
    METRIC_UNITS,
    condition,
    counted,
    describe_contrast,
    during,
    estimate,
    measured,
    p_value,
    place,
    state,
)
from hmmfmri.results.fit import FitResults
from hmmfmri.results.folder import Results
from hmmfmri.results.tables import records

LEADING_FINDINGS = 3


def _names(result: FitResults, named: bool) -> Sequence[str]:
    """The terminal does without the states' names, which take the model and the atlas to make."""
    return result.names if named else result.labels


def _subjects(table: pd.DataFrame) -> pd.Series:
    return table.groupby("group", observed=True)["participant_id"].nunique()


def who(results: Results) -> Iterator[str]:
    """Who was analysed, and who was left out."""
    runs, included, left_out = results.runs, results.included, results.left_out
    grouped = bool(results.settings.group_column)
    groups = ", ".join(f"{name}: {count:,}" for name, count in _subjects(included).items())
    subjects = results.n_subjects
    kept = included["n_frames_kept"].sum() / included["n_frames"].sum()
    censoring = "no frame was" if kept == 1 else f"{1 - kept:.1%} of the frames were"
    yield (
        f"Analysed: {counted(len(included), 'run')} of {counted(subjects, 'subject')}"
        f"{f' ({groups})' * grouped}; {censoring} censored."
    )
    found = included.reindex(columns=["n_frames_blank", "n_frames_wild"]).sum().astype(int)
    kinds = zip(found, ("blank frame", "wild frame"), strict=True)
    if counts_found := [counted(count, kind) for count, kind in kinds if count]:
        yield f"Among them: {' and '.join(counts_found)}, found in the series themselves."
    if left_out.empty:
        yield "No run was left out."
    else:
        counts = (runs["included"] == 0).groupby(runs["group"], observed=True).agg(["sum", "size"])
        groups = ", ".join(f"{name}: {out} of {size}" for name, out, size in counts.itertuples())
        lost = runs["participant_id"].nunique() - subjects
        yield (
            f"Left out: {len(left_out):,} of {len(runs):,} runs{f' ({groups})' * grouped}"
            f"{', which leaves no run for ' + counted(lost, 'subject') if lost else ''}."
        )
    if untested := results.untested["participant_id"].nunique():
        yield f"Decoded, but missing from some or all tests: {counted(untested, 'subject')}."


def _amount(row: Any, change: bool) -> tuple[str, str]:
    """An effect in words, and its interval in the same unit and direction."""
    values = np.array([row.effect, row.ci_low, row.ci_high])
    if row.scale == "ratio":
        values, unit = 100 * (values - 1), "%"
    else:
        unit = " a minute" if METRIC_UNITS[row.metric] == "1/min" else ""
    words = ("shorter", "longer") if unit == "%" and not change else ("lower", "higher")
    rises = bool(values[0] > 0)
    size, low, high = estimate(*(values if rises else -values[[0, 2, 1]]))
    return f"{size}{unit} {words[rises]}", f"{low} to {high}{unit}"


def _finding(row: Any, result: FitResults, names: Sequence[str], results: Results) -> str:
    measure = measured(row, names)
    contrast = describe_contrast(row.contrast, results)
    amount, interval = _amount(row, bool(contrast.change))
    if contrast.change:
        measure = f"change in the {measure} {contrast.change}"
    several = len(results.included[["session", "task"]].drop_duplicates()) > 1
    where = ", ".join(filter(None, [result.title, several * condition(row.session, row.task)]))
    tests = result.ranked
    same = tests[["contrast", "session", "task"]].eq([row.contrast, row.session, row.task])
    most = tests.loc[same.all(axis=1), "n"].max()
    fewer = f" It is defined for only {row.n} of the {most} subjects." * int(row.n < most)
    return (
        f"{where}: the {measure} is {amount} {contrast.clause} (95% CI {interval}, "
        f"corrected p = {p_value(row.p_study)}; "
        f"{'dynamic' if row.dynamic else 'not shown to be dynamic'}).{fewer}"
    )


def _placement(results: Results) -> str:
    if not results.is_placed:
        return "A saved model was applied. The notes say why no subject is placed or scored."
    sentence = "A saved model was applied, and each subject was placed among its training data."
    if not (scores := results.scores.values()):
        return sentence
    return (
        f"{sentence} Its classifier scores {sum(score > 0 for score in scores)} of {len(scores)} "
        "as more like the patients than the controls. This is for research, not diagnosis."
    )


def findings(results: Results, named: bool) -> list[str]:
    """Which effects survive the study-wide correction: the verdict, then each, strongest first."""
    tests = [
        (result.ranked.dropna(subset=["p_study", "effect"]), result) for result in results.models
    ]
    total = sum(len(table) for table, _ in tests)
    if not total:
        if results.design["contrasts"]:
            return ["Nothing could be tested: the notes in the report say why."]
        if results.is_applied:
            return [_placement(results)]
        return ["No comparison was asked for (see --group-column, --test and --within)."]
    rows = [(row, result) for table, result in tests for row in records(table)]
    rows.sort(key=lambda pair: (pair[0].p_study, -abs(pair[0].t)))
    found = [(row, result) for row, result in rows if row.p_study < ALPHA]
    family = f"all {counted(total, 'test')}" + " of the named outcomes" * bool(
        results.settings.outcomes
    )
    if not found:
        return [
            f"No effect survives the correction for {family} (smallest "
            f"corrected p = {p_value(rows[0][0].p_study)}). That does not show that there is none."
        ]
    dynamic, one = sum(row.dynamic for row, _ in found), len(found) == 1
    if dynamic:
        subject = "It" if one else "All" if dynamic == len(found) else f"{dynamic} of them"
        kind = f"{subject} {'is' if dynamic == 1 else 'are'} dynamic: larger than"
    else:
        kind = f"{'It is not' if one else 'None is'} shown to be dynamic, that is, larger than"
    verdict = (
        f"{counted(len(found), 'effect')} survive{'s' * one} the correction for {family}. "
        f"{kind} a lasting difference in connectivity or smoothness would give."
        + " The strongest:"
        * (len(found) > LEADING_FINDINGS)
    )
    return [verdict, *(_finding(row, fit, _names(fit, named), results) for row, fit in found)]


def _follows_task(result: FitResults, names: Sequence[str]) -> str:
    row = records(result.condition_tests)[0]
    p = f"corrected p = {p_value(row.p_study)}"
    if row.p_study >= ALPHA:
        return f"The states are not shown to follow the task ({p})."
    return (
        f"The states follow the task: {state(row.state, names)} takes {row.occupancy:.0%} of the "
        f"time {during(row.condition)}, against {row.expected:.0%} overall ({p})."
    )


def _in_synchrony(result: FitResults) -> str:
    row = records(result.synchrony_tests)[0]
    where = f" in task {row.task}" * (len(result.synchrony_tests) > 1)
    if row.p_study >= ALPHA:
        return f"No synchrony between subjects is shown (corrected p = {p_value(row.p_study)})."
    return (
        f"The subjects are in synchrony{where}: they tend to be in the same state at the same time "
        f"(r = {row.synchrony:.2f}, where chance is 0; corrected p = {p_value(row.p_study)})."
    )


def timing(result: FitResults, names: Sequence[str]) -> Iterator[str]:
    """Whether one model's states follow a task, and other subjects' states."""
    if len(result.condition_tests):
        yield _follows_task(result, names)
    if len(result.synchrony_tests):
        yield _in_synchrony(result)


def _leader(results: Results, name: str, size: str) -> tuple[FitResults, Any] | None:
    """The model whose table of this name has the strongest row, and that row."""
    firsts = [
        (each, row) for each in results.models for row in records(getattr(each, name).head(1))
    ]
    return min(
        firsts, key=lambda pair: (pair[1].p_study, -abs(getattr(pair[1], size))), default=None
    )


def further(results: Results, named: bool) -> Iterator[str]:
    """The states' own differences, and their timing; each in the model that shows it best."""
    if leader := _leader(results, "pattern_tests", "t"):
        result, row = leader
        total = sum((each.pattern_tests["p_study"] < ALPHA).sum() for each in results.models)
        clause = describe_contrast(row.contrast, results).clause
        yield (
            f"The states themselves differ, in {counted(total, 'test')} of their activity and "
            f"connectivity. The strongest: in {state(row.state, _names(result, named))} of "
            f"{result.title}, the {row.measure} of {place(row)} is "
            f"{'higher' if row.effect > 0 else 'lower'} {clause} (corrected p = "
            f"{p_value(row.p_study)})."
            if total
            else "No difference is shown in the states' own activity and connectivity."
        )
    if leader := _leader(results, "condition_tests", "z"):
        yield f"{leader[0].title}. {_follows_task(leader[0], _names(leader[0], named))}"
    # At rest nobody expects synchrony, so its absence is left to the models' sections.
    if (leader := _leader(results, "synchrony_tests", "z")) and leader[1].p_study < ALPHA:
        yield f"{leader[0].title}. {_in_synchrony(leader[0])}"


def cautions(results: Results) -> Iterator[str]:
    """What weighs on every model."""
    unknown = results.included["mean_fd"].isna()
    if unknown.any() and not results.settings.fd_column:
        whom = "" if unknown.all() else f" for {unknown.sum():,} of {len(unknown):,} runs"
        yield f"Head motion is unknown{whom}, so it could be behind a state or an effect."


def summary(results: Results) -> list[str]:
    """The sentences that the group page opens with, for the terminal."""
    leading = findings(results, named=False)[: 1 + LEADING_FINDINGS]
    models = (f"{title}. {text} {warning}".strip() for title, text, warning in trust(results))
    return [*who(results), *leading, *further(results, False), *cautions(results), *models]
