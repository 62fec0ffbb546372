"""The explicit-duration chain.

The hidden variable is a state and a counter of the frames left in it, whose top value stands for
"M or more". The counters live in one small array that shifts each frame, so a pass costs
frames x states x (states + M) and stores only frames x states.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hmmfmri.hmm.chains import durations as families
from hmmfmri.hmm.chains.durations import Counts, Durations
from hmmfmri.hmm.chains.markov import (
    ChainCounts,
    Logits,
    MarkovChain,
    Smoothed,
    exponentiate,
    safe_log,
)
from hmmfmri.hmm.kernels.simd import (
    LINE,
    aligned,
    kernel,
    load_line,
    maximum,
    padded,
    store,
    total,
    zero_line,
)


class SegmentValues(NamedTuple):
    start: np.ndarray  # logits, states
    jumps: np.ndarray  # logits, states x states; the diagonal is not read
    durations: np.ndarray  # states x the family's parameters


@dataclass(frozen=True)
class SegmentChain:
    """A visit draws its duration, and then jumps to another state."""

    values: SegmentValues
    family: str
    longest: int

    @classmethod
    def like(cls, chain: MarkovChain, family: str, longest: int) -> Self:
        parameters = families.first_parameters(family, np.diag(chain.transmat), longest)
        return cls(SegmentValues(*chain.values, parameters), family, longest)

    @property
    def jumps(self) -> MarkovChain:
        """The chain of visits, which never stays."""
        start, jumps, _ = self.values
        return MarkovChain(Logits(start, np.where(np.eye(len(start), dtype=bool), -np.inf, jumps)))

    @property
    def durations(self) -> Durations:
        return families.distribution(self.family, self.values.durations, self.longest)

    def reordered(self, order: np.ndarray) -> Self:
        jumps = MarkovChain(Logits(self.values.start, self.values.jumps)).reordered(order)
        return replace(self, values=SegmentValues(*jumps.values, self.values.durations[order]))

    def smooth(self, table: np.ndarray, bounds: np.ndarray) -> Smoothed:
        transmat, durations, size = self.jumps.transmat, self.durations, len(self.values.start)
        opening = durations.remainder.table
        draws = padded(np.vstack([durations.table.T, opening.T, durations.tail]))
        evidence = aligned(*table.shape, table)
        peaks = exponentiate(table, size, evidence)
        counters = padded(np.zeros((self.longest + 1, size)))
        steps = padded(np.vstack([transmat, self.jumps.startprob]))
        posteriors, scales, *trace = _forward(evidence, bounds, steps, draws, counters)
        pairs, drawn, tail = _backward(
            evidence, bounds, padded(transmat.T), draws, counters, posteriors, scales, *trace
        )
        drawn = (drawn * draws[:-1]).T[:size]
        first, later = drawn[:, self.longest :], drawn[:, : self.longest]
        lengths = Counts(later, first, *tail[:, :size])
        counts = ChainCounts(first.sum(axis=1), pairs[:, :size] * transmat, lengths)
        return Smoothed(posteriors, np.log(scales) + peaks, counts)

    def best_path(self, table: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        durations, opening = self.durations, self.durations.remainder
        tables = np.log([[each.table, each.survival] for each in (durations, opening)])
        tables[:, 0, :, -1] += np.log1p(-durations.tail)
        start, jumps = safe_log(self.jumps.startprob), safe_log(self.jumps.transmat)
        np.fill_diagonal(jumps, -np.inf)
        runs = np.split(table, bounds[1:-1])
        tail = np.log(durations.tail)
        return np.concatenate([_viterbi(run, start, jumps, tables, tail) for run in runs])

    def update(self, counts: ChainCounts) -> Self:
        parameters = families.improve(self.family, self.values.durations, counts.durations)
        return replace(self, values=SegmentValues(*self.jumps.update(counts).values, parameters))

    def log_prior(self) -> float:
        return self.jumps.log_prior() + families.log_prior(self.family, self.durations)

    def sample(self, n_frames: int, generator: np.random.Generator) -> np.ndarray:
        visits = self.jumps.sample(n_frames, generator)
        lengths = self.durations.draw(visits, generator)
        lengths[:1] = self.durations.remainder.draw(visits[:1], generator)
        ends = np.minimum(lengths.cumsum(), n_frames)
        return np.repeat(visits, np.diff(ends, prepend=0))

    def duration_probabilities(self, longest: int) -> np.ndarray:
        return self.durations.extended(longest)


@kernel
def _forward(
    evidence: np.ndarray,
    bounds: np.ndarray,
    steps: np.ndarray,
    draws: np.ndarray,
    counters: np.ndarray,
) -> tuple[np.ndarray, ...]:
    """Filtered probabilities and their scales, and the mass that enters, ends and is in the tail.

    `steps` is the jumps, then the start. `draws` is the durations, the remainders, then the tail.
    """
    n_states, width, longest = len(steps) - 1, steps.shape[1], len(counters) - 1
    filtered, entering = np.empty(evidence.shape), np.empty(evidence.shape)
    ending, lingering = np.empty(evidence.shape), np.empty(evidence.shape)
    scales = np.empty(len(evidence))
    for run in range(len(bounds) - 1):
        counters[:], inverse = 0.0, 1.0
        for frame in range(bounds[run], bounds[run + 1]):
            opens, mass = frame == bounds[run], zero_line()
            for lane in range(0, width, LINE):
                entry = load_line(steps, n_states, lane) if opens else zero_line()
                for state in range(0 if opens else n_states):
                    entry += ending[frame - 1, state] * load_line(steps, state, lane)
                store(entering, frame, lane, entry * inverse)
                top, stay = (
                    load_line(counters, longest - 1, lane),
                    load_line(draws, 2 * longest, lane),
                )
                store(counters, longest - 1, lane, top * (1.0 - stay))
                store(counters, longest, lane, top * stay)
                factor, present = load_line(evidence, frame, lane) * inverse, zero_line()
                for left in range(longest):
                    draw = load_line(draws, left + longest * opens, lane)
                    joint = (load_line(counters, left + 1, lane) + entry * draw) * factor
                    store(counters, left, lane, joint)
                    present += joint
                store(filtered, frame, lane, present)
                store(ending, frame, lane, load_line(counters, 0, lane))
                store(lingering, frame, lane, load_line(counters, longest - 1, lane))
                mass += present
            scales[frame] = total(mass)
            inverse = 1 / scales[frame]
    return filtered, scales, entering, ending, lingering


@kernel
def _backward(
    evidence: np.ndarray,
    bounds: np.ndarray,
    reverse: np.ndarray,
    draws: np.ndarray,
    counters: np.ndarray,
    filtered: np.ndarray,
    scales: np.ndarray,
    entering: np.ndarray,
    ending: np.ndarray,
    lingering: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Turn `filtered` into posteriors. Jumps and draws are counted over their probabilities."""
    (n_states, width), longest = reverse.shape, len(counters) - 1
    pairs, drawn = np.zeros((n_states, width)), np.zeros((2 * longest, width))
    tail, onward = np.zeros((2, width)), np.zeros((1, width))
    for run in range(len(bounds) - 1):
        last = bounds[run + 1] - 1
        counters[:, :n_states] = 1.0
        for lane in range(0, width, LINE):
            store(filtered, last, lane, load_line(filtered, last, lane) / scales[last])
        for frame in range(last, bounds[run] - 1, -1):
            opens = frame == bounds[run]
            for lane in range(0, width, LINE):
                factor = load_line(evidence, frame, lane) * (1 / scales[frame])
                entry, future = load_line(entering, frame, lane), zero_line()
                for left in range(longest - 1, -1, -1):
                    message, row = load_line(counters, left, lane) * factor, left + longest * opens
                    store(counters, left + 1, lane, message)
                    store(drawn, row, lane, load_line(drawn, row, lane) + entry * message)
                    future += load_line(draws, row, lane) * message
                store(onward, 0, lane, future)
            if opens:
                break
            inverse = 1 / scales[frame - 1]
            for lane in range(0, width, LINE):
                future, jump = load_line(onward, 0, lane), zero_line()
                for state in range(n_states):
                    jump += onward[0, state] * load_line(reverse, state, lane)
                    count = (
                        load_line(pairs, state, lane) + ending[frame - 1, state] * inverse * future
                    )
                    store(pairs, state, lane, count)
                stay = load_line(draws, 2 * longest, lane)
                stays = load_line(counters, longest, lane) * stay
                leaves = load_line(counters, longest - 1, lane) * (1.0 - stay)
                store(counters, 0, lane, jump)
                store(counters, longest - 1, lane, stays + leaves)
                top = load_line(lingering, frame - 1, lane) * inverse
                store(tail, 0, lane, load_line(tail, 0, lane) + top * stays)
                store(tail, 1, lane, load_line(tail, 1, lane) + top * leaves)
                # Who was here a frame ago: those here now, less arrivals, plus departures.
                before = (
                    load_line(filtered, frame, lane) - load_line(entering, frame, lane) * future
                )
                before += load_line(ending, frame - 1, lane) * inverse * jump
                store(filtered, frame - 1, lane, maximum(before, 0.0))
    return pairs, drawn, tail


