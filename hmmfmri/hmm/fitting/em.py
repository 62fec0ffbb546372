"""The one EM loop, and the two seams that it joins: emissions and chains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from hmmfmri.hmm.blocks import Block, count_usable
from hmmfmri.hmm.chains.markov import ChainCounts, MarkovChain, Smoothed
from hmmfmri.hmm.kernels.linear import column_sums
from hmmfmri.hmm.kernels.simd import padded
from hmmfmri.hmm.parallel import add_up, ordered_map

Arrays = tuple[np.ndarray, ...]

_FAR = 4.0  # nats a frame from the pooled model, at which automatic shrinkage is down to a quarter
_LEAST_FRAMES = 1e-6  # of shrinkage, so that a state without frames still has parameters
_HALVINGS = 5  # of a step that lowers the objective, before the ascent counts as finished
ANCHOR_WEIGHT = 5.0  # of an anchor's posteriors in the M-step, where the model's own have 1


class Emission(Protocol):
    """A frozen dataclass that scores frames under each state."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def values(self) -> Any:
        """A named tuple of arrays, states first, in a form where any nearby value is valid too."""

    @property
    def n_channels(self) -> int: ...

    def sample(self, path: np.ndarray, generator: np.random.Generator) -> np.ndarray: ...

    def table(self, block: Block) -> np.ndarray:
        """Frames x states log-likelihoods, padded to whole lines; zeros for unusable frames.

        With a `pool`, which only a fit has, what all states share may be spread over the frames.
        """

    def accumulate(self, block: Block, weights: np.ndarray, extra: float) -> Arrays:
        """Statistics that add up over blocks, for padded `weights` that are 0 where unusable."""

    def update(self, statistics: Arrays, extra: float) -> Self:
        """Better parameters. Shrinkage adds `extra` to each weight, here or in `accumulate`."""


class Chain(Protocol):
    """A frozen dataclass that turns an emission's table into states."""

    @property
    def values(self) -> Any: ...
    def smooth(self, table: np.ndarray, bounds: np.ndarray) -> Smoothed: ...
    def best_path(self, table: np.ndarray, bounds: np.ndarray) -> np.ndarray: ...
    def update(self, counts: ChainCounts) -> Self: ...
    def reordered(self, order: np.ndarray) -> Self: ...
    def log_prior(self) -> float: ...
    def sample(self, n_frames: int, generator: np.random.Generator) -> np.ndarray: ...
    def duration_probabilities(self, longest: int) -> np.ndarray: ...


def weighted_table(emission: Emission, block: Block, frame_weight: float) -> np.ndarray:
    """The emission's table, with each frame counted as `frame_weight` of an observation."""
    table = emission.table(block)
    if frame_weight != 1:
        table *= frame_weight
    return table


class Model(NamedTuple):
    emission: Emission
    chain: Chain

    def towards(self, other: "Model", step: float) -> "Model":
        """The model `step` of the way to `other`; a negative step leads away from it."""

        def move(part: Any, goal: Any) -> Any:
            pairs = zip(part.values, goal.values, strict=True)
            moved = (here + step * (there - here) for here, there in pairs)
            return replace(part, values=part.values._make(moved))

        return Model(*map(move, self, other))


class Pass(NamedTuple):
    """What one pass over the data says of a model."""

    objective: float  # nats a usable frame
    extra: float  # the shrinkage that the model calls for, as a weight on each frame
    occupancy: np.ndarray
    statistics: Arrays
    counts: ChainCounts


class Terms(NamedTuple):
    """What the estimator's parameters of these names ask of a fit."""

    n_states: int
    shrinkage: float | str
    max_iter: int
    frame_weight: float


class Effort(NamedTuple):
    """The short fits that a consensus is taken from. It gains more from many than from finished."""

    starts: int = 120
    steps: int = 20


