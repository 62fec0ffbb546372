"""The result of an analysis in plain sentences, for the group page and for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.report.results import ALPHA, FitResults, Results, condition, records
from hmmfmri.report.wording import (
    METRIC_NAMES,
    METRIC_UNITS,
    counted,
    describe_contrast,
    estimate,
    known,
    listed,
    number,
    p_value,
)
from hmmfmri.store.layout import Fit

LEADING_FINDINGS = 3
_FAULTS = {
    "accuracy": "held-out accuracy is near chance",
    "convergence": "the fit did not converge",
    "empty_states": "some states are nearly empty",
    "frames_per_parameter": "there are few data for a model of this size",
    "global_signal": "states follow the global signal",
    "motion": "states follow head motion",
    "no_states_baseline": "a model without states fits as well",
    "reliability": "one subject's metrics are unreliable",
    "seed_agreement": "states change with the seed",
    "site": "states differ between sites",
    "split_half_agreement": "states may not replicate in another sample",
    "stasis": "states tell subjects or runs apart, more than moments",
    "surrogates": "data without states would look the same",
}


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
        unit = {"1/min": " a minute", "nats": " nats"}.get(METRIC_UNITS[row.metric], "")
    words = ("shorter", "longer") if unit == "%" and not change else ("lower", "higher")
    rises = bool(values[0] > 0)
    size, low, high = estimate(*(values if rises else -values[[0, 2, 1]]))
    return f"{size}{unit} {words[rises]}", f"{low} to {high}{unit}"


def _finding(row: Any, result: FitResults, names: Sequence[str], results: Results) -> str:
    def state(value: float) -> str:
        name = names[int(value) - 1] if names else ""
        return f"state {value:.0f}" + f" ({name})" * (name not in ("", f"State {value:.0f}"))

    measure = METRIC_NAMES[row.metric].lower()
    if known(row.to_state):
        goal = "staying in" if row.state == row.to_state else f"going from {state(row.state)} to"
        measure = f"probability of {goal} {state(row.to_state)}"
    elif known(row.state):
        measure += f" of {state(row.state)}"
    contrast = describe_contrast(row.contrast, results)
    amount, interval = _amount(row, bool(contrast.change))
    if contrast.change:
        measure = f"change in the {measure} {contrast.change}"
    several = len(results.included[["session", "task"]].drop_duplicates()) > 1
    where = ", ".join(filter(None, [result.title, several * condition(row.session, row.task)]))
    return (
        f"{where}: the {measure} is {amount} {contrast.clause} (95% CI {interval}, "
        f"corrected p = {p_value(row.p_study)}; "
        f"{'dynamic' if row.dynamic else 'not shown to be dynamic'})."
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


def findings(results: Results, names: Mapping[Fit, Sequence[str]]) -> list[str]:
    """Which effects survive the study-wide correction: the verdict, then each, strongest first."""
    total = sum(len(result.tests) for result in results.fits)
    if not total:
        if results.design["contrasts"]:
            return ["Nothing could be tested: the notes in the report say why."]
        if results.is_applied:
            return [_placement(results)]
        return ["No comparison was asked for (see --group-column, --test and --within)."]
    rows = [(row, result) for result in results.fits for row in records(result.tests)]
    rows.sort(key=lambda pair: (pair[0].p_study, -abs(pair[0].t)))
    found = [(row, result) for row, result in rows if row.p_study < ALPHA]
    if not found:
        return [
            f"No effect survives the correction for all {counted(total, 'test')} (smallest "
            f"corrected p = {p_value(rows[0][0].p_study)}). That does not show that there is none."
        ]
    dynamic, one = sum(row.dynamic for row, _ in found), len(found) == 1
    if dynamic:
        subject = "It" if one else "All" if dynamic == len(found) else f"{dynamic} of them"
        kind = f"{subject} {'is' if dynamic == 1 else 'are'} dynamic: larger than"
    else:
        kind = f"{'It is not' if one else 'None is'} shown to be dynamic, that is, larger than"
    verdict = (
        f"{counted(len(found), 'effect')} survive{'s' * one} the correction for all "
        f"{counted(total, 'test')}. {kind} static connectivity and autocorrelation would give."
        + " The strongest:"
        * (len(found) > LEADING_FINDINGS)
    )
    return [verdict, *(_finding(row, fit, names[fit.fit], results) for row, fit in found)]


def recommendation(result: FitResults, results: Results) -> str:
    """What to make of the number of states of a featured fit, one of several."""
    if result.fit not in results.recommended:
        return (
            "No number of states is recommended, as the checks warn against each one tried; "
            "this is the most repeatable."
        )
    if not results.recommended[result.fit]:
        return "This is the recommended number of states."
    fewest = result.fit.k == results.selection[result.fit.model]["k"].min()
    return (
        "This is the recommended number of states, but it lies at the edge of the range; "
        f"try {'fewer' if fewest else 'more'} with --states."
    )


def _trust(result: FitResults, results: Results) -> Iterator[str]:
    diagnostics = result.diagnostics
    if diagnostics.get("verdict"):
        yield f"Verdict: {diagnostics['verdict']}. {diagnostics['advice']}"
    if result in results.featured and result.fit.model in results.selection:
        yield recommendation(result, results)
    if validation := result.json("validation.json"):
        yield (
            f"Balanced accuracy on held-out {validation['split']}s is "
            f"{number(validation['balanced_accuracy'], 2)} (chance: {validation['chance']:.2f})."
        )
    agreements = [
        f"{diagnostics[key]:.0%} between {between}"
        for key, between in (("seed_agreement", "seeds"), ("split_half_agreement", "split halves"))
        if known(diagnostics.get(key))
    ]
    if agreements:
        yield f"The states' agreement is {listed(agreements)}."
    judged = [check for check in diagnostics["checks"] if check["passed"] is not None]
    failed = [_FAULTS.get(c["name"], c["name"]) for c in judged if not c["passed"]]
    if failed:
        yield f"{len(failed)} of {len(judged)} checks gave a warning: {'; '.join(failed)}."
    elif judged:
        yield f"No warning from {counted(len(judged), 'check')}."
    if results.settings.predict and (prediction := result.json("prediction.json")):
        auc, (low, high) = prediction["auc"], prediction["auc_interval"]["dynamic"]
        yield (
            f"The states tell patients from controls with an AUC of {number(auc['dynamic'], 2)} "
            f"(95% CI {number(low, 2)} to {number(high, 2)}), against {number(auc['static'], 2)} "
            "for static connectivity; this is for research, not diagnosis."
        )


def trust(results: Results) -> list[tuple[str, str]]:
    """The title of each fit that matters, and how far its states can be trusted."""
    return [
        (result.title, " ".join(_trust(result, results)))
        for result in results.fits
        if result in results.featured or len(result.found)
    ]


def summary(results: Results) -> list[str]:
    """The sentences that the group page opens with, for the terminal."""
    names = {result.fit: result.labels for result in results.fits}
    leading = findings(results, names)[: 1 + LEADING_FINDINGS]
    return [*who(results), *leading, *(f"{title}. {text}" for title, text in trust(results))]