@kernel
def _viterbi(
    table: np.ndarray, start: np.ndarray, jumps: np.ndarray, tables: np.ndarray, tail: np.ndarray
) -> np.ndarray:
    """The best division of one run into visits.

    `tables[opens, cut]` scores a visit's length, where it may open the run or be cut by its end.
    """
    n_frames, n_states, longest = len(table), len(start), tables.shape[3]
    # The best score of entering a state at a frame, less the state's evidence up to there.
    entries, sources = np.empty((n_states, n_frames)), np.zeros((n_frames, n_states), np.int32)
    lengths = np.zeros((n_frames, n_states), np.int32)
    evidence, ends = np.zeros(n_states), np.zeros(n_states)
    long_score, long_length = np.full(n_states, -np.inf), np.zeros(n_states, np.int32)
    for frame in range(n_frames):
        cut = int(frame == n_frames - 1)
        for state in range(n_states):
            best = start[state] if frame == 0 else -np.inf
            for source in range(n_states if frame else 0):
                if ends[source] + jumps[source, state] > best:
                    best, sources[frame, state] = ends[source] + jumps[source, state], source
            entries[state, frame] = best - evidence[state]
        for state in range(n_states):
            evidence[state] += table[frame, state]
            long_score[state] += tail[state]
            long_length[state] += 1
            first = frame + 1 - longest
            if first >= 0:
                score = entries[state, first] + tables[int(first == 0), 0, state, longest - 1]
                if score > long_score[state]:
                    long_score[state], long_length[state] = score, longest
            unfinished = tables[0, cut, state, longest - 1] - tables[0, 0, state, longest - 1]
            best, lengths[frame, state] = long_score[state] + unfinished, long_length[state]
            for length in range(1, min(longest - 1, frame + 1) + 1):
                first = frame + 1 - length
                score = entries[state, first] + tables[int(first == 0), cut, state, length - 1]
                if score > best:
                    best, lengths[frame, state] = score, length
            ends[state] = best + evidence[state]
    path, stop, state = np.empty(n_frames, np.int64), n_frames, int(np.argmax(ends))
    while stop > 0:
        first = max(stop - lengths[stop - 1, state], 0)
        path[first:stop] = state
        stop, state = first, sources[first, state]
    return path
