"""Starts for EM: from nothing, and from the fits that the search already has."""

from dataclasses import replace

import numpy as np

from hmmfmri.hmm.agreement import agreement
from hmmfmri.hmm.chains.markov import ChainCounts, MarkovChain
from hmmfmri.hmm.fitting.em import Ascent, Model, Problem

Generator = np.random.Generator

_WINDOW = 8  # frames that seed a state: about one visit
_PLAIN_SHARE = 0.4  # of the starts begin without lags; the others find states that differ in them
_PLAIN_STEPS = 8  # enough for the means to part
_FIRST_REDRAW = 0.2  # how often a first chain draws its state anew, as brain states persist
_STRETCH = 100  # frames that are resampled together, as neighbours are not independent


def from_weights(problem: Problem, weights: np.ndarray, extra: float) -> Model:
    """The model that fits states x frames weights."""
    pairs = (weights[:, :-1] @ weights[:, 1:].T).astype(float)
    emission = problem.emission_for(weights * problem.usable, extra)
    return Model(
        emission, MarkovChain.counted(ChainCounts(weights.mean(axis=1, dtype=float), pairs))
    )


def random_start(problem: Problem, generator: Generator) -> Model:
    """Each state fitted to a few random windows, and as many frames' worth of the pooled model."""
    if problem.without_lags and generator.random() < _PLAIN_SHARE:
        # Lags soak up slow shifts of the mean before EM can give those to states.
        plain = problem.without_lags
        ascent = Ascent(plain, random_start(plain, generator)).run(0, _PLAIN_STEPS)
        return from_weights(problem, plain.posteriors(ascent.model), ascent.current.extra)
    size, usable, count = problem.n_states, problem.usable, int(2 ** generator.uniform(0, 5))
    frames, weights = np.flatnonzero(usable), np.zeros((size, len(usable)))
    for row in weights:
        windows = generator.integers(len(frames), size=(count, 1)) + np.arange(_WINDOW)
        row[frames[windows % len(frames)]] = 1
    emission = problem.emission_for(weights, weights.sum() / size / problem.n_frames)
    transitions = (1 - _FIRST_REDRAW) * np.eye(size) + _FIRST_REDRAW / size
    return Model(emission, MarkovChain.of(np.ones(size), transitions))


def resampling(n_frames: int, generator: Generator) -> np.ndarray:
    """Bootstrap weights on stretches of frames."""
    length = min(_STRETCH, n_frames // 20 + 1)
    return generator.exponential(size=n_frames // length + 1).repeat(length)[:n_frames]


def swap(own: np.ndarray, other: np.ndarray, generator: Generator) -> np.ndarray:
    """Merge away a state that the other fit lacks, and split off one that only it has."""
    match = agreement(own.T, other.T)
    odds = (1.01 - match.by_state) ** 3
    lost, gained = generator.choice(len(own), 2, p=odds / odds.sum())
    weights = own * (1 - other[match.order[gained]])
    weights[lost] = other[match.order[gained]]
    return weights


def split(problem: Problem, model: Model, generator: Generator) -> np.ndarray:
    """Give up a state that is rare or unsure of its frames, and seed it where the fit is poor."""
    weights = problem.posteriors(model)
    mass = weights.sum(axis=1, dtype=float) + 1e-9
    odds = ((1.001 - (weights**2).sum(axis=1) / mass) / mass) ** 2
    lost = generator.choice(len(odds), p=odds / odds.sum())
    scorer = replace(model.emission, pool=None)
    tables = [scorer.table(block)[:, : len(odds)] for block in problem.blocks]
    fit = (weights * np.concatenate(tables).T).sum(axis=1) / mass
    odds = mass * np.exp(np.maximum(3 * (fit.min() - fit), -50))
    odds[lost] *= 1e-9
    frames = np.argsort(-weights[generator.choice(len(odds), p=odds / odds.sum())])
    first = frames[generator.integers(int(mass.mean()) // 2 + 1)]
    weights[lost] = 0
    weights[:, first : first + _WINDOW] = np.eye(len(odds))[lost][:, None]
    return weights
