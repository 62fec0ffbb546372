"""The Gaussian emission, whose mean may follow the previous frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.hmm.blocks import Block, read_only
from hmmfmri.hmm.fitting.em import Arrays, Problem, Terms
from hmmfmri.hmm.kernels import lagged, linear
from hmmfmri.hmm.kernels.simd import padded
from hmmfmri.hmm.parallel import add_up

SHARED = ("tied", "spherical")  # the forms in which all states have one covariance
COVARIANCE_TYPES = ("full", "diag", *SHARED)
# float32 is used while the design's smallest normalised eigenvalue stays above this.
_SINGLE_PRECISION_LIMIT = 2e-3
# Variance added to every channel, as a share of its own: the floor under singular data.
_RIDGE = {np.float32: 1e-6, np.float64: 1e-9}
_NEGLIGIBLE = 1e-4  # a weight that the M-step skips


@dataclass(frozen=True)
class Pool:
    """What all frames together say, and the precision that they need."""

    moments: np.ndarray  # design x design, summed
    ridge: np.ndarray  # for each entry of the design
    dtype: type

    @classmethod
    def of(cls, blocks: Sequence[Block], lags: int) -> Self:
        def visit(block: Block) -> np.ndarray:
            values, weights = read_only(block.values, float), padded(block.usable[:, None])
            return lagged.second_moments(values, weights, 1, lags, 0.0)[0]

        moments = add_up(visit, blocks)
        if not np.isfinite(moments).all():
            raise InputError("The values are too large to square; rescale them.")
        square = np.diag(moments) / moments[0, 0]
        variance = square - (moments[0] / moments[0, 0]) ** 2
        varies = variance > 1e-12 * square
        if not varies.any():
            raise InputError("Every channel is constant, so there are no states to find.")
        scale = np.sqrt(np.where(square > 0, square, 1))
        smallest = np.linalg.eigvalsh(moments / moments[0, 0] / np.outer(scale, scale))[0]
        single = smallest > _SINGLE_PRECISION_LIMIT and np.abs(np.log10(scale)).max() < 10
        dtype = np.float32 if single else np.float64
        ridge = _RIDGE[dtype] * np.where(varies, variance, 1) + 1e-13 * square
        ridge[0] = 0
        return cls(moments, ridge, dtype)

    def average(self, moments: np.ndarray, extra: float) -> np.ndarray:
        """States' summed moments as means, shrunk and floored."""
        shrunk = moments + extra * self.moments
        return shrunk / shrunk[:, :1, :1] + np.diag(self.ridge)


def whitening_of(covariances: np.ndarray) -> np.ndarray:
    """Lower triangles L with L C L' = I."""
    return np.tril(np.linalg.inv(np.linalg.cholesky(covariances)))


class Regression(NamedTuple):
    regression: np.ndarray  # states x channels x (1 + lags x channels)
    whitening: np.ndarray  # states x channels x channels, as from `whitening_of`


