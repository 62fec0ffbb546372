"""The Gaussian emission, whose mean may follow the previous frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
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


def _products(block: Block, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sum of the frames' outer products, each times the total of its weights."""
    if linear.rows_sum_to_one(weights, block.frames):  # as posteriors do
        return block.products
    return lagged.second_moments(values, weights @ np.ones((weights.shape[1], 1)), 1, 0, 0.0)[0]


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

    @property
    def _dtype(self) -> type[np.floating]:
        return self.pool.dtype if self.pool else np.float64

    @cached_property
    def _score(self) -> Callable[[Block, np.ndarray], np.ndarray]:
        """From a block and its values to their table, by the cheapest kernel for the form."""
        regression, whitening = self.values
        maps = np.concatenate([-whitening @ regression, whitening], axis=2)
        diagonal, shifts = np.einsum("kii->ki", whitening), maps[:, :, 0]
        constants = np.log(np.abs(diagonal) / np.sqrt(2 * np.pi)).sum(axis=1)
        if self.pool:
            # The cost of the ridge's imagined noise, which makes the floored M-step exact.
            constants -= (maps**2).sum(axis=1) @ self.pool.ridge / 2
        if not self.lags and np.count_nonzero(whitening) == diagonal.size:
            pairs = np.stack([diagonal, shifts], axis=2).reshape(len(maps), -1) / np.sqrt(2)
            terms, levels = padded(pairs.T).astype(self._dtype), padded(constants[None])
            return lambda block, values: linear.diagonal_table(values, block.frames, terms, levels)
        rows = lagged.pad_rows(maps, self._dtype, top=True)
        if self.lags or len(maps) == 1 or (whitening != whitening[0]).any():
            return lambda block, values: lagged.gaussian_table(
                values, block.frames, rows, constants
            )
        # Under one covariance, a state's score differs from the first's by a linear function.
        levels = constants - np.square(shifts).sum(axis=1) / 2
        slopes = np.column_stack([levels, -shifts @ whitening[0]])
        contrasts = padded((slopes - slopes[0]).T).astype(self._dtype)

        def score(block: Block, values: np.ndarray) -> np.ndarray:
            if values.dtype == np.float32:
                # Only a fit works in float32, and it needs just the sum of what all states share.
                energy = np.vdot(maps[0] @ block.products, maps[0]) / max(2 * len(block.frames), 1)
                first = np.full((len(values), 1), constants[0] - energy)
            else:
                first = lagged.gaussian_table(values, block.frames, rows[:1], constants[:1])
            return linear.add_contrasts(values, block.frames, first, contrasts)

        return score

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
        return self._score(block, read_only(block.values, self._dtype))

    def accumulate(self, block: Block, weights: np.ndarray, extra: float) -> Arrays:
        values, (size, channels, _) = read_only(block.values, self._dtype), self.values[0].shape
        if self.lags or self.covariance_type == "full":
            return (lagged.second_moments(values, weights, size, self.lags, _NEGLIGIBLE),)
        moments = np.zeros((size, 1 + channels, 1 + channels))
        sums, squares = np.zeros((2, channels, weights.shape[1]))
        linear.add_weighted(values, block.frames, weights, sums, False)
        if self.covariance_type == "diag":
            linear.add_weighted(values, block.frames, weights, squares, True)
            np.einsum("kii->ki", moments)[:, 1:] = squares.T[:size]
        else:
            # A shared covariance needs only the sum of the states' products, so each gets a share.
            moments[:] = _products(block, values, weights) / size
        moments[:, 0, 1:] = moments[:, 1:, 0] = sums.T[:size]
        moments[:, 0, 0] = linear.column_sums(weights)[:size]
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
        # One covariance is factorised once.
        whitening = whitening_of(covariances[: 1 if self.covariance_type in SHARED else None])
        whitening = np.broadcast_to(whitening, covariances.shape)
        return replace(self, values=Regression(regression, whitening))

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
