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

_SETTLED = 1e-4


@dataclass(repr=False, eq=False, kw_only=True)
class SegmentHMM(HMM):
    """A visit to state k lasts a time drawn from `durations_[k]`; then `transmat_` picks another.

    Meanwhile x[t] = `intercepts_[k]` + sum_l `ar_coefs_[k, l]` @ x[t - 1 - l] + N(0, `covars_[k]`).
    A run's first and last visits are censored. A frame adds no evidence if it or one of its lags
    has a missing value. `HMM` has the common parameters.

    Parameters
    ----------
    lags
        The order of the autoregression. 0 is the explicit-duration Gaussian HMM.
    duration
        "negative-binomial", "poisson" (each plus one frame), "nonparametric" or "geometric".
    max_duration
        The columns of `durations_`. The last holds all longer visits, which go on for each further
        frame with probability `duration_tail_`.
    covariance_type
        As in `GaussianHMM`.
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
