"""The ICA emission: independent generalised-exponential sources with autoregressive dynamics."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
from scipy.special import digamma, gammaln, zeta

from hmmfmri.hmm.blocks import Block, read_only
from hmmfmri.hmm.emissions.autoregressive import Pool, join_regression, run_autoregression
from hmmfmri.hmm.fitting.em import Arrays
from hmmfmri.hmm.kernels import lagged
from hmmfmri.hmm.kernels.exponential import exponential_gradient, exponential_table
from hmmfmri.hmm.kernels.simd import padded

_SHAPE_LIMITS = np.log([0.5, 10.0])
_FIRST_SHAPE = 1.6
# Two Gaussian sources with the same dynamics can be rotated freely. This keeps that step finite.
_LEAST_CURVATURE = 0.25
_LARGEST_STEP = 0.5
_CURVATURE_WEIGHT = 0.2  # frames below it are left out of the curvature, which need not be exact


def deviation(shape: np.ndarray) -> np.ndarray:
    """The standard deviation of a density proportional to exp(-|e| ** shape)."""
    return np.exp((gammaln(3 / shape) - gammaln(1 / shape)) / 2)


class SourceValues(NamedTuple):
    unmixing: np.ndarray  # states x sources x channels
    coefficients: np.ndarray  # states x sources x lags, latest lag first
    offsets: np.ndarray  # states x sources
    log_shapes: np.ndarray  # states x sources


@dataclass(frozen=True)
class Sources:
    """Independent sources, each with an autoregression of its own.

    Source i's innovation is e = a[t] - sum_l c[l] a[t-l] - offset, where a = unmixing[i] @ x, and
    has density proportional to exp(-|e| ** shape): the unmixing row carries the scale.
    """

    values: SourceValues
    pool: Pool | None = None
    _maps: np.ndarray = field(init=False)
    _scoring: Arrays = field(init=False)

    def __post_init__(self) -> None:
        unmixing, _, offsets, _ = self.values
        rows = self.filters[:, :, :, None] * unmixing[:, :, None, :]
        maps = np.concatenate([-offsets[:, :, None], rows.reshape(*offsets.shape, -1)], axis=2)
        heights = np.log(self.shapes / 2) - gammaln(1 / self.shapes)
        constants = np.linalg.slogdet(unmixing)[1] + heights.sum(axis=1)
        if self.pool:
            constants -= (maps**2).sum(axis=1) @ self.pool.ridge / 2
        dtype = self.pool.dtype if self.pool else np.float64
        scoring: Arrays = lagged.pad_rows(maps, dtype), self.shapes.astype(dtype), constants
        object.__setattr__(self, "_maps", maps)
        object.__setattr__(self, "_scoring", scoring)

    @classmethod
    def from_moments(cls, pool: Pool, size: int, statistics: Arrays, extra: float) -> Self:
        """A start that needs no randomness: the sources that a one-frame lag tells apart."""
        (moments,) = statistics
        means, covariances = _centre(pool.average(moments, extra), size)
        variances, axes = np.linalg.eigh(covariances[:, -1, :, -1])
        unmixing = axes / np.sqrt(variances)[:, None] @ axes.mT
        if covariances.shape[1] > 1:
            lagging = unmixing @ covariances[:, -1, :, -2] @ unmixing.mT
            unmixing = np.linalg.eigh(lagging + lagging.mT)[1].mT @ unmixing
        own = _autocovariances(unmixing, covariances)
        filters = np.linalg.inv(own)[:, :, -1]
        shapes = np.full(unmixing.shape[:2], _FIRST_SHAPE)
        unmixing *= (np.sqrt(filters[:, :, -1]) * deviation(shapes))[:, :, None]
        return cls._of(pool, unmixing, filters / filters[:, :, -1:], shapes, means, 0.0)

    @classmethod
    def _of(
        cls,
        pool: Pool,
        unmixing: np.ndarray,
        filters: np.ndarray,
        shapes: np.ndarray,
        means: np.ndarray,
        innovation_means: np.ndarray | float,
    ) -> Self:
        offsets = (filters * (unmixing @ means.mT)).sum(axis=2) - innovation_means
        return cls(SourceValues(unmixing, -filters[:, :, -2::-1], offsets, np.log(shapes)), pool)

    @property
    def n_channels(self) -> int:
        return self.values.unmixing.shape[2]

    @property
    def shapes(self) -> np.ndarray:
        return np.exp(np.clip(self.values.log_shapes, *_SHAPE_LIMITS))

    @property
    def filters(self) -> np.ndarray:
        """What turns each source into its innovations, oldest lag first."""
        coefficients = self.values.coefficients
        return np.concatenate([-coefficients[:, :, ::-1], np.ones((*coefficients.shape[:2], 1))], 2)

    def table(self, block: Block) -> np.ndarray:
        maps, shapes, constants = self._scoring
        values = read_only(block.values, maps.dtype)
        return exponential_table(values, block.frames, maps, shapes, constants)

    def accumulate(self, block: Block, weights: np.ndarray, extra: float) -> Arrays:
        maps, shapes, _ = self._scoring
        values, lags = read_only(block.values, maps.dtype), self.values.coefficients.shape[2]
        moments = lagged.second_moments(values, weights, len(maps), lags, _CURVATURE_WEIGHT)
        return moments, *exponential_gradient(values, block.frames, maps, shapes, weights, extra)

    def update(self, statistics: Arrays, extra: float) -> Self:
        """One quasi-Newton step, with the curvature that independent sources would have."""
        assert self.pool
        moments, frames, slopes, powers = statistics
        unmixing, filters, shapes = self.values.unmixing, self.filters, self.shapes
        size, ridged = self.n_channels, self._maps * self.pool.ridge
        means, covariances = _centre(self.pool.average(moments, extra), size)
        own = _autocovariances(unmixing, covariances)

        slopes = slopes / frames[:, None, None] + ridged
        pull = slopes[:, :, 0]
        centred = (
            slopes[:, :, 1:].reshape(*filters.shape, size) - pull[..., None, None] * means[:, None]
        )
        by_source = centred @ unmixing.mT[:, None]  # states x innovations x lags x sources
        information = _information(shapes)

        gradient = -np.einsum("kil,kilj->kij", filters, by_source) * (1 - np.eye(size))
        products = (filters[..., None] * filters[..., None, :]).reshape(*shapes.shape, -1)
        curvature = information[..., None] * (products @ own.reshape(*shapes.shape, -1).mT)
        unmixing = unmixing + _pairwise_newton(gradient, curvature) @ unmixing

        lag_slopes = np.einsum("kili->kil", by_source)[:, :, :-1] / information[..., None]
        filters[:, :, :-1] -= np.linalg.solve(own[:, :, :-1, :-1], lag_slopes[..., None])[..., 0]

        design = np.hstack([np.ones((len(means), 1)), means.reshape(len(means), -1)])
        innovation_means = (self._maps @ design[..., None])[..., 0] - pull / information
        floor = (ridged * self._maps).sum(axis=2)
        power, power_log = powers / frames[:, None]
        shapes, scale = _reshape(shapes, power, power_log, floor)
        unmixing *= scale[..., None]
        return self._of(self.pool, unmixing, filters, shapes, means, innovation_means * scale)

    def sample(self, path: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        unmixing, coefficients, offsets, _ = self.values
        mixing, shapes = np.linalg.inv(unmixing), self.shapes[path]
        noise = generator.gamma(1 / shapes) ** (1 / shapes) * generator.choice(
            [-1, 1], shapes.shape
        )
        dynamics = np.einsum("kis,ksl,ksj->klij", mixing, coefficients, unmixing)
        regression = join_regression(np.einsum("kis,ks->ki", mixing, offsets), dynamics)
        return run_autoregression(noise, path, regression, unmixing)


def autoregressions(
    blocks: Sequence[Block], posteriors: np.ndarray, unmixing: np.ndarray, lags: int
) -> np.ndarray:
    """States x sources x lags: each source's least-squares coefficients in its state's frames."""
    n_states, size = unmixing.shape[:2]
    cuts = np.cumsum([len(block.usable) for block in blocks])[:-1]
    moments = sum(
        lagged.second_moments(
            read_only(block.values, float),
            padded(part * block.usable[:, None]),
            n_states,
            lags,
            0.0,
        )
        for block, part in zip(blocks, np.split(posteriors, cuts), strict=True)
    )
    # One frame's worth of the pooled data serves a state that is never visited.
    averages = Pool.of(blocks, lags).average(np.asarray(moments), 1 / len(posteriors))
    own = _autocovariances(unmixing, _centre(averages, size)[1])
    return np.linalg.solve(own[:, :, :-1, :-1], own[:, :, :-1, -1:])[:, :, ::-1, 0]


def _centre(moments: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Means (states x lags x channels), and covariances indexed by (lag, channel) twice."""
    means = moments[:, 0, 1:]
    covariances = moments[:, 1:, 1:] - means[:, :, None] * means[:, None]
    shape = (means.shape[1] // size, size)
    return means.reshape(-1, *shape), covariances.reshape(-1, *shape, *shape)


def _autocovariances(unmixing: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    """States x sources x lags x lags."""
    half = unmixing[:, None, None] @ covariances.swapaxes(2, 3)
    return (half * unmixing[:, None, None]).sum(axis=4).transpose(0, 3, 1, 2)


def _information(shapes: np.ndarray) -> np.ndarray:
    """The Fisher information of an innovation's location, which diverges for sharp peaks."""
    shapes = np.maximum(shapes, 0.7)
    return shapes**2 * np.exp(gammaln(2 - 1 / shapes) - gammaln(1 / shapes))


def _pairwise_newton(gradient: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The relative change of the unmixing. Entries (i, j) and (j, i) meet in the determinant."""
    balance = (curvature / curvature.mT) ** 0.25
    common = np.maximum(np.sqrt(curvature * curvature.mT), 1 + _LEAST_CURVATURE)
    scaled = gradient / balance
    step = (common * scaled - scaled.mT) / (common**2 - 1)
    size = np.linalg.norm(step, axis=2).max(axis=1)[:, None, None]
    return step / balance * (_LARGEST_STEP / np.maximum(size, _LARGEST_STEP))


def _reshape(
    shapes: np.ndarray, power: np.ndarray, power_log: np.ndarray, floor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A scoring step on the shapes, and the factor that rescales the innovations to suit them.

    `power` is the mean of |e| ** shape, `power_log` that of |e| ** shape x log |e|, and `floor`
    the ridge's share of the variance.
    """
    inverse, tilt = 1 / shapes, power_log / power
    slope = 1 + inverse * (digamma(inverse) + np.log(shapes * power)) - tilt
    trigamma = zeta(2, 1 + inverse)
    step = slope * shapes / ((1 + inverse) * trigamma - 1)
    new = np.exp(np.clip(np.log(shapes) + np.clip(step, -0.3, 0.3), *_SHAPE_LIMITS))
    change = new - shapes
    spread = new * power * np.exp(tilt * change + trigamma * (change * inverse) ** 2 / 2)
    whole = spread + floor
    return new, whole ** (-whole / (new * spread + 2 * floor))
