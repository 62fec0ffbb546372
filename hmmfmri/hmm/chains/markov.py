"""The Markov chain: forward-backward, Viterbi and sampling on a table of log-likelihoods."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from hmmfmri.hmm.kernels.simd import (
    LANES,
    aligned,
    exp,
    item,
    kernel,
    load,
    maximum,
    padded,
    store,
    total,
    zeros,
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

    posteriors: np.ndarray  # frames x states, padded to whole vectors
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

    def smooth(self, table: np.ndarray, bounds: np.ndarray) -> Smoothed:
        transmat = self.transmat
        n_states = len(transmat)
        evidence, peaks = exponentiate(table, n_states)
        posteriors, scales = _forward(
            evidence, bounds, padded(np.vstack([transmat, self.startprob]))
        )
        pairs = _backward(evidence, bounds, padded(transmat.T), posteriors, scales)
        starts = posteriors[bounds[:-1], :n_states].sum(axis=0)
        counts = ChainCounts(starts, pairs[:, :n_states] * transmat)
        return Smoothed(posteriors, np.log(scales) + peaks, counts)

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
def exponentiate(table: np.ndarray, n_states: int) -> tuple[np.ndarray, np.ndarray]:
    """Likelihoods relative to each frame's best, and the logarithm of that best."""
    evidence, peaks = aligned(len(table), table.shape[1], table), np.empty(len(table))
    for frame in range(len(table)):
        peak = table[frame, 0]
        for state in range(1, n_states):
            peak = max(peak, item(table, frame, state))
        peaks[frame] = peak
        for lane in range(0, table.shape[1], LANES):
            # Padding columns may lie above the peak; the chain multiplies them by zero.
            drop = maximum(peak - load(table, frame, lane), 0.0)
            store(evidence, frame, lane, exp(maximum(0.0 - drop, _LOWEST), False))
    return evidence, peaks


@kernel
def _forward(
    evidence: np.ndarray, bounds: np.ndarray, steps: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Filtered probabilities, each row summing to its scale. `steps` ends with the start row."""
    n_states, width = len(steps) - 1, steps.shape[1]
    filtered, scales = aligned(len(evidence), width, evidence), np.empty(len(evidence))
    for run in range(len(bounds) - 1):
        inverse = 1.0
        for frame in range(bounds[run], bounds[run + 1]):
            mass = zeros(steps)
            for lane in range(0, width, LANES):
                if frame == bounds[run]:
                    predicted = load(steps, n_states, lane)
                else:
                    predicted = zeros(steps)
                    for state in range(n_states):
                        predicted += item(filtered, frame - 1, state) * load(steps, state, lane)
                # Dividing one frame late keeps the division off the recursion's critical path.
                joint = predicted * (load(evidence, frame, lane) * inverse)
                store(filtered, frame, lane, joint)
                mass += joint
            scales[frame] = total(mass)
            inverse = 1 / scales[frame]
    return filtered, scales


@kernel
def _backward(
    evidence: np.ndarray,
    bounds: np.ndarray,
    reverse: np.ndarray,
    filtered: np.ndarray,
    scales: np.ndarray,
) -> np.ndarray:
    """Turn `filtered` into posteriors in place. Returns pair counts over transition probability."""
    n_states, width = reverse.shape
    pairs = aligned(n_states, width, evidence)
    pairs[:] = 0
    for run in range(len(bounds) - 1):
        last = bounds[run + 1] - 1
        for frame in range(last, bounds[run] - 1, -1):
            inverse = 1 / scales[frame]
            # From here on, a finished frame's row of `evidence` holds its message to the past.
            if frame < last:
                for lane in range(0, width, LANES):
                    message = load(evidence, frame + 1, lane) * inverse
                    for state in range(n_states):
                        count = load(pairs, state, lane) + item(filtered, frame, state) * message
                        store(pairs, state, lane, count)
            for lane in range(0, width, LANES):
                future = zeros(reverse)
                if frame == last:
                    future += 1.0
                else:
                    for state in range(n_states):
                        future += item(evidence, frame + 1, state) * load(reverse, state, lane)
                store(evidence, frame, lane, future * (load(evidence, frame, lane) * inverse))
                store(filtered, frame, lane, future * (load(filtered, frame, lane) * inverse))
    return pairs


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
