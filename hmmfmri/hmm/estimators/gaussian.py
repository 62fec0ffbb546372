"""The Gaussian HMM."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.hmm.blocks import Block
from hmmfmri.hmm.emissions.autoregressive import (
    COVARIANCE_TYPES,
    SHARED,
    Autoregression,
    Regression,
    autoregressive_problem,
    whitening_of,
)
from hmmfmri.hmm.estimators.unsupervised import HMM
from hmmfmri.hmm.fitting.em import Problem
from hmmfmri.hmm.kernels import lagged


@dataclass(repr=False, eq=False, kw_only=True)
class GaussianHMM(HMM):
    """In state k, a frame is drawn from N(`means_[k]`, `covars_[k]`).

    A frame with any missing value adds no evidence. For BOLD, see `fit_states` and `Preparation`.

    Parameters
    ----------
    n_states : int, default=6
        Fitted states are ordered by falling occupancy.
    covariance_type : {"full", "diag", "tied", "spherical"}, default="full"
        Each state's own, whole or diagonal; one that all states share; or one variance in all
        states and channels.
    zero_mean : bool, default=False
        Hold the means at zero, so that states differ in covariance alone.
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
    means_ : ndarray of shape (states, channels)
    covars_ : ndarray of shape (states, channels, channels)
        Of this shape for every `covariance_type`.
    startprob_, transmat_ : ndarrays of shape (states,) and (states, states)
        The probability of the first state, and of each state after the row's.
    converged_, n_iter_, n_parameters_ : bool, int and int
        Whether EM stopped before `max_iter`, its steps, and the model's free parameters.
    n_features_in_, feature_names_in_ : int and ndarray
        The channels of `fit`, and their names if it was given DataFrames.

    References
    ----------
    Rabiner LR (1989). A tutorial on hidden Markov models and selected applications in speech
    recognition. Proceedings of the IEEE 77(2), 257-286.

    Examples
    --------
    >>> import numpy as np
    >>> from hmmfmri import GaussianHMM
    >>> levels = np.tile(np.repeat([0.0, 5.0], [30, 10]), 5)[:, None]
    >>> run = levels + np.random.default_rng(0).normal(size=(200, 3))
    >>> model = GaussianHMM(2, random_state=0).fit([run])
    >>> model.predict([run])[0][27:33].tolist()
    [0, 0, 0, 1, 1, 1]
    """

    covariance_type: str = "full"
    zero_mean: bool = False

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._require_choice("covariance_type", *COVARIANCE_TYPES)
        self._require_choice("zero_mean", False, True)
        if self.zero_mean and self.covariance_type in SHARED and self.n_states > 1:
            raise InputError("With zero means and a shared covariance, all states are the same.")

    def _encode(self, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return lagged.encode(run, 0)

    def _problem(self, blocks: Sequence[Block]) -> Problem:
        form = self.covariance_type, self.zero_mean
        return autoregressive_problem(blocks, self._terms, 0, *form)

    def _emission(self) -> Autoregression:
        size = np.shape(self.means_)[-1]
        means = self._require_shape("means_", self.n_states, size)
        covariances = self._require_shape("covars_", self.n_states, size, size)
        return Autoregression(Regression(means[:, :, None], whitening_of(covariances)))

    def _keep_emission(self, emission: Autoregression) -> None:
        self.means_: np.ndarray = emission.values.regression[:, :, 0]
        self.covars_ = emission.covariances
