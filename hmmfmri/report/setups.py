"""What each model saw and why, in words: for its section, and for the methods paragraph."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hmmfmri.models.forms import FALLBACK, SETUPS, Channels
from hmmfmri.report.wording import counted, listed
from hmmfmri.results.fit import FitResults

_COMPONENTS = {
    Channels.SLOW: "slow component",
    Channels.INDEPENDENT: "independent component",
    **dict.fromkeys([Channels.LEADING, Channels.STRONG, Channels.PRINCIPAL], "principal component"),
}


def _channels(diagnostics: Mapping[str, Any]) -> str:
    words = "the regions' signals"
    if name := _COMPONENTS.get(Channels[diagnostics["channels"].upper()]):
        words = counted(diagnostics["n_components"], name)
        words += f" ({diagnostics['variance_kept']:.0%} of the variance)"
    return words + " without the global signal" * diagnostics["global_signal_removed"]


def outcome(trial: Mapping[str, Any], chosen: str) -> str:
    """What became of one set-up that was tried."""
    if trial["setup"] == FALLBACK:
        return "chosen as the fallback" if chosen == FALLBACK else "the fallback; not needed"
    faults = ["repeats too little"] * (not trial["repeats"])
    faults += ["is no better than surrogates"] * (not trial["beats_surrogates"])
    if faults:
        return listed(faults)
    return "chosen" if trial["setup"] == chosen else "supported, but less well"


def _reason(diagnostics: Mapping[str, Any]) -> str:
    trials = [trial["setup"] for trial in diagnostics["trials"] if trial["setup"] != FALLBACK]
    if len(diagnostics["candidates"]) == 1:
        return "The options fixed this set-up."
    if not trials:
        return "It is the fallback, as half of the data are too few to try the others on."
    if diagnostics["setup"] in trials:
        return (
            f"Of the set-ups tried ({listed(trials)}), it had the best support: fitted to either "
            "half of the data, its states suited the other half better than they did surrogates."
        )
    return (
        f"It is the fallback: no other set-up ({listed(trials)}) gave states that both repeated in "
        "two halves of the data and fitted them better than surrogates."
    )


def explain(result: FitResults) -> Iterator[str]:
    """The sentences that open a model's section."""
    diagnostics = result.diagnostics
    if result.record.supervised or "channels" not in diagnostics:  # format 1 keeps no account
        return
    yield (
        f"The model looks for {SETUPS[diagnostics['setup']]} (--setup {diagnostics['setup']}), in "
        f"{_channels(diagnostics)}."
    )
    yield _reason(diagnostics)


def method(result: FitResults, states: str) -> tuple[str, ...]:
    """The sentences on one fit, with `states` as its number of states in words."""
    diagnostics = result.diagnostics
    sentences = [result.record.sentence(diagnostics["options"], states, _channels(diagnostics))]
    if (weight := diagnostics["frame_weight"]) < 1:
        sentences.append(f"For autocorrelation, each frame counted as {weight:.2f} observations.")
    return tuple(sentences)


def shared_methods(fits: Sequence[FitResults]) -> Iterator[str]:
    """The sentences on what several fits may have in common."""

    def any_has(name: str) -> bool:
        return any(result.diagnostics.get(name) for result in fits)

    if any_has("trials"):
        yield (
            "Each model's channels and form were chosen by the agreement of fits to two halves of "
            "the data, and by their held-out gain over phase-randomised surrogates (Prichard and "
            "Theiler, 1994)."
        )
    if any(result.diagnostics["channels"] == Channels.SLOW.name.lower() for result in fits):
        yield "Slow components were the directions with the highest autocorrelation within runs."
    if any_has("runs_evened_out"):
        yield "Their covariance in each run was brought halfway to that of the cohort."
    if any_has("baselines_restored"):
        yield (
            "So that centring would not damp differences in occupancy, each run's mean was "
            "restored from the states' means, weighted by their occupancy."
        )
