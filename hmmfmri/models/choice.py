"""Choosing a set-up from the data, blind to groups and labels.

Likelihood cannot choose: it prefers lags and free covariances, which describe autocorrelation and
subjects. Repeatability cannot either: slices of a stationary signal repeat very well. So each
set-up is tried on two halves of the cohort, and has to both repeat and beat surrogates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hmmfmri.analysis.diagnostics.checks import beats_surrogates, beyond_chance
from hmmfmri.analysis.diagnostics.halves import Halves
from hmmfmri.errors import InputError
from hmmfmri.hmm.agreement import agreement
from hmmfmri.models.evidence import posteriors, surrogate_gain
from hmmfmri.models.fitting import Scope, fit_form
from hmmfmri.models.forms import FALLBACK, Channels, Form
from hmmfmri.models.prepared import PreparedModel

_FRAMES = 40_000  # of the cohort; states too faint to show in these are too faint to decode
_STARTS = 4
# Whether the data hold such states is not a question about one model, so the cheapest one asks it
# for all. Other set-ups are tried in the model's own form.
_STAND_INS = {
    "activity": Form("GaussianHMM", Channels.SLOW, {"covariance_type": "tied"}, 12),
    "connectivity": Form("GaussianHMM", Channels.LEADING, {"covariance_type": "full"}, 12),
    FALLBACK: Form("GaussianHMM", Channels.STRONG, {"covariance_type": "spherical"}, 8),
}
_RICHER = ("connectivity", "dynamics")
# Agreements count as a share of the way from chance to 1, and gains are in nats a minute.
# Slow components repeat modestly even where they follow a film. They give way to the fallback only
# if that repeats better by more than two splits differ by chance.
_FALLBACK_LEAD = 0.25
# Free covariances find some structure in any real scan. They have to repeat as only real states do,
# or nearly so while they gain more than real scans without such states were seen to.
_RICHER_AGREEMENT, _RICHER_NEAR_AGREEMENT, _UNMISTAKABLE_GAIN = 0.75, 0.6, 8.0
# A richer set-up sees a simpler one's states too. To replace it, it has to repeat as well, and to
# gain this many times as much.
_RICHER_GAIN = 1.25


class Trial(NamedTuple):
    """One set-up on the two halves."""

    setup: str
    agreement: float
    gain: float  # over surrogates, in nats a frame
    error: float
    beats_surrogates: bool
    repeats: bool = True  # well enough to be chosen


def _try(scope: Scope, setup: str, form: Form, halves: Halves) -> Trial | None:
    form, scope = replace(form, restores=False), replace(scope, restarts=_STARTS)
    try:
        models = [fit_form(scope, setup, form, halves.of_half(which), which) for which in (0, 1)]
    except InputError:
        return None  # Half of the data are too few to support it.
    overall = agreement(*(posteriors(model, halves.series) for model in models)).overall
    gain = surrogate_gain(models, halves, 0)
    return Trial(setup, overall, *gain[:2], beats_surrogates(*gain[:2], scope.tr))


def _repeats(scope: Scope, trial: Trial, fallback: Trial | None) -> bool:
    share = beyond_chance(trial.agreement, scope.n_states)
    if trial.setup in _RICHER:
        unmistakable = trial.gain * 60 / scope.tr > _UNMISTAKABLE_GAIN
        return share >= (_RICHER_NEAR_AGREEMENT if unmistakable else _RICHER_AGREEMENT)
    return (
        not fallback or share >= beyond_chance(fallback.agreement, scope.n_states) - _FALLBACK_LEAD
    )


def _trials(scope: Scope, candidates: Mapping[str, Form], halves: Halves) -> list[Trial]:
    """The fallback's trial, and then the others' from the simplest to the richest."""
    forms = {**candidates, **_STAND_INS}
    tried = (name for name in (FALLBACK, "activity", *_RICHER) if name in candidates)
    trials = {name: _try(scope, name, forms[name], halves) for name in tried}
    return [
        trial._replace(repeats=_repeats(scope, trial, trials[FALLBACK]))
        for trial in trials.values()
        if trial
    ]


def best(trials: Sequence[Trial]) -> str:
    """The set-up with the best support, or the fallback if none has any."""
    leader = None
    for trial in trials:
        if trial.setup != FALLBACK and trial.repeats and trial.beats_surrogates:
            stands = leader and (
                trial.gain < _RICHER_GAIN * leader.gain or trial.agreement < leader.agreement
            )
            leader = leader if stands else trial
    return leader.setup if leader else FALLBACK


def choose_and_fit(
    scope: Scope,
    candidates: Mapping[str, Form],
    runs: Sequence[np.ndarray],
    subjects: np.ndarray,
    seed: int,
) -> PreparedModel:
    """Fit the candidate that the data support. `subjects` numbers each run's from 0."""
    setup, trials = next(iter(candidates)), []
    if len(candidates) > 1:
        trials = _trials(scope, candidates, Halves.to_choose(runs, subjects, _FRAMES))
        setup = best(trials)
    model = fit_form(scope, setup, candidates[setup], runs, seed)
    model.account |= {"candidates": list(candidates), "trials": [each._asdict() for each in trials]}
    return model
