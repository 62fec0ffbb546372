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

    A frame with any missing value adds no evidence. `HMM` has the common parameters.

    Parameters
    ----------
    covariance_type
        "full" or "diag" for each state's own; "tied" for one that all states share; "spherical"
        for one variance in all states and channels. `covars_` is always states x channels x
        channels.
    zero_mean
        Hold the means at zero, so that states differ in covariance alone.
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
