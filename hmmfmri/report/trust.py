"""How far each model's states can be trusted, in plain sentences."""

from collections.abc import Iterator
from typing import NamedTuple

from hmmfmri.analysis.diagnostics.checks import (
    MIN_SEED_AGREEMENT,
    MIN_SPLIT_HALF_AGREEMENT,
    percent,
)
from hmmfmri.report.wording import counted, known, listed, number
from hmmfmri.results.fit import FitResults
from hmmfmri.results.folder import Results

_FAULTS = {
    "accuracy": "held-out accuracy is near chance",
    "convergence": "the fit did not converge",
    "empty_states": "some states are nearly empty",
    "frames_per_parameter": "there are few data for a model of this size",
    "global_signal": "states follow the signal of the whole brain",
    "motion": "states follow head motion",
    "no_states_baseline": "a model without states fits as well",
    "reliability": "one subject's metrics are unreliable",
    "seed_agreement": "states change when the fit is repeated",
    "site": "states differ between sites",
    "split_half_agreement": "states may not replicate in another sample",
    "stasis": "states tell subjects or runs apart, more than moments",
    "surrogates": "data without states would look the same",
}
_AGREEMENTS = {
    "seed_agreement": (MIN_SEED_AGREEMENT, "when the fit is repeated"),
    "split_half_agreement": (MIN_SPLIT_HALF_AGREEMENT, "between two halves of the data"),
}


class Trust(NamedTuple):
    """One fit's sentences, and the one that warns, if any check does."""

    title: str
    sentences: str
    warning: str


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


def _sentences(result: FitResults, results: Results) -> Iterator[str]:
    diagnostics = result.agreements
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
        f"{percent(diagnostics[key], limit)} {when}"
        for key, (limit, when) in _AGREEMENTS.items()
        if known(diagnostics.get(key))
    ]
    if agreements:
        yield f"The states agree by {listed(agreements)}."
    if results.settings.predict and (prediction := result.json("prediction.json")):
        auc, (low, high) = prediction["auc"], prediction["auc_interval"]["dynamic"]
        yield (
            f"The states tell patients from controls with an AUC of {number(auc['dynamic'], 2)} "
            f"(95% CI {number(low, 2)} to {number(high, 2)}; 0.5 is chance), against "
            f"{number(auc['static'], 2)} for static connectivity; this is for research, not "
            "diagnosis."
        )


def _trust(result: FitResults, results: Results) -> Trust:
    sentences = list(_sentences(result, results))
    judged = [check for check in result.diagnostics["checks"] if check["passed"] is not None]
    failed = [_FAULTS.get(c["name"], c["name"]) for c in judged if not c["passed"]]
    if judged and not failed:
        sentences.append(f"No warning from {counted(len(judged), 'check')}.")
    warning = f"{len(failed)} of {len(judged)} checks gave a warning: {'; '.join(failed)}."
    return Trust(result.title, " ".join(sentences), warning if failed else "")


def trust(results: Results) -> list[Trust]:
    """For each fit that matters."""
    shown = (result for result in results.models if result in results.featured or len(result.found))
    return [_trust(result, results) for result in shown]
