"""Fitting, decoding and sampling for every model that learns its states without labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.hmm.blocks import Block, count_usable, pack, thin
from hmmfmri.hmm.estimators.base import Decoding, Estimator
from hmmfmri.hmm.fitting.em import Ascent, Model, Problem, Terms, weighted_table
from hmmfmri.hmm.fitting.search import anchored, exhaust, search
from hmmfmri.hmm.fitting.starts import from_weights, random_start
from hmmfmri.hmm.parallel import ordered_map, threads
from hmmfmri.hmm.runs import as_list, check_runs, first_names, without_targets
from hmmfmri.limits import MAX_STATES

Result = TypeVar("Result")
Seed = int | np.random.Generator | np.random.RandomState | None
Solver = Callable[["HMM", Sequence[np.ndarray], Problem], Ascent]

# The search looks at this many frames for each state; only its result sees all the data.
_SEARCH_FRAMES = 10_000
_WORTH_THINNING = 0.7  # a larger share of the frames saves less than a second problem costs
_MIN_FRAMES_PER_STATE = 3
_LEAST_FRAME_WEIGHT = 0.001  # at 0 the data would have no say


def as_generator(seed: Seed) -> np.random.Generator:
    """scikit-learn's users may pass a `RandomState`, which cannot spawn the starts' streams."""
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**31))
    return np.random.default_rng(seed)


def decode_block(chain: Any, table: np.ndarray, block: Block) -> list[Decoding]:
    smoothed = chain.smooth(table, block.bounds)
    parts = (
        chain.best_path(table, block.bounds),
        np.ascontiguousarray(smoothed.posteriors[:, : len(chain.values.start)]),
        np.where(block.usable, smoothed.log_likelihood, np.nan),
    )
    return list(map(Decoding, *map(block.split, parts)))


@dataclass(repr=False, eq=False)
class HMM(Estimator, ABC):
    """A hidden Markov model fitted by EM to many runs at once. Subclasses document it."""

    n_states: int = 6
    _: KW_ONLY
    n_restarts: int | None = None
    exhaustive: bool = False
    max_iter: int = 500
    tol: float = 1e-5
    shrinkage: float | str = "auto"
    frame_weight: float = 1.0
    random_state: Seed = None

    def fit(self, runs: Iterable[Any], y: Any = None, *, lengths: Any = None) -> Self:
        """Learn the model. If that fails, the earlier one stays.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            Frames x channels, of any lengths. NaN, `pd.NA` and masked values are missing.
        y : optional
            Ignored if it has an entry for each of `runs`, as scikit-learn's tools pass it.
            Otherwise it is `lengths`, as in hmmlearn.
        lengths : list of int, optional
            The frames of each run, where `runs` is one table that holds them end to end.

        Returns
        -------
        self
        """
        runs = without_targets(runs, y, lengths)
        generator = as_generator(self.random_state)
        return self._fit(
            runs, lambda draft, arrays, problem: draft._solve(arrays, problem, generator)
        )

    def fit_from(
        self, runs: Iterable[Any], posteriors: Sequence[np.ndarray], *, hold: bool = False
    ) -> Self:
        """Learn the model from known states, in place of a search.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            As in `fit`.
        posteriors : list of arrays
            For each run, the frames x states probabilities to start from, such as another model's.
        hold : bool
            Keep the states near `posteriors`, as a consensus fit does. Otherwise EM is free.

        Returns
        -------
        self
        """

        def solve(draft: HMM, arrays: Sequence[np.ndarray], problem: Problem) -> Ascent:
            if list(map(np.shape, posteriors)) != [(len(run), self.n_states) for run in arrays]:
                raise InputError(f"posteriors must be frames x {self.n_states} for each run.")
            weights = np.concatenate(posteriors, dtype=np.float32).T * problem.usable
            model = from_weights(problem, weights, problem.state_parameters / problem.n_frames)
            return draft._finish(Ascent(replace(problem, anchor=weights if hold else None), model))

        return self._fit(runs, solve)

    def _fit(self, runs: Iterable[Any], solve: Solver) -> Self:
        runs = as_list(runs)
        with self._learning(first_names(runs)) as draft:
            draft._learn(check_runs(runs), solve)
        return self

    def _learn(self, arrays: Sequence[np.ndarray], solve: Solver) -> None:
        if sum(map(len, arrays)) == 1:
            raise InputError("One sample cannot carry states: give frames x channels; n_samples=1.")
        with threads():
            self._prepare(arrays)
            problem = self._pose(arrays)
            ascent = solve(self, arrays, problem)
            self.objective_ = ascent.plain_objective()
        order = np.argsort(-ascent.current.occupancy, kind="stable")
        emission, chain = ascent.model
        self._keep_emission(
            replace(emission, values=emission.values._make(each[order] for each in emission.values))
        )
        self._keep_chain(chain.reordered(order))
        self.n_features_in_ = arrays[0].shape[1]
        self.n_iter_ = ascent.n_iter
        self.converged_ = bool(ascent.converged(self.tol)) and ascent.n_iter < self.max_iter
        self.history_ = np.array(ascent.history)
        self.consensus_ = ascent.problem.anchor is not None
        self.shrinkage_ = ascent.current.extra * problem.n_frames
        per_state = problem.state_parameters + self._leaving_parameters
        self.n_parameters_ = self.n_states * (per_state + 1) - 1 + problem.shared_parameters

    def decode(self, runs: Iterable[Any], lengths: Any = None) -> list[Decoding]:
        """Each run's path, posteriors and frame log-likelihoods, from one pass.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            Frames x channels. DataFrames' columns are matched to those of `fit` by name.
        lengths : list of int, optional
            As in `fit`.

        Returns
        -------
        list of Decoding
            With the fields `path`, `posteriors` and `log_likelihood`.
        """
        return self._apply(as_list(runs, lengths), decode_block)

    def predict(self, runs: Iterable[Any], lengths: Any = None) -> list[np.ndarray]:
        """Each run's most probable sequence of states (Viterbi), numbered from 0.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            Frames x channels. DataFrames' columns are matched to those of `fit` by name.
        lengths : list of int, optional
            As in `fit`.

        Returns
        -------
        list of arrays of shape (frames,)
        """
        return self._apply(
            as_list(runs, lengths),
            lambda chain, table, block: block.split(chain.best_path(table, block.bounds)),
        )

    def predict_proba(self, runs: Iterable[Any], lengths: Any = None) -> list[np.ndarray]:
        """Each state's probability in each frame, given the whole run.

        Parameters
        ----------
        runs : list of arrays or DataFrames
            Frames x channels. DataFrames' columns are matched to those of `fit` by name.
        lengths : list of int, optional
            As in `fit`.

        Returns
        -------
        list of arrays of shape (frames, states)
        """

        def visit(chain: Any, table: np.ndarray, block: Block) -> list[np.ndarray]:
            posteriors = chain.smooth(table, block.bounds).posteriors
            return block.split(np.ascontiguousarray(posteriors[:, : self.n_states]))

        return self._apply(as_list(runs, lengths), visit)

    def score(self, runs: Iterable[Any], y: Any = None, *, lengths: Any = None) -> float:
        """The total log-likelihood, in nats.

        Parameters
        ----------
        runs, y, lengths
            As in `fit`.

        Returns
        -------
        float
        """

        def visit(chain: Any, table: np.ndarray, block: Block) -> list[float]:
            return [chain.smooth(table, block.bounds).log_likelihood.sum()]

        return float(sum(self._apply(without_targets(runs, y, lengths), visit)))

    def sample(self, n_frames: int, random_state: Seed = None) -> tuple[np.ndarray, np.ndarray]:
        """Simulate one run.

        Parameters
        ----------
        n_frames : int
            Its length.
        random_state : int or generator, optional
            By default the model's own.

        Returns
        -------
        values : ndarray of shape (frames, channels)
        states : ndarray of shape (frames,)
        """
        if n_frames < 1:
            raise InputError(f"n_frames must be at least 1; got {n_frames}.")
        emission, chain = self._model()
        generator = as_generator(self.random_state if random_state is None else random_state)
        path = chain.sample(n_frames, generator)
        return emission.sample(path, generator), path

    def check_learnt(self) -> None:
        """Raise unless the parameters and the learnt attributes make a whole model."""
        self._check_parameters()
        self._encode(np.zeros((1, self._model().emission.n_channels)))

    def _model(self) -> Model:
        self._require_shape("startprob_", self.n_states)
        return Model(self._emission(), self._chain())

    def _apply(
        self, runs: Iterable[Any], visit: Callable[[Any, np.ndarray, Block], list[Result]]
    ) -> list[Result]:
        emission, chain = self._model()
        with threads():
            arrays = check_runs(runs, emission.n_channels, self._names, type(self).__name__)
            blocks = pack(arrays, self._encode)
            table = partial(weighted_table, emission, frame_weight=self.frame_weight)
            parts = ordered_map(lambda block: visit(chain, table(block), block), blocks)
            return [each for part in parts for each in part]

    def _check_parameters(self) -> None:
        self._require_number("n_states", 1, MAX_STATES)
        self._require_number("n_restarts", 1, also=(None,))
        self._require_choice("exhaustive", False, True)
        self._require_number("max_iter", 1)
        self._require_number("tol", 0, whole=False)
        self._require_number("shrinkage", 0, whole=False, also=("auto",))
        self._require_number("frame_weight", _LEAST_FRAME_WEIGHT, 1, whole=False)

    def _pose(self, runs: Sequence[np.ndarray]) -> Problem:
        blocks = pack(runs, self._encode)
        if (n_frames := count_usable(blocks)) < _MIN_FRAMES_PER_STATE * self.n_states:
            raise InputError(
                f"{n_frames} usable frames cannot carry {self.n_states} states. Give more data or "
                "fewer states, and check that no channel is missing throughout."
            )
        return self._problem(blocks)

    @property
    def _terms(self) -> Terms:
        return Terms(self.n_states, self.shrinkage, self.max_iter, self.frame_weight)

    @property
    def _leaving_parameters(self) -> int:
        """Those that say when one state is left, and for which other."""
        return self.n_states - 1

    def _solve(
        self, runs: Sequence[np.ndarray], problem: Problem, generator: np.random.Generator
    ) -> Ascent:
        return self._finish(self._first_steps(runs, problem, generator))

    def _finish(self, ascent: Ascent) -> Ascent:
        return ascent.run(self.tol)

    def _first_steps(
        self, runs: Sequence[np.ndarray], problem: Problem, generator: np.random.Generator
    ) -> Ascent:
        """The ascent to finish: from the one start, or from what the search found."""
        if self.n_restarts == 1 or self.n_states == 1:
            return Ascent(problem, self._start(problem, generator))
        method = exhaust if self.exhaustive else search
        find = partial(method, start=self._start, n_starts=self.n_restarts, generator=generator)
        share = _SEARCH_FRAMES * self.n_states / problem.n_frames
        if share > _WORTH_THINNING:
            return find(problem)
        found = find(self._pose(thin(runs, share)))
        emission, chain = found.run(self.tol).model
        ascent = Ascent(problem, Model(replace(emission, pool=problem.pooled.pool), chain))
        if found.problem.anchor is None:
            return ascent
        return anchored(
            problem, problem.posteriors(ascent.model), ascent.current.counts.transitions
        )

    def _start(self, problem: Problem, generator: np.random.Generator) -> Model:
        return random_start(problem, generator)

    def _prepare(self, runs: Sequence[np.ndarray]) -> None:  # most need nothing
        """Learn what `_encode` needs."""

    def _keep_chain(self, chain: Any) -> None:
        self.startprob_, self.transmat_ = chain.startprob, chain.transmat

    @abstractmethod
    def _encode(self, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A run as the emission reads it, and which of its frames add evidence."""

    @abstractmethod
    def _problem(self, blocks: Sequence[Block]) -> Problem: ...

    @abstractmethod
    def _emission(self) -> Any:
        """The emission that the public attributes describe."""

    @abstractmethod
    def _keep_emission(self, emission: Any) -> None:
        """Set the public attributes from a fitted emission."""
