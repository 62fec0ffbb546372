"""The switching vector autoregression with explicit durations."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmmfmri.hmm.blocks import Block
from hmmfmri.hmm.chains.durations import FAMILIES, Durations
from hmmfmri.hmm.chains.markov import MarkovChain
from hmmfmri.hmm.chains.semimarkov import SegmentChain, SegmentValues
from hmmfmri.hmm.emissions.autoregressive import (
    COVARIANCE_TYPES,
    Autoregression,
    Regression,
    autoregressive_problem,
    join_regression,
    whitening_of,
)
from hmmfmri.hmm.estimators.unsupervised import HMM
from hmmfmri.hmm.fitting.em import Ascent, Model, Problem
from hmmfmri.hmm.kernels import lagged

_SETTLED = 1e-4  # nats a frame; the Markov fit has only to find the states


@dataclass(repr=False, eq=False, kw_only=True)
class SegmentHMM(HMM):
    """A visit to state k lasts a time drawn from `durations_[k]`; then `transmat_` picks another.

    Meanwhile x[t] = `intercepts_[k]` + sum_l `ar_coefs_[k, l]` @ x[t - 1 - l] + N(0, `covars_[k]`).
    A run's first and last visits are censored. A frame adds no evidence if it or one of its lags
    has a missing value.

    Parameters
    ----------
    n_states : int, default=6
        Fitted states are ordered by falling occupancy.
    lags : int, default=1
        The order of the autoregression. 0 is the explicit-duration Gaussian HMM.
    duration : {"negative-binomial", "poisson", "nonparametric", "geometric"}
        The family of the visits' lengths; the first two are shifted by one frame.
    max_duration : int, default=50
        The columns of `durations_`. The last holds all longer visits, which go on for each further
        frame with probability `duration_tail_`.
    covariance_type : str, default="full"
        As in `GaussianHMM`.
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
    durations_ : ndarray of shape (states, max_duration)
    duration_tail_, mean_durations_ : ndarrays of shape (states,)
    intercepts_ : ndarray of shape (states, channels)
    ar_coefs_ : ndarray of shape (states, lags, channels, channels)
    covars_ : ndarray of shape (states, channels, channels)
    startprob_, transmat_ : ndarrays of shape (states,) and (states, states)
        The probability of the first state, and of each state after the row's.
    converged_, n_iter_, n_parameters_ : bool, int and int
        Whether EM stopped before `max_iter`, its steps, and the model's free parameters.
    n_features_in_, feature_names_in_ : int and ndarray
        The channels of `fit`, and their names if it was given DataFrames.

    References
    ----------
    Yu SZ (2010). Hidden semi-Markov models. Artificial Intelligence 174(2), 215-243.

    Examples
    --------
    >>> import numpy as np
    >>> from hmmfmri import SegmentHMM
    >>> levels = np.tile(np.repeat([0.0, 5.0], [30, 10]), 5)[:, None]
    >>> run = levels + np.random.default_rng(0).normal(size=(200, 3))
    >>> model = SegmentHMM(2, lags=0, random_state=0).fit([run])
    >>> model.mean_durations_.round(-1).tolist()
    [30.0, 10.0]
    """

    lags: int = 1
    duration: str = "negative-binomial"
    max_duration: int = 50
    covariance_type: str = "full"

    @property
    def mean_durations_(self) -> np.ndarray:
        """Each state's mean visit, in frames."""
        return self._chain().durations.mean

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._require_number("n_states", 2)
        self._require_number("lags", 0)
        self._require_number("max_duration", 2)
        self._require_choice("duration", *FAMILIES)
        self._require_choice("covariance_type", *COVARIANCE_TYPES)

    def _encode(self, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return lagged.encode(run, self.lags)

    def _problem(self, blocks: Sequence[Block]) -> Problem:
        return autoregressive_problem(blocks, self._terms, self.lags, self.covariance_type)

    @property
    def _leaving_parameters(self) -> int:
        counts = {"negative-binomial": 2, "nonparametric": self.max_duration}
        return self.n_states - 2 + counts.get(self.duration, 1)  # no state follows itself

    def _finish(self, ascent: Ascent) -> Ascent:
        """States are found under a Markov chain, which is cheaper and commits to no length."""
        markov = ascent.run(_SETTLED)
        return super()._finish(Ascent(markov.problem, self._with_durations(markov.model)))

    def _with_durations(self, model: Model) -> Model:
        emission, chain = model
        assert isinstance(chain, MarkovChain)
        return Model(emission, SegmentChain.like(chain, self.duration, self.max_duration))

    def _chain(self) -> SegmentChain:
        jumps = super()._chain()
        table = self._require_shape("durations_", self.n_states, self.max_duration)
        table, tail = Durations.of(table, self._require_shape("duration_tail_", self.n_states))
        logits = np.log(np.column_stack([table, tail / (1 - tail)]))
        values = SegmentValues(jumps.values.start, jumps.values.transitions, logits)
        return SegmentChain(values, "nonparametric", self.max_duration)

    def _keep_chain(self, chain: SegmentChain) -> None:
        super()._keep_chain(chain.jumps)
        self.durations_, self.duration_tail_ = chain.durations

    def _emission(self) -> Autoregression:
        size = np.shape(self.intercepts_)[-1]
        regression = join_regression(
            self._require_shape("intercepts_", self.n_states, size),
            self._require_shape("ar_coefs_", self.n_states, self.lags, size, size),
        )
        covariances = self._require_shape("covars_", self.n_states, size, size)
        return Autoregression(Regression(regression, whitening_of(covariances)))

    def _keep_emission(self, emission: Autoregression) -> None:
        regression, size = emission.values.regression, emission.n_channels
        by_lag = regression[:, :, 1:].reshape(self.n_states, size, self.lags, size)
        self.intercepts_: np.ndarray = regression[:, :, 0]
        self.ar_coefs_ = by_lag.swapaxes(1, 2)[:, ::-1].copy()
        self.covars_ = emission.covariances