@dataclass(frozen=True)
class Autoregression:
    """x[t] = regression @ [1, lags] + Gaussian noise.

    Without a `pool` it only scores and samples, in float64.
    """

    values: Regression
    pool: Pool | None = None
    covariance_type: str = "full"
    zero_mean: bool = False
    _scoring: Arrays = field(init=False)
    _contrasts: np.ndarray | None = field(init=False)

    def __post_init__(self) -> None:
        regression, whitening = self.values
        maps = np.concatenate([-whitening @ regression, whitening], axis=2)
        constants = np.log(np.abs(np.einsum("kii->ki", whitening)) / np.sqrt(2 * np.pi)).sum(axis=1)
        if self.pool:
            # The cost of the ridge's imagined noise, which makes the floored M-step exact.
            constants -= (maps**2).sum(axis=1) @ self.pool.ridge / 2
        dtype = self.pool.dtype if self.pool else np.float64
        object.__setattr__(self, "_scoring", (lagged.pad_rows(maps, dtype), constants))
        # Under one covariance, a state's score differs from the first's by a linear function.
        contrasts = None
        if len(maps) > 1 and not self.lags and (whitening == whitening[0]).all():
            shifts = maps[:, :, 0]
            levels = constants - np.square(shifts).sum(axis=1) / 2
            slopes = np.column_stack([levels, -shifts @ whitening[0]])
            contrasts = padded((slopes - slopes[0]).T)
        object.__setattr__(self, "_contrasts", contrasts)

    @classmethod
    def pooled(cls, pool: Pool, n_channels: int, covariance_type: str, zero_mean: bool) -> Self:
        regression = np.zeros((1, n_channels, len(pool.ridge) - n_channels))
        blank = cls(
            Regression(regression, np.eye(n_channels)[None]), pool, covariance_type, zero_mean
        )
        return blank.update((pool.moments[None],), 0)

    @property
    def n_channels(self) -> int:
        return self.values.regression.shape[1]

    @property
    def lags(self) -> int:
        return (self.values.regression.shape[2] - 1) // self.n_channels

    @property
    def covariances(self) -> np.ndarray:
        colouring = np.linalg.inv(self.values.whitening)
        return colouring @ colouring.mT

    def table(self, block: Block) -> np.ndarray:
        maps, constants = self._scoring
        values, frames = read_only(block.values, maps.dtype), block.frames
        if self._contrasts is None:
            return lagged.gaussian_table(values, frames, maps, constants)
        first = lagged.gaussian_table(values, frames, maps[:1], constants[:1])
        return linear.add_contrasts(values, frames, first, self._contrasts)

    def accumulate(self, block: Block, weights: np.ndarray, extra: float) -> Arrays:
        values, size = read_only(block.values, self._scoring[0].dtype), len(self.values.regression)
        if self.lags or self.covariance_type not in SHARED:
            return (lagged.second_moments(values, weights, size, self.lags, _NEGLIGIBLE),)
        # A shared covariance needs only the sum of the states' products, so each gets a share.
        sums, totals = linear.first_moments(values, block.frames, weights)
        moments = lagged.second_moments(values, totals, 1, 0, 0.0).repeat(size, axis=0) / size
        moments[:, 0] = moments[:, :, 0] = sums.T[:size]
        return (moments,)

    def update(self, statistics: Arrays, extra: float) -> Self:
        assert self.pool
        (sums,) = statistics
        moments, cut = self.pool.average(sums, extra), self.values.regression.shape[2]
        cross = moments[:, :cut, cut:] * (not self.zero_mean)
        regression = np.linalg.solve(moments[:, :cut, :cut], cross).mT
        covariances = moments[:, cut:, cut:] - regression @ cross
        if self.covariance_type == "diag":
            covariances *= np.eye(covariances.shape[1])
        elif self.covariance_type in SHARED:
            frames = sums[:, 0, 0] + extra * self.pool.moments[0, 0]
            covariances[:] = np.average(covariances, axis=0, weights=frames)
            if self.covariance_type == "spherical":
                covariances[:] = np.eye(self.n_channels) * np.diag(covariances[0]).mean()
        return replace(self, values=Regression(regression, whitening_of(covariances)))

    def sample(self, path: np.ndarray, generator: np.random.Generator) -> np.ndarray:
        regression, whitening = self.values
        noise = generator.standard_normal((len(path), regression.shape[1]))
        return run_autoregression(noise, path, regression, whitening)


def autoregressive_problem(
    blocks: Sequence[Block],
    terms: Terms,
    lags: int,
    covariance_type: str = "full",
    zero_mean: bool = False,
) -> Problem:
    size = blocks[0].values.shape[1]
    pooled = Autoregression.pooled(Pool.of(blocks, lags), size, covariance_type, zero_mean)
    spread = {"full": size * (size + 1) // 2, "diag": size}.get(covariance_type, 0)
    parameters = spread + (0 if zero_mean else size * (size * lags + 1))
    shared = {"tied": size * (size + 1) // 2, "spherical": 1}.get(covariance_type, 0)
    plain = autoregressive_problem(blocks, terms._replace(frame_weight=1), 0) if lags else None
    return Problem(blocks, pooled, parameters, *terms, without_lags=plain, shared_parameters=shared)


def run_autoregression(
    noise: np.ndarray, path: np.ndarray, regression: np.ndarray, unmixing: np.ndarray
) -> np.ndarray:
    """Frames whose residuals, times each state's `unmixing`, are `noise`."""
    for state, mixing in enumerate(np.linalg.inv(unmixing)):
        noise[path == state] = noise[path == state] @ mixing.T
    return lagged.drive(noise, path, np.ascontiguousarray(regression))


def join_regression(intercepts: np.ndarray, ar_coefs: np.ndarray) -> np.ndarray:
    """States x lags x channels x channels coefficients, latest lag first, in the design's order."""
    return np.concatenate([intercepts[:, :, None], *ar_coefs.swapaxes(0, 1)[::-1]], axis=2)
