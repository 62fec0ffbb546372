"""Seed and split-half agreement on the CNI-TLC 2019 cohort, at default settings."""

from itertools import combinations

import numpy as np

from hmmfmri import ICAHMM, CoupledCPDHMM, GaussianHMM
from hmmfmri.hmm.agreement import agreement
from validation import Figure, _cni

MODELS = {"cpd": CoupledCPDHMM, "gaussian": GaussianHMM, "ica": ICAHMM}
SPLIT_HALF_TARGETS = {"cpd": 0.74, "gaussian": 0.45}


def _prepared(name, runs, fitted_to=None):
    return runs if name == "cpd" else _cni.components(runs, fitted_to)


def _halves(runs, seed):
    order = np.random.default_rng(seed).permutation(len(runs))
    return [[runs[index] for index in np.sort(half)] for half in np.array_split(order, 2)]


def _mean_agreement(models, runs):
    posteriors = [np.concatenate(model.predict_proba(runs)) for model in models]
    return np.mean([agreement(*pair).overall for pair in combinations(posteriors, 2)])


def _best_random_start(name, n_states, runs):
    extra = {"solver": "baum-welch"} if name == "cpd" else {}
    starts = (
        MODELS[name](n_states, n_restarts=1, random_state=seed, **extra) for seed in range(50)
    )
    return max((model.fit(runs) for model in starts), key=lambda model: model.objective_)


def seed_figures(name, regions):
    half, other = _halves(regions, 2024)
    for n_states, runs, case in (
        (6, regions, "K = 6"),
        (4, regions, "K = 4"),
        (8, regions, "K = 8"),
        (6, half, "K = 6, half of the subjects"),
    ):
        data = _prepared(name, runs)
        models = [MODELS[name](n_states, random_state=seed).fit(data) for seed in range(10, 15)]
        value = _mean_agreement(models, data)
        yield Figure(f"{name}, {case}: seed agreement", f"{value:.3f}", ">= 0.90", value >= 0.9)

        # Held-out subjects need a fit to half of them; the objective is tried first.
        if not models[0].consensus_:
            gap = (
                min(m.objective_ for m in models)
                - _best_random_start(name, n_states, data).objective_
            )
            label = f"{name}, {case}: objective over the best of 50 starts"
            yield Figure(label, f"{gap:+.4f}", ">= -0.005", gap >= -0.005)
        elif runs is half or n_states != 6:
            seen, unseen = _prepared(name, half), _prepared(name, other, half)
            ours = models if runs is half else [MODELS[name](n_states, random_state=10).fit(seen)]
            rival = _best_random_start(name, n_states, seen).score(unseen)
            gain = (min(model.score(unseen) for model in ours) - rival) / sum(map(len, unseen))
            label = f"{name}, K = {n_states}: held-out gain over the best of 50 starts"
            yield Figure(label, f"{gain:+.4f}", "> 0", gain > 0)


def split_half_figures(name):
    for regress in (False, True):
        data = _prepared(name, _cni.regions(regress))
        values = []
        for seed in range(10):
            models = [MODELS[name](random_state=seed).fit(half) for half in _halves(data, seed)]
            values.append(_mean_agreement(models, data))
        target, mean = not regress and SPLIT_HALF_TARGETS[name], np.mean(values)
        label = f"{name}, K = 6: split-half agreement" + ", global signal regressed" * regress
        yield Figure(label, f"{mean:.3f}", *((f">= {target}", mean >= target) if target else ()))


def figures():
    for name in MODELS:
        yield from seed_figures(name, _cni.regions())
    for name in SPLIT_HALF_TARGETS:
        yield from split_half_figures(name)
