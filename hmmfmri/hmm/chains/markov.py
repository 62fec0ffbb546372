"""The Markov chain: forward-backward, Viterbi and sampling on a table of log-likelihoods."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from hmmfmri.hmm.kernels.linear import add_weighted
from hmmfmri.hmm.kernels.simd import (
    LINE,
    aligned,
    exp,
    inlined,
    item,
    kernel,
    largest,
    load_line,
    log,
    maximum,
    padded,
    store,
    total,
    zero_line,
)

# Scaled recursions are exact as long as every state can be reached. So an impossible step is
# given this probability, and no state's evidence counts as more than 300 nats below the best's.
IMPOSSIBLE = 1e-100
_LOWEST = -300.0
# Pseudo-counts, so that a start or a transition that training never saw can still be decoded.
START_PRIOR = 1.0
TRANSITION_PRIOR = 0.1


class Logits(NamedTuple):
    start: np.ndarray  # states
    transitions: np.ndarray  # states x states


class ChainCounts(NamedTuple):
    """The expected counts that a chain's `update` needs."""

    starts: np.ndarray  # states
    transitions: np.ndarray  # states x states
    durations: Any = ()  # of a chain that has its own


class Smoothed(NamedTuple):
    """What a chain makes of a block's table."""

    posteriors: np.ndarray  # frames x states, padded to whole lines
    log_likelihood: np.ndarray  # of each frame, given the frames before it
    counts: ChainCounts


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def normalise(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(axis=-1, keepdims=True)


def safe_log(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities, IMPOSSIBLE))


