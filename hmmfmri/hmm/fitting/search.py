"""The start search that every model shares.

Fits from many starts vote, each by how high it climbs. Where one optimum stands out, it gets all
the votes and is the answer. Real data often has a great many instead, of nearly equal height, and
which is highest is a matter of noise. The answer is then held near their consensus, which varies
far less between seeds and predicts new subjects better.

A model with few parameters has only some dozens of optima. There `exhaust` can go on until the
highest has been reached so often that any other seed would reach it too.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hmmfmri.hmm.agreement import agreement
from hmmfmri.hmm.chains.markov import TRANSITION_PRIOR, ChainCounts, MarkovChain
from hmmfmri.hmm.fitting.consensus import Consensus, Member
from hmmfmri.hmm.fitting.em import ANCHOR_WEIGHT, Ascent, Model, Problem
from hmmfmri.hmm.fitting.starts import Generator, from_weights, split, swap
from hmmfmri.hmm.parallel import ordered_map

Start = Callable[[Problem, Generator], Model]

_MOST_STARTS = 120  # of `exhaust`
_CAREFUL_STARTS = 32  # at most this many are followed to the top
_WAVE = 8  # fits that are tried side by side
_TRIAL_STEPS = 10  # show how fast a start climbs
_MOST_STEPS = 200  # for a fit within the search; only the winner is finished
_HORIZON = 30  # the steps that a fit is credited with at its present pace
_REPAIR_ROUNDS = 10
_MOST_NOISE = 0.008  # nats a frame; even in little data, fits further apart have other states
# A consensus gives up what the best fit gained from noise. If it loses this many times what one
# fit is expected to gain so, it blurs real states.
_BLURRED = 8
_VOTERS = 2.5  # with fewer fits at the top, a higher one may not have been found yet
# Shares of the posterior mass by which the voters depart from their mean.
_UNANIMOUS = 0.08
_DIVIDED = 0.2
_ERROR = 0.02  # of the mean itself
_SAME_OPTIMUM = 0.95  # the agreement of two fits that stopped just short of one optimum
# A higher optimum that is as easy to reach is missed by this many starts about 1 time in 60.
_CONFIRMATIONS = 6
_TIE_TOL = 1e-7  # optima can be closer in height than the race's tolerance


def _overfit(problem: Problem) -> float:
    """What a fit gains, in nats a frame, from noise alone."""
    return problem.n_states * (problem.state_parameters + problem.n_states) / problem.n_frames / 2


def _noise(problem: Problem) -> float:
    """A difference between two fits' objectives that means little."""
    return min(_overfit(problem) / 4, _MOST_NOISE)


def search(problem: Problem, start: Start, n_starts: int | None, generator: Generator) -> Ascent:
    """The ascent to finish, after up to `n_starts` starts."""
    streams = generator.spawn(n_starts or problem.effort.starts)
    members: list[Member] = []
    careful = min(len(streams), n_starts or _CAREFUL_STARTS)
    for done in range(0, careful, _WAVE):
        wave, streams = streams[:_WAVE], streams[_WAVE:]
        members = _race(problem, members, [partial(start, problem, each) for each in wave])
        vote = _vote(members, members[0].ascent.objective, _noise(problem))
        if divided := vote.dissent > _DIVIDED and vote.effective_size > len(members) / 2:
            break
        if done == 0 or done + _WAVE >= careful:
            members = _repair(members, generator)
            vote = _vote(members, members[0].ascent.objective, _noise(problem))
        if vote.dissent < _UNANIMOUS and vote.effective_size >= _VOTERS:
            break
    best = members[0].ascent
    if vote.dissent < _UNANIMOUS or vote.effective_size < _VOTERS:
        return best
    if divided and len(streams) >= _WAVE:
        vote = _quick_consensus(problem, start, streams)
    return _held_or_best(problem, vote, best)


def exhaust(problem: Problem, start: Start, n_starts: int | None, generator: Generator) -> Ascent:
    """The highest optimum, once several starts confirm it; the consensus if no second one does."""
    streams, members = generator.spawn(n_starts or _MOST_STARTS), list[Member]()
    for done in range(0, len(streams), _WAVE):
        wave = streams[done : done + _WAVE]
        members = _race(problem, members, [partial(start, problem, each) for each in wave])
        if not done:
            members = _repair(members, generator)
        if len(_like(members[0], members)) >= _CONFIRMATIONS:
            break
    best = members[0].ascent
    vote = _vote(members, best.objective, _noise(problem))
    if len(_like(members[0], members)) == 1 and vote.effective_size >= _VOTERS:
        return _held_or_best(problem, vote, best)
    rivals: list[Member] = []
    for member in members[: 2 * _WAVE]:
        if member.ascent.objective > best.objective - _noise(problem) and not _like(member, rivals):
            rivals.append(member)
    if len(rivals) == 1:
        return best
    finished = ordered_map(lambda rival: rival.ascent.run(_TIE_TOL, _MOST_STEPS), rivals)
    return max(finished, key=lambda ascent: ascent.objective)