@dataclass
class Problem:
    """The data, and the penalised likelihood to raise on it."""

    blocks: Sequence[Block]
    pooled: Any  # the emission with one state, fitted to all frames
    state_parameters: int
    n_states: int
    shrinkage: float | str
    max_iter: int  # for any one ascent
    frame_weight: float
    # Makes a first emission from `pooled`'s statistics, where it is not of `pooled`'s kind.
    begin: Callable[[Arrays, float], Emission] | None = None
    without_lags: "Problem | None" = None  # the same frames under a plain Gaussian emission
    anchor: np.ndarray | None = None  # states x frames posteriors that the emission is held near
    shared_parameters: int = 0  # those of the emission that belong to no one state
    effort: Effort = field(default_factory=Effort)
    n_frames: int = field(init=False)

    def __post_init__(self) -> None:
        self.n_frames = count_usable(self.blocks)
        score = add_up(lambda block: self.table(self.pooled, block)[:, 0].sum(), self.blocks)
        self._pooled_score = score / self.n_frames
        self._edges = np.cumsum([0, *(len(block.usable) for block in self.blocks)])

    def table(self, emission: Emission, block: Block) -> np.ndarray:
        return weighted_table(emission, block, self.frame_weight)

    def _part(self, weights: np.ndarray, index: int) -> np.ndarray:
        """One block's share of states x frames weights, as the kernels take it."""
        return padded(weights[:, self._edges[index] : self._edges[index + 1]].T)

    @property
    def usable(self) -> np.ndarray:
        return np.concatenate([block.usable for block in self.blocks])

    def shrink(self, distance: float) -> tuple[float, float]:
        """Pseudo-frames and penalty for states `distance` nats a frame from the pooled model.

        A fixed number of pseudo-frames is a penalty linear in the distance. The automatic penalty
        levels off, so that states which lie far apart are left alone. It is concave, and its slope
        gives the pseudo-frames, so EM still never falls.
        """
        if not isinstance(self.shrinkage, str):
            return max(self.shrinkage, _LEAST_FRAMES), self.shrinkage * distance
        most = min(2 * self.state_parameters, self.n_frames / self.n_states / 16)
        fading = 1 + max(distance, 0) / _FAR
        return max(most / fading**2, _LEAST_FRAMES), most * distance / fading

    def expect(self, model: Model, extra: float) -> Pass:
        def visit(index: int) -> tuple[Any, Arrays, ChainCounts]:
            block = self.blocks[index]
            table = self.table(model.emission, block)
            weights, log_likelihood, counts = model.chain.smooth(table, block.bounds)
            weights[block.gaps] = 0
            sums = log_likelihood.sum(), column_sums(table), column_sums(weights)
            if self.anchor is not None:
                pull = ANCHOR_WEIGHT * self._part(self.anchor, index)
                sums = sums[0] + np.vdot(pull, table), *sums[1:]
                weights += pull
            return sums, model.emission.accumulate(block, weights, extra), counts

        (likelihood, scores, occupancy), statistics, counts = add_up(visit, range(len(self.blocks)))
        distance = self._pooled_score - scores[: self.n_states].mean() / self.n_frames
        pseudo_frames, penalty = self.shrink(distance)
        objective = likelihood + model.chain.log_prior() - self.n_states * penalty
        objective /= 1 if self.anchor is None else 1 + ANCHOR_WEIGHT
        return Pass(
            float(objective) / self.n_frames if np.isfinite(objective) else -np.inf,
            pseudo_frames / self.n_frames,
            occupancy[: self.n_states] / self.n_frames,
            statistics,
            counts,
        )

    def emission_for(self, weights: np.ndarray, extra: float) -> Emission:
        """The emission that fits states x frames `weights`, which are 0 on unusable frames."""
        values = self.pooled.values._make(
            np.repeat(each, len(weights), axis=0) for each in self.pooled.values
        )
        blank = replace(self.pooled, values=values)
        statistics = add_up(
            lambda index: blank.accumulate(self.blocks[index], self._part(weights, index), extra),
            range(len(self.blocks)),
        )
        return (self.begin or blank.update)(statistics, extra)

    def posteriors(self, model: Model) -> np.ndarray:
        """States x frames over all blocks; zeros for unusable frames."""

        def visit(block: Block) -> np.ndarray:
            smoothed = model.chain.smooth(self.table(model.emission, block), block.bounds)
            return np.multiply(
                smoothed.posteriors.T[: self.n_states], block.usable, dtype=np.float32, order="C"
            )

        return np.hstack(list(ordered_map(visit, self.blocks)))


class Ascent:
    """EM from one start, with Nesterov's momentum. It can be paused and resumed.

    Real data has long, flat ridges, where plain EM takes hundreds of passes. A step that would
    lower the objective is taken again without momentum, and then shortened.
    """

    def __init__(self, problem: Problem, model: Model, *, final: bool = False) -> None:
        self.problem, self.model = problem, model
        self.current = problem.expect(model, 1 / problem.n_frames)
        self.history = [self.current.objective]
        self._target = model
        self._streak = 0
        self._stuck = final

    @property
    def objective(self) -> float:
        return self.current.objective

    @property
    def n_iter(self) -> int:
        return len(self.history) - 1

    def plain_objective(self) -> float:
        """The objective without an anchor's pull, which compares with that of any other fit."""
        if self.problem.anchor is None:
            return self.objective
        emission, chain = self.model
        if isinstance(chain, MarkovChain):
            chain = MarkovChain(chain.values)
        return replace(self.problem, anchor=None).expect(Model(emission, chain), 0).objective

    def converged(self, tol: float) -> bool:
        """Whether two steps in a row gained under `tol`, or no step gains at all."""
        return self._stuck or (self.n_iter > 1 and self.history[-1] - self.history[-3] < 2 * tol)

    def run(self, tol: float, pause_at: float = np.inf) -> Self:
        """Go on until convergence or the problem's limit, or pause after so many steps in all."""
        while self.n_iter < min(pause_at, self.problem.max_iter) and not self.converged(tol):
            self._step()
        return self

    def _step(self) -> None:
        current, previous = self.current, self._target
        self._target = target = Model(
            self.model.emission.update(current.statistics, current.extra),
            self.model.chain.update(current.counts),
        )
        self._streak += 1
        momentum = (self._streak - 2) / (self._streak + 1)
        if momentum > 0:
            if self._accept(target.towards(previous, -momentum)):
                return
            self._streak = 1
        shorter = (self.model.towards(target, 0.5**times) for times in range(1, _HALVINGS))
        self._stuck = not (self._accept(target) or any(map(self._accept, shorter)))

    def _accept(self, model: Model) -> bool:
        result = self.problem.expect(model, self.current.extra)
        if result.objective < self.objective:
            return False
        self.model, self.current = model, result
        self.history.append(result.objective)
        return True