@dataclass(frozen=True)
class MarkovChain:
    """The next state depends on the present one alone."""

    values: Logits
    prior: np.ndarray | float = TRANSITION_PRIOR  # pseudo-counts of transitions

    @classmethod
    def of(cls, startprob: np.ndarray, transmat: np.ndarray) -> Self:
        return cls(Logits(safe_log(startprob), safe_log(transmat)))

    @classmethod
    def counted(cls, counts: ChainCounts, prior: np.ndarray | float = TRANSITION_PRIOR) -> Self:
        logits = Logits(np.log(counts.starts + START_PRIOR), np.log(counts.transitions + prior))
        return cls(logits, prior)

    @property
    def startprob(self) -> np.ndarray:
        return softmax(self.values.start)

    @property
    def transmat(self) -> np.ndarray:
        return softmax(self.values.transitions)

    def reordered(self, order: np.ndarray) -> Self:
        return type(self)(
            Logits(self.values.start[order], self.values.transitions[order][:, order])
        )

    @cached_property
    def _steps(self) -> tuple[np.ndarray, np.ndarray]:
        """Forwards and backwards: a row for each state that is left, and one for a run's edge."""
        transmat, ones = self.transmat, np.ones(len(self.values.start))
        return padded(np.vstack([transmat, self.startprob])), padded(np.vstack([transmat.T, ones]))

    def smooth(self, table: np.ndarray, bounds: np.ndarray) -> Smoothed:
        size = len(self.values.start)
        posteriors, log_likelihood, starts, pairs = _smooth(table, bounds, *self._steps)
        return Smoothed(posteriors, log_likelihood, ChainCounts(starts[:size], pairs[:, :size]))

    def best_path(self, table: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        return _viterbi(table, bounds, safe_log(self.startprob), safe_log(self.transmat))

    def update(self, counts: ChainCounts) -> Self:
        return self.counted(counts, self.prior)

    def log_prior(self) -> float:
        start = START_PRIOR * safe_log(self.startprob).sum()
        return start + (self.prior * safe_log(self.transmat)).sum()

    def sample(self, n_frames: int, generator: np.random.Generator) -> np.ndarray:
        steps = np.vstack([self.transmat, self.startprob]).cumsum(axis=1)
        return _walk(steps, generator.random(n_frames))

    def duration_probabilities(self, longest: int) -> np.ndarray:
        stay = np.diag(self.transmat)[:, None]
        return (1 - stay) * stay ** np.arange(longest)


@kernel
def exponentiate(table: np.ndarray, n_states: int, evidence: np.ndarray) -> np.ndarray:
    """Write likelihoods relative to each frame's best, and return the logarithm of that best."""
    width, peaks = table.shape[1], np.empty(len(table))
    padding = np.zeros((1, width))
    padding[0, n_states:] = -np.inf
    for frame in range(len(table)):
        best = load_line(table, frame, 0) + load_line(padding, 0, 0)
        for lane in range(LINE, width, LINE):
            best = maximum(best, load_line(table, frame, lane) + load_line(padding, 0, lane))
        peaks[frame] = largest(best)
    for lane in range(0, width, LINE):
        for frame in range(len(table)):
            # Padding columns may lie above the peak; the chain multiplies them by zero.
            drop = maximum(peaks[frame] - load_line(table, frame, lane), 0.0)
            store(evidence, frame, lane, exp(maximum(0.0 - drop, _LOWEST), False))
    return peaks


@inlined
def _meet(
    evidence: np.ndarray,
    forward: np.ndarray,
    backward: np.ndarray,
    filtered: np.ndarray,
    messages: np.ndarray,
    future: np.ndarray,
    scales: np.ndarray,
) -> None:
    """Both recursions over one run. Each waits on its last step, so together they cost one.

    A row of `filtered` sums to its scale, the frame's likelihood given those before it.
    """
    n_states, last = len(forward) - 1, len(evidence) - 1
    early_inverse = late_inverse = 1.0
    for early in range(len(evidence)):
        late, early_mass, late_mass = last - early, zero_line(), zero_line()
        for lane in range(0, evidence.shape[1], LINE):
            if early:
                ahead = behind = zero_line()
                for state in range(n_states):
                    ahead += item(filtered, early - 1, state) * load_line(forward, state, lane)
                    behind += item(messages, late + 1, state) * load_line(backward, state, lane)
            else:
                ahead = load_line(forward, n_states, lane)
                behind = load_line(backward, n_states, lane)
            store(future, late, lane, behind)
            # Dividing one frame late keeps the division off the recursion's critical path.
            ahead *= load_line(evidence, early, lane) * early_inverse
            behind *= load_line(evidence, late, lane) * late_inverse
            store(filtered, early, lane, ahead)
            store(messages, late, lane, behind)
            early_mass, late_mass = early_mass + ahead, late_mass + behind
        scales[0, early] = scale = total(early_mass)
        early_inverse, late_inverse = 1 / scale, 1 / total(late_mass)


@kernel
def _smooth(
    table: np.ndarray, bounds: np.ndarray, forward: np.ndarray, backward: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Posteriors, frames' log-likelihoods, and the expected counts of starts and of pairs."""
    n_states, width, longest = len(forward) - 1, table.shape[1], 0
    for run in range(len(bounds) - 1):
        longest = max(longest, bounds[run + 1] - bounds[run])
    posteriors, log_likelihood = aligned(len(table), width, table), np.empty(len(table))
    # One piece, which the allocator keeps between calls; several it would hand back to the system.
    scratch = aligned(3 * longest + 1, width, table)
    filtered, messages = scratch[longest : 2 * longest], scratch[2 * longest :]
    starts, pairs = np.zeros(width), np.zeros((n_states, width))
    scales, frames = np.ones((1, longest + LINE)), np.arange(longest)
    for run in range(len(bounds) - 1):
        first, length = bounds[run], bounds[run + 1] - bounds[run]
        evidence = scratch[:length]
        peaks = exponentiate(table[first : first + length], n_states, evidence)
        joint = posteriors[first : first + length]
        _meet(evidence, forward, backward, filtered, messages, joint, scales)
        for frame in range(length):
            mass = zero_line()
            for lane in range(0, width, LINE):
                mass += load_line(filtered, frame, lane) * load_line(joint, frame, lane)
            inverse = 1 / total(mass)
            for lane in range(0, width, LINE):
                future = load_line(joint, frame, lane) * inverse
                store(joint, frame, lane, future * load_line(filtered, frame, lane))
                # Each row takes the next frame's message, to pair with this frame's past.
                store(messages, frame, lane, load_line(messages, frame + 1, lane) * inverse)
        add_weighted(filtered, frames[: length - 1], messages, pairs, False)
        for frame in range(0, length, LINE):
            store(scales, 0, frame, log(load_line(scales, 0, frame), False))
        for frame in range(length):
            log_likelihood[first + frame] = scales[0, frame] + peaks[frame]
        for state in range(n_states):
            starts[state] += joint[0, state]
    for source in range(n_states):
        for state in range(n_states):
            pairs[source, state] *= forward[source, state]
    return posteriors, log_likelihood, starts, pairs


@kernel
def _viterbi(
    table: np.ndarray, bounds: np.ndarray, log_start: np.ndarray, log_transmat: np.ndarray
) -> np.ndarray:
    n_states = len(log_start)
    path = np.empty(len(table), np.int64)
    scores = np.empty((len(table), n_states))
    for run in range(len(bounds) - 1):
        first, last = bounds[run], bounds[run + 1] - 1
        for state in range(n_states):
            scores[first, state] = log_start[state] + table[first, state]
        for frame in range(first + 1, last + 1):
            for state in range(n_states):
                best = -np.inf
                for source in range(n_states):
                    best = max(best, scores[frame - 1, source] + log_transmat[source, state])
                scores[frame, state] = best + table[frame, state]
        # Only the winning path's steps are looked up again, which saves storing every choice.
        for frame in range(last, first - 1, -1):
            best, path[frame] = -np.inf, 0
            for state in range(n_states):
                step = log_transmat[state, path[frame + 1]] if frame < last else 0.0
                if scores[frame, state] + step > best:
                    best, path[frame] = scores[frame, state] + step, state
    return path


@kernel
def _walk(steps: np.ndarray, draws: np.ndarray) -> np.ndarray:
    path = np.empty(len(draws), np.int64)
    previous = n_states = steps.shape[1]
    for frame in range(len(draws)):
        state = 0
        while state < n_states - 1 and steps[previous, state] <= draws[frame]:
            state += 1
        path[frame] = previous = state
    return path