def _like(member: Member, others: Sequence[Member]) -> list[Member]:
    """Those of `others` that reached the same optimum."""
    lowest = member.ascent.objective - 2 * _noise(member.ascent.problem)
    return [
        other
        for other in others
        if other.ascent.objective >= lowest
        and agreement(member.sketch.T, other.sketch.T).overall > _SAME_OPTIMUM
    ]


def _held_or_best(problem: Problem, vote: Consensus, best: Ascent) -> Ascent:
    held = anchored(problem, vote.posteriors(), vote.transitions()).run(0, _TRIAL_STEPS)
    return held if held.plain_objective() > best.objective - _BLURRED * _overfit(problem) else best


def anchored(problem: Problem, anchor: np.ndarray, counts: np.ndarray) -> Ascent:
    """An ascent that is held near states x frames posteriors, and their counts of transitions."""
    prior = TRANSITION_PRIOR + ANCHOR_WEIGHT * counts
    chain = MarkovChain.counted(ChainCounts(np.zeros(len(counts)), counts), prior)
    emission = problem.emission_for(anchor, problem.state_parameters / problem.n_frames)
    return Ascent(replace(problem, anchor=anchor), Model(emission, chain))


def _vote(members: Sequence[Member], top: float, noise: float) -> Consensus:
    shortfalls = np.maximum([top - member.ascent.objective for member in members], 0)
    return Consensus(members, np.exp(-((shortfalls / noise / 2) ** 2)))


def _quick_consensus(problem: Problem, start: Start, streams: Sequence[Generator]) -> Consensus:
    """The consensus of quick fits, from as many as it needs."""
    cheaper = replace(problem, begin=None)  # the emission that this one would begin from, if any

    def fit(stream: Generator) -> Member:
        return Member.of(Ascent(cheaper, start(cheaper, stream)).run(0, problem.effort.steps))

    members, wanted = list[Member](), 4 * _WAVE
    while len(members) < min(wanted, len(streams)):
        members += ordered_map(fit, streams[len(members) : wanted])
        top = np.quantile([member.ascent.objective for member in members], 0.75)
        vote = _vote(members, top, 5 * _noise(problem))
        wanted = int((vote.dissent / _ERROR) ** 2)
    return vote


def _repair(members: list[Member], generator: Generator) -> list[Member]:
    """Start from the fits' plain mean, and from the best with a state moved, while that helps.

    Where states are many and far apart, every start may get a few of them wrong.
    """
    for _ in range(_REPAIR_ROUNDS):
        leader, own = members[0].ascent, members[0].posteriors
        problem = leader.problem
        others = generator.integers(min(len(members), _WAVE), size=2)
        guesses = [
            Consensus(members[:_WAVE], np.ones(len(members[:_WAVE]))).posteriors(),
            *(swap(own, members[other].posteriors, generator) for other in others),
            *(split(problem, leader.model, generator) for _ in range(1 + problem.n_states // 5)),
        ]
        makers = [partial(from_weights, problem, each, leader.current.extra) for each in guesses]
        ranked = _race(problem, members, makers)
        if ranked[0].ascent.objective < leader.objective + 2 * _noise(problem):
            break  # these echo the leader, so they get no vote
        members = ranked
    return members


def _race(
    problem: Problem, members: list[Member], makers: Sequence[Callable[[], Model]]
) -> list[Member]:
    """Add new fits, best first. Each runs until its height is known, or is known not to matter."""
    noise = _noise(problem)
    tol = noise / _HORIZON
    trials = list(ordered_map(lambda make: Ascent(problem, make()).run(tol, _TRIAL_STEPS), makers))
    top = max(ascent.objective for ascent in (*trials, *(member.ascent for member in members)))

    def pursue(ascent: Ascent) -> Member:
        for steps in range(ascent.n_iter, _MOST_STEPS):
            if ascent.converged(tol):
                break
            if ascent.objective + _HORIZON * np.diff(ascent.history[-3:]).mean() < top - 5 * noise:
                break
            ascent.run(tol, steps + 1)
        return Member.of(ascent)

    return sorted([*members, *ordered_map(pursue, trials)], key=lambda each: -each.ascent.objective)
