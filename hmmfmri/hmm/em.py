"""The one EM loop, and the two seams that it joins: emissions and chains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from hmmfmri.hmm.blocks import Block, count_usable
from hmmfmri.hmm.markov import Smoothed
from hmmfmri.hmm.parallel import add_up, ordered_map
from hmmfmri.hmm.simd import padded

Arrays = tuple[np.ndarray, ...]

# Under automatic shrinkage, states this close to the pooled model (nats a frame) get half the
# largest pull.
_CLOSE = 0.5
_HALVINGS = 5


class Emission(Protocol):
    """A frozen dataclass that scores frames under each state."""

    @property
    def values(self) -> Arrays:
        """The parameters, states first, in a form where any nearby value is valid too."""

    @property
    def n_channels(self) -> int: ...

    def sample(self, path: np.ndarray, generator: np.random.Generator) -> np.ndarray: ...

    def table(self, block: Block) -> np.ndarray:
        """Frames x states log-likelihoods, padded to whole vectors; zeros for unusable frames."""

    def accumulate(self, block: Block, weights: np.ndarray, extra: float) -> Arrays:
        """Statistics that add up over blocks, for padded `weights` that are 0 where unusable."""

    def update(self, statistics: Arrays, extra: float) -> Self:
        """Better parameters. Shrinkage adds `extra` to each weight, here or in `accumulate`."""


class Chain(Protocol):
    """A frozen dataclass that turns an emission's table into states."""

    @property
    def values(self) -> Arrays: ...
    def smooth(self, table: np.ndarray, bounds: np.ndarray) -> Smoothed: ...
    def best_path(self, table: np.ndarray, bounds: np.ndarray) -> np.ndarray: ...
    def update(self, counts: Arrays) -> Self: ...
    def reordered(self, order: np.ndarray) -> Self: ...
    def log_prior(self) -> float: ...
    def sample(self, n_frames: int, generator: np.random.Generator) -> np.ndarray: ...
    def duration_probabilities(self, longest: int) -> np.ndarray: ...


class Model(NamedTuple):
    emission: Emission
    chain: Chain

    def towards(self, other: "Model", step: float) -> "Model":
        """The model `step` of the way to `other`; a negative step leads away from it."""

        def move(part: Any, goal: Any) -> Any:
            pairs = zip(part.values, goal.values, strict=True)
            return replace(
                part, values=tuple(here + step * (there - here) for here, there in pairs)
            )

        return Model(*map(move, self, other))


class Pass(NamedTuple):
    """What one pass over the data says of a model."""

    objective: float  # nats a usable frame
    extra: float  # the shrinkage that the model calls for, as a weight on each frame
    occupancy: np.ndarray
    statistics: Arrays
    counts: Arrays


@dataclass
class Problem:
    """The data, and the penalised likelihood to raise on it."""

    blocks: Sequence[Block]
    n_states: int
    pooled: Any  # the emission with one state, fitted to all frames
    state_parameters: int
    shrinkage: float | str
    # Makes a first emission from `pooled`'s statistics, where it is not of `pooled`'s kind.
    begin: Callable[[Arrays, float], Emission] | None = None
    n_frames: int = field(init=False)

    def __post_init__(self) -> None:
        self.n_frames = count_usable(self.blocks)
        score = add_up(lambda block: self.pooled.table(block)[:, 0].sum(), self.blocks)
        self._pooled_score = score / self.n_frames

    def shrink(self, distance: float) -> tuple[float, float]:
        """Pseudo-frames and penalty for states `distance` nats a frame from the pooled model.

        A fixed number of pseudo-frames is a penalty linear in the distance. The automatic one is
        logarithmic, as when the prior's strength is unknown and integrated out: states that lie
        far apart are left alone. Its slope gives the pseudo-frames, so EM still never falls.
        """
        if not isinstance(self.shrinkage, str):
            return max(self.shrinkage, 1e-6), self.shrinkage * distance
        half = self.state_parameters / 2
        growth = np.log1p(distance / _CLOSE) if distance > 0 else distance / _CLOSE
        return half / (_CLOSE + max(distance, 0)), half * growth

    def expect(self, model: Model, extra: float) -> Pass:
        def visit(block: Block) -> tuple[Arrays, ...]:
            table = model.emission.table(block)
            weights, log_likelihood, counts = model.chain.smooth(table, block.bounds)
            weights[~block.usable] = 0
            ones = np.ones(len(table))
            sums = log_likelihood.sum(), ones @ table, ones @ weights
            return sums, model.emission.accumulate(block, weights, extra), counts

        (likelihood, scores, occupancy), statistics, counts = add_up(visit, self.blocks)
        distance = self._pooled_score - scores[: self.n_states].mean() / self.n_frames
        pseudo_frames, penalty = self.shrink(distance)
        objective = likelihood + model.chain.log_prior() - self.n_states * penalty
        return Pass(
            float(objective) / self.n_frames if np.isfinite(objective) else -np.inf,
            pseudo_frames / self.n_frames,
            occupancy[: self.n_states] / self.n_frames,
            statistics,
            counts,
        )

    def emission_for(self, weights: np.ndarray, extra: float) -> Emission:
        """The emission that fits frames x states `weights`, which are 0 on unusable frames."""
        values = tuple(np.repeat(each, weights.shape[1], axis=0) for each in self.pooled.values)
        blank = replace(self.pooled, values=values)
        shares = np.split(weights, np.cumsum([len(block.usable) for block in self.blocks]))
        pairs = list(zip(self.blocks, shares, strict=False))
        statistics = add_up(lambda pair: blank.accumulate(pair[0], padded(pair[1]), extra), pairs)
        return (self.begin or blank.update)(statistics, extra)

    def posteriors(self, model: Model) -> np.ndarray:
        """Frames x states over all blocks; zeros for unusable frames."""

        def visit(block: Block) -> np.ndarray:
            smoothed = model.chain.smooth(model.emission.table(block), block.bounds)
            return smoothed.posteriors[:, : self.n_states] * block.usable[:, None]

        return np.concatenate(list(ordered_map(visit, self.blocks)))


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

    def converged(self, tol: float) -> bool:
        """Whether two steps in a row gained under `tol`, or no step gains at all."""
        return self._stuck or (self.n_iter > 1 and np.diff(self.history[-3:]).max() < tol)

    def run(self, max_iter: int, tol: float) -> Self:
        """Go on until convergence, or until `max_iter` steps have been taken in all."""
        while self.n_iter < max_iter and not self.converged(tol):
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
