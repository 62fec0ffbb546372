"""The start search that every model shares."""

from collections.abc import Callable, Sequence

import numpy as np

from hmmfmri.hmm.em import Ascent, Model, Problem
from hmmfmri.hmm.markov import MarkovChain
from hmmfmri.hmm.parallel import ordered_map

Start = Callable[[Problem, np.random.Generator], Model]

_WINDOW = 8


def random_start(problem: Problem, generator: np.random.Generator) -> Model:
    """Each state fitted to a few short stretches of frames, picked at random."""
    n_states = problem.n_states
    usable = np.concatenate([block.usable for block in problem.blocks])
    frames = np.flatnonzero(usable)
    n_windows = int(2 ** generator.uniform(0, 5))
    firsts = generator.integers(len(frames), size=(n_states, n_windows, 1))
    weights = np.zeros((len(usable), n_states))
    for state, places in enumerate(firsts + np.arange(_WINDOW)):
        weights[frames[places.ravel() % len(frames)], state] = 1
    emission = problem.emission_for(weights, n_windows * _WINDOW / problem.n_frames)
    sticky = 0.8 * np.eye(n_states) + 0.2 / n_states
    return Model(emission, MarkovChain.of(np.ones(n_states), sticky))


def halve(ascents: Sequence[Ascent], tol: float, keep: int = 1) -> list[Ascent]:
    """Give all a few steps, drop the worse half, and give the rest twice as many."""
    steps = 8
    while len(ascents) > keep:
        ascents = list(ordered_map(lambda each, steps=steps: each.run(steps, tol), ascents))
        ascents = sorted(ascents, key=lambda each: -each.objective)[: max(len(ascents) // 2, keep)]
        steps *= 2
    return list(ascents)


def search(
    problem: Problem, start: Start, n_starts: int, generator: np.random.Generator, tol: float
) -> Model:
    def begin(stream: np.random.Generator) -> Ascent:
        return Ascent(problem, start(problem, stream))

    return halve(list(ordered_map(begin, generator.spawn(n_starts))), tol)[0].model
