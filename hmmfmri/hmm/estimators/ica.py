"""HMM-ICA with generalised autoregressive sources."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hmmfmri.hmm.blocks import Block, pack
from hmmfmri.hmm.emissions.autoregressive import autoregressive_problem
from hmmfmri.hmm.emissions.sources import Sources, SourceValues, autoregressions, deviation
from hmmfmri.hmm.estimators.unsupervised import HMM, Solver
from hmmfmri.hmm.fitting.em import Effort, Problem
from hmmfmri.hmm.kernels import lagged
from hmmfmri.hmm.parallel import threads

# Its consensus is taken from Gaussian fits, which only have to point the way: more, and shorter.
_ROUGH = Effort(starts=240, steps=6)


@dataclass(repr=False, eq=False, kw_only=True)
class ICAHMM(HMM):
    """In state k, `unmixing_[k] @ (x - means_[k])` gives independent sources.

    Source i is an autoregression with coefficients `ar_coefs_[k, i]`. Its innovations have unit
    variance and a density proportional to exp(-b |e| ** `shape_[k, i]`): shape 1 is Laplace, and 2
    Gaussian. A state's sources are ordered by the variance that their innovations bring. A frame
    adds no evidence if it or one of its lags has a missing value.

    Parameters
    ----------
    n_states : int, default=6
        Fitted states are ordered by falling occupancy.
    lags : int, default=1
        The order of the autoregressions. 0 is plain HMM-ICA.
    predictive : bool, default=True
        Whether the autoregressions help to tell the states apart. If not, the sources themselves
        have the variance and the density above, in `sample` too, and `ar_coefs_` is learnt once
        the states are known. That suits states which differ in their means: predicting a frame
        from the last one absorbs those.
    n_restarts : int, optional
        The most starts that the search may use; 1 means one start and no search.
    exhaustive : bool, default=False
        Search until several starts have reached the highest optimum. That is more repeatable for
        states with few parameters, and slow for others.
    max_iter, tol : int and float, default=500 and 1e-4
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
    unmixing_, mixing_ : ndarrays of shape (states, channels, channels)
    ar_coefs_ : ndarray of shape (states, sources, lags)
    shape_ : ndarray of shape (states, sources)
    startprob_, transmat_ : ndarrays of shape (states,) and (states, states)
        The probability of the first state, and of each state after the row's.
    converged_, n_iter_, n_parameters_ : bool, int and int
        Whether EM stopped before `max_iter`, its steps, and the model's free parameters.
    n_features_in_, feature_names_in_ : int and ndarray
        The channels of `fit`, and their names if it was given DataFrames.

    References
    ----------
    Penny WD, Everson RM, Roberts SJ (2000). Hidden Markov independent component analysis. In
    Girolami M (ed.), Advances in Independent Component Analysis. Springer.

    Examples
    --------
    >>> import numpy as np
    >>> from hmmfmri import ICAHMM
    >>> levels = np.tile(np.repeat([0.0, 5.0], [30, 10]), 5)[:, None]
    >>> run = levels + np.random.default_rng(0).normal(size=(200, 3))
    >>> model = ICAHMM(2, predictive=False, random_state=0).fit([run])
    >>> model.mixing_.shape
    (2, 3, 3)
    """

    lags: int = 1
    predictive: bool = True
    tol: float = 1e-4  # sources that are nearly Gaussian can turn for ever, gaining only noise

    @property
    def mixing_(self) -> np.ndarray:
        """States x channels x sources: each source's map."""
        return np.linalg.inv(self.unmixing_)

    def spectra(self, frequencies: np.ndarray) -> np.ndarray:
        """Each source's power density.

        Parameters
        ----------
        frequencies : array
            In cycles a frame.

        Returns
        -------
        ndarray of shape (states, sources, frequencies)
        """
        delays = np.exp(-2j * np.pi * np.outer(np.arange(1, self.lags + 1), frequencies))
        return 1 / np.abs(1 - self.ar_coefs_ @ delays) ** 2

    @property
    def _scored_lags(self) -> int:
        return self.lags if self.predictive else 0

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._require_number("lags", 0)
        self._require_choice("predictive", False, True)

    def _learn(self, arrays: Sequence[np.ndarray], solve: Solver) -> None:
        super()._learn(arrays, solve)
        if self.lags != self._scored_lags:
            self.n_parameters_ += self.n_states * self.n_features_in_ * self.lags
            posteriors = np.concatenate(self.predict_proba(arrays))
            with threads():
                blocks = pack(arrays, partial(lagged.encode, lags=self.lags))
                self.ar_coefs_ = autoregressions(blocks, posteriors, self.unmixing_, self.lags)

    def _encode(self, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return lagged.encode(run, self._scored_lags)

    def _problem(self, blocks: Sequence[Block]) -> Problem:
        lags = self._scored_lags
        gaussian = autoregressive_problem(blocks, self._terms, lags)
        size = gaussian.pooled.n_channels
        begin = partial(Sources.from_moments, gaussian.pooled.pool, size)
        parameters = size * (size + lags + 2)
        return replace(gaussian, state_parameters=parameters, begin=begin, effort=_ROUGH)

    def _emission(self) -> Sources:
        size = np.shape(self.means_)[-1]
        shapes = self._require_shape("shape_", self.n_states, size)
        coefficients = self._require_shape("ar_coefs_", self.n_states, size, self.lags)
        coefficients = coefficients[:, :, : self._scored_lags]
        unmixing = self._require_shape("unmixing_", self.n_states, size, size)
        unmixing = unmixing * deviation(shapes)[..., None]
        means = self._require_shape("means_", self.n_states, size)
        offsets = np.einsum("kij,kj->ki", unmixing, means) * (1 - coefficients.sum(axis=2))
        return Sources(SourceValues(unmixing, coefficients, offsets, np.log(shapes)))

    def _keep_emission(self, emission: Sources) -> None:
        unmixing, coefficients, offsets, _ = emission.values
        levels = offsets / (1 - coefficients.sum(axis=2))
        self.means_: np.ndarray = np.linalg.solve(unmixing, levels[..., None])[..., 0]
        unmixing = unmixing / deviation(emission.shapes)[..., None]
        # A source's sign and place are arbitrary; fix both, so that fits can be compared.
        maps = np.linalg.inv(unmixing).mT
        peaks = np.take_along_axis(maps, np.abs(maps).argmax(axis=2, keepdims=True), axis=2)
        order = np.arange(self.n_states)[:, None], np.argsort(-np.linalg.norm(maps, axis=2))
        self.unmixing_: np.ndarray = (unmixing * np.sign(peaks))[order]
        self.ar_coefs_ = np.zeros((*offsets.shape, self.lags))
        self.ar_coefs_[:, :, : self._scored_lags] = coefficients[order]
        self.shape_ = emission.shapes[order]
