"""Choosing a set-up from the data, blind to groups and labels.

Likelihood cannot choose: it prefers lags and free covariances, which describe autocorrelation and
subjects. Repeatability cannot either: slices of a stationary signal repeat very well. So each
set-up is tried on two halves of the cohort, and has to both repeat and beat surrogates.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hmmfmri.analysis.diagnostics import beats_surrogates, beyond_chance
from hmmfmri.analysis.halves import Halves
from hmmfmri.errors import InputError
from hmmfmri.hmm.agreement import agreement
from hmmfmri.models.evidence import posteriors, surrogate_gain
from hmmfmri.models.fitting import Job, fit_form
from hmmfmri.models.forms import Channels, Form
from hmmfmri.models.prepared import PreparedModel

FALLBACK = "patterns"
_FRAMES = 40_000  # of the cohort; states too faint to show in these are too faint to decode
_STARTS = 4
# Whether the data hold such states is not a question about one model, so the cheapest one asks it
# for all. Other set-ups are tried in the model's own form.
_STAND_INS = {
    "activity": Form("GaussianHMM", Channels.SLOW, {"covariance_type": "tied"}, 12),
    "connectivity": Form("GaussianHMM", Channels.LEADING, {"covariance_type": "full"}, 12),
}
# The split-half agreement needed, as a share of the way from chance to 1. Halves of a resting
# cohort reach 0.25 on slow components. Free covariances find some structure in any real scan, so
# they have to repeat as only real states do.
_LEAST_AGREEMENT = {"activity": 0.35, "connectivity": 0.75, "dynamics": 0.75}
# A richer set-up sees a simpler one's states too. To replace it, it has to repeat as well, and to
# gain this many times as much.
_RICHER_GAIN = 1.25


class Trial(NamedTuple):
    """One set-up on the two halves."""

    setup: str
    agreement: float
    gain: float  # over surrogates, in nats a frame
    error: float
    repeats: bool
    beats_surrogates: bool


def _try(job: Job, setup: str, form: Form, halves: Halves) -> Trial | None:
    form, job = replace(_STAND_INS.get(setup, form), restores=False), replace(job, restarts=_STARTS)
    try:
        models = [fit_form(job, setup, form, halves.of_half(which), which) for which in (0, 1)]
    except InputError:
        return None  # Half of the data are too few to support it.
    overall = agreement(*(posteriors(model, halves.series) for model in models)).overall
    gain = surrogate_gain(models, halves, 0)
    repeats = beyond_chance(overall, job.n_states) >= _LEAST_AGREEMENT[setup]
    return Trial(setup, overall, *gain[:2], repeats, beats_surrogates(*gain[:2], job.tr))


def best(trials: Sequence[Trial]) -> Trial | None:
    """The winner among trials that go from the simplest to the richest, if any has support."""
    leader = None
    for trial in trials:
        if trial.repeats and trial.beats_surrogates:
            stands = leader and (
                trial.gain < _RICHER_GAIN * leader.gain or trial.agreement < leader.agreement
            )
            leader = leader if stands else trial
    return leader


def _choose(
    job: Job, candidates: Mapping[str, Form], runs: Sequence[np.ndarray], subjects: np.ndarray
) -> tuple[str, list[Trial]]:
    if len(candidates) == 1:
        return next(iter(candidates)), []
    halves = Halves.to_choose(runs, subjects, _FRAMES)
    tried = (name for name in _LEAST_AGREEMENT if name in candidates)
    trials = [trial for name in tried if (trial := _try(job, name, candidates[name], halves))]
    winner = best(trials)
    return winner.setup if winner else FALLBACK, trials


def choose_and_fit(
    job: Job,
    candidates: Mapping[str, Form],
    runs: Sequence[np.ndarray],
    subjects: np.ndarray,
    seed: int,
) -> PreparedModel:
    """Fit the candidate that the data support. `subjects` numbers each run's from 0."""
    setup, trials = _choose(job, candidates, runs, subjects)
    model = fit_form(job, setup, candidates[setup], runs, seed)
    model.account |= {"candidates": list(candidates), "trials": [each._asdict() for each in trials]}
    return model
