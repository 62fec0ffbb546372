"""The coupled-CPD HMM: every channel emits its own symbols, and all share one chain."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.hmm.blocks import Block
from hmmfmri.hmm.chains.markov import MarkovChain
from hmmfmri.hmm.emissions.categorical import UNSEEN, Categorical, SymbolLogits
from hmmfmri.hmm.estimators.unsupervised import HMM, Seed
from hmmfmri.hmm.fitting import moments
from hmmfmri.hmm.fitting.em import Ascent, Model, Problem
from hmmfmri.hmm.fitting.starts import resampling
from hmmfmri.hmm.kernels.simd import padded
from hmmfmri.hmm.kernels.symbols import tally
from hmmfmri.hmm.parallel import add_up
from hmmfmri.limits import MAX_BINS
from hmmfmri.signals.discretise import discretise, quantile_edges


def _as_symbols(run: np.ndarray, n_symbols: int) -> np.ndarray:
    """Bytes, with `n_symbols` for NaN."""
    if run.dtype.kind != "f" and 0 <= run.min(initial=0) <= run.max(initial=0) < n_symbols:
        return run.astype(np.uint8)
    if (wrong := (run < 0) | (run >= n_symbols) | (run > np.floor(run))).any():
        raise InputError(
            f"With n_bins=None, values must be symbols 0..{n_symbols - 1} or NaN; got "
            f"{run[wrong][0]}. Set n_bins to cut continuous values into bins."
        )
    return np.fmin(run, np.uint8(n_symbols)).astype(np.uint8)


@dataclass(repr=False, eq=False, kw_only=True)
class CoupledCPDHMM(HMM):
    """In state k, channel d shows symbol m with probability `emissionprob_[d, k, m]`.

    A missing value is marginalised. For BOLD, see `fit_states` and `Preparation`.

    Parameters
    ----------
    n_states : int, default=6
        Fitted states are ordered by falling occupancy.
    n_bins : int or None, default=4
        Quantile bins for each channel. With None, the input already holds symbols 0..M-1.
    solver : {"coupled", "uncoupled", "baum-welch"}, default="coupled"
        Decompose all cross-channel probability tensors together; or each channel's own, which
        needs at least as many symbols as states; or run EM from random starts.
    refine : bool, default=True
        Finish a decomposition with EM.
    n_restarts : int, optional
        The most starts that the search may use; 1 means one start and no search.
    exhaustive : bool, default=False
        Search until several starts have reached the highest optimum. That is more repeatable for
        states with few parameters, and slow for others.
    max_iter, tol : int and float, default=500 and 1e-5
        EM stops after `max_iter` steps, or when two in a row gain under `tol` nats a frame.
    shrinkage : float or "auto", default="auto"
        Pseudo-frames of the pooled data that each state is given.
    frame_weight : float, default=1
        The share of an independent observation that a frame counts for; see `Preparation`.
    random_state : int or generator, optional
        Seeds the starts, and `sample`.

    Attributes
    ----------
    emissionprob_ : ndarray of shape (channels, states, symbols)
    bin_edges_ : ndarray of shape (channels, n_bins - 1)
    startprob_, transmat_ : ndarrays of shape (states,) and (states, states)
        The probability of the first state, and of each state after the row's.
    converged_, n_iter_, n_parameters_ : bool, int and int
        Whether EM stopped before `max_iter`, its steps, and the model's free parameters.
    n_features_in_, feature_names_in_ : int and ndarray
        The channels of `fit`, and their names if it was given DataFrames.

    References
    ----------
    Anandkumar A, Ge R, Hsu D, Kakade SM, Telgarsky M (2014). Tensor decompositions for learning
    latent variable models. Journal of Machine Learning Research 15, 2773-2832.

    Examples
    --------
    >>> import numpy as np
    >>> from hmmfmri import CoupledCPDHMM
    >>> levels = np.tile(np.repeat([0.0, 5.0], [30, 10]), 5)[:, None]
    >>> run = levels + np.random.default_rng(0).normal(size=(200, 3))
    >>> model = CoupledCPDHMM(2, random_state=0).fit([run])
    >>> model.predict([run])[0][27:33].tolist()
    [0, 0, 0, 1, 1, 1]
    """

    n_bins: int | None = 4
    solver: str = "coupled"
    refine: bool = True
    _training_alphabet: tuple[int, ...] = field(default=(), init=False)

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
            Symbols, or with `n_bins` the middles of their bins.
        states : ndarray of shape (frames,)
        """
        symbols, path = super().sample(n_frames, random_state)
        if self.n_bins is None:
            return symbols, path
        edges = self.bin_edges_
        width = np.ptp(edges, axis=1, keepdims=True) / edges.shape[1]
        width[width == 0] = 1
        walls = np.hstack([edges[:, :1] - width, edges, edges[:, -1:] + width])
        centres = (walls[:, :-1] + walls[:, 1:]) / 2
        return np.take_along_axis(centres.T, symbols, axis=0), path

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._require_number("n_bins", 2, MAX_BINS, also=(None,))
        self._require_choice("solver", "coupled", "uncoupled", "baum-welch")
        self._require_choice("refine", False, True)

    def _prepare(self, runs: Sequence[np.ndarray]) -> None:
        if self.n_bins is None:
            n_symbols = int(max(np.fmax.reduce(run, axis=None, initial=0) for run in runs)) + 1
        else:
            n_symbols = self.n_bins
            self.bin_edges_ = quantile_edges(runs, n_symbols)
        if n_symbols > MAX_BINS:
            raise InputError(
                f"With n_bins=None, symbols go up to {MAX_BINS - 1}; got {n_symbols - 1}."
            )
        n_channels = 1 if self.solver == "uncoupled" else runs[0].shape[1]
        most = n_channels * (n_symbols - 1) + 1
        if self.solver != "baum-welch" and self.n_states > most:
            raise InputError(
                f"The {self.solver} solver can tell at most {most} states apart with {n_symbols} "
                f"symbols in {n_channels} channel(s), not {self.n_states}. Use fewer states or "
                "more bins."
            )
        self._training_alphabet = runs[0].shape[1], n_symbols

    @property
    def _alphabet(self) -> tuple[int, ...]:
        """The numbers of channels and of symbols: the data's while fitting, then the model's."""
        return self._training_alphabet or np.shape(self.emissionprob_)[::2]

    def _encode(self, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        n_channels, n_symbols = self._alphabet
        if self.n_bins is not None:
            edges = np.reshape(self.bin_edges_, (n_channels, n_symbols - 1))
            symbols = np.minimum(discretise(run, edges), n_symbols)
        else:
            symbols = _as_symbols(run, n_symbols)
        return symbols, symbols.min(axis=1) < n_symbols

    def _problem(self, blocks: Sequence[Block]) -> Problem:
        n_channels, n_symbols = self._alphabet
        counts = add_up(
            lambda block: tally(block.values, padded(block.usable[:, None]), n_symbols), blocks
        )
        pool = counts[None, :, :, 0]
        if (np.count_nonzero(pool, axis=2) < 2).all():
            raise InputError("Every channel is constant, so there are no states to find.")
        pooled = Categorical(SymbolLogits(np.log(pool + UNSEEN)), pool)
        return Problem(blocks, pooled, n_channels * (n_symbols - 1), *self._terms)

    def _solve(
        self, runs: Sequence[np.ndarray], problem: Problem, generator: np.random.Generator
    ) -> Ascent:
        if self.refine or self.solver == "baum-welch":
            return super()._solve(runs, problem, generator)
        return Ascent(problem, self._decompose(problem, generator, resample=False), final=True)

    def _start(self, problem: Problem, generator: np.random.Generator) -> Model:
        if self.solver == "baum-welch":
            return super()._start(problem, generator)
        return self._decompose(problem, generator, resample=self.n_restarts != 1)

    def _decompose(self, problem: Problem, generator: np.random.Generator, resample: bool) -> Model:
        _, n_symbols = self._alphabet
        weights = [
            resampling(len(block.usable), generator) if resample else np.ones(len(block.usable))
            for block in problem.blocks
        ]
        if self.solver == "uncoupled":
            estimates = [
                moments.uncoupled(problem.blocks, n_symbols, self.n_states, weights, generator)
            ]
        else:
            triples = moments.Triples(problem.blocks, n_symbols, weights)
            estimates = moments.coupled(triples, self.n_states, generator)
        models = [
            Model(
                Categorical.of(estimate.emissions, problem.pooled.pool),
                MarkovChain.of(estimate.pairs.sum(axis=1), estimate.transmat),
            )
            for estimate in estimates
        ]
        return max(models, key=lambda model: problem.expect(model, 0).objective)

    def _emission(self) -> Categorical:
        n_channels, _, n_symbols = np.shape(self.emissionprob_)
        return Categorical.of(
            self._require_shape("emissionprob_", n_channels, self.n_states, n_symbols)
        )

    def _keep_emission(self, emission: Categorical) -> None:
        self.emissionprob_ = np.ascontiguousarray(emission.probabilities)
