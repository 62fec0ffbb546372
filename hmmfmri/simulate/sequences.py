"""The named simulations that accuracy and speed are measured on.

They draw with plain numpy and share no code with the models, so that they can judge them.
"""

from bisect import bisect
from typing import Any, NamedTuple

import numpy as np

ICA_CASES = ("both", "mixing", "dynamics", "white")


class Simulation(NamedTuple):
    runs: list[np.ndarray]
    paths: list[np.ndarray]
    truth: dict[str, Any]  # the true parameters, under the estimator's attribute names


def markov_path(transmat: np.ndarray, n_frames: int, generator: np.random.Generator) -> np.ndarray:
    """A state sequence that starts from the stationary distribution."""
    edges = np.cumsum(transmat, axis=1)[:, :-1].tolist()
    path = [int(generator.choice(len(transmat), p=stationary(transmat)))]
    for draw in generator.random(n_frames - 1).tolist():
        path.append(bisect(edges[path[-1]], draw))
    return np.array(path)


def stationary(transmat: np.ndarray) -> np.ndarray:
    long_run = np.linalg.matrix_power((transmat + np.eye(len(transmat))) / 2, 2**14).mean(axis=0)
    return long_run / long_run.sum()


def _chain(transmat: np.ndarray) -> dict[str, np.ndarray]:
    return {"transmat_": transmat, "startprob_": stationary(transmat)}


def _sticky(stay: float, n_states: int, generator: np.random.Generator) -> np.ndarray:
    return stay * np.eye(n_states) + (1 - stay) * generator.dirichlet(np.ones(n_states), n_states)


def published(seed: int, n_frames: int = 100_000) -> Simulation:
    """P: five channels of Gaussian emissions from four states, cut into 30 equal-width bins."""
    from scipy.special import ndtr

    generator, n_states, n_channels = np.random.default_rng(seed), 4, 5
    transmat = np.eye(n_states) + 0.1 * np.abs(generator.standard_normal((n_states, n_states)))
    transmat /= transmat.sum(axis=1, keepdims=True)
    means = generator.permuted(np.tile(2.0 * np.arange(1, n_states + 1), (n_channels, 1)), axis=1)
    spreads = generator.uniform(1, 1.25, means.shape)
    path = markov_path(transmat, n_frames, generator)
    values = generator.normal(means[:, path], spreads[:, path])
    edges = np.linspace(values.min(axis=1), values.max(axis=1), 31, axis=1)[:, 1:-1]
    symbols = np.array(list(map(np.searchsorted, edges, values))).T
    below = ndtr((edges[:, None] - means[:, :, None]) / spreads[:, :, None])
    emissions = np.diff(below, prepend=0, append=1)
    return Simulation([symbols], [path], {**_chain(transmat), "emissionprob_": emissions})


def wide(seed: int, n_frames: int = 100_000, n_channels: int = 50, n_states: int = 8) -> Simulation:
    """W: many channels of four symbols, fewer than there are states."""
    generator = np.random.default_rng(seed)
    transmat = _sticky(0.8, n_states, generator)
    emissions = generator.dirichlet(np.ones(4), (n_channels, n_states))
    path = markov_path(transmat, n_frames, generator)
    draws = generator.random((n_frames, n_channels))
    symbols = np.sum([draws > edge[path] for edge in emissions.cumsum(axis=2).T[:-1]], axis=0)
    return Simulation([symbols], [path], {**_chain(transmat), "emissionprob_": emissions})


def gaussian(
    seed: int, n_runs: int = 100, n_frames: int = 1200, n_channels: int = 50, n_states: int = 8
) -> Simulation:
    """G: states that differ a little in their means and in their covariances."""
    generator = np.random.default_rng(seed)
    transmat = _sticky(0.85, n_states, generator)
    mixing = generator.standard_normal((n_states, n_channels, n_channels))
    mixing = np.eye(n_channels) + 0.35 * mixing / np.sqrt(n_channels)
    means = 0.15 * generator.standard_normal((n_states, n_channels))
    paths = [markov_path(transmat, n_frames, generator) for _ in range(n_runs)]
    runs = [generator.standard_normal((n_frames, n_channels), np.float32) for _ in paths]
    for run, path in zip(runs, paths, strict=True):
        for state in range(n_states):
            run[path == state] = run[path == state] @ mixing[state] + means[state]
    truth = {**_chain(transmat), "means_": means, "covars_": mixing.mT @ mixing}
    return Simulation(runs, paths, truth)


def _autoregress(path: np.ndarray, coefficients: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """x[t] = sum over lags l of coefficients[state, l] @ x[t - 1 - l], plus noise[t]."""
    lags = coefficients.shape[1]
    joined = np.concatenate(list(coefficients.swapaxes(0, 1)[::-1]), axis=2)
    values = np.vstack([np.zeros((lags, noise.shape[1])), noise])
    for frame, state in enumerate(path):
        values[frame + lags] += joined[state] @ values[frame : frame + lags].ravel()
    return values[lags:]


def independent(seed: int, case: str = "both", n_frames: int = 20_000) -> Simulation:
    """I: six AR(2) sources with Laplace innovations, mixed orthogonally, in three states.

    `case` says what the states differ in. "white" has no dynamics, so that every state has the
    same covariance and only the sources' shape tells them apart.
    """
    generator, n_states, size = np.random.default_rng(seed), 3, 6
    transmat = 0.95 * np.eye(n_states) + 0.05 / n_states
    unmixing = np.linalg.qr(generator.standard_normal((n_states, size, size)))[0]
    radius = generator.uniform(0.3, 0.85, (n_states, size))
    angle = generator.uniform(0, np.pi, (n_states, size))
    dynamics = np.stack([2 * radius * np.cos(angle), -(radius**2)], axis=2) * (case != "white")
    if case == "mixing":
        dynamics[:] = dynamics[0]
    if case == "dynamics":
        unmixing[:] = unmixing[0]
    path = markov_path(transmat, n_frames, generator)
    innovations = generator.laplace(scale=0.5**0.5, size=(n_frames, size))
    coefficients = np.einsum("ksi,ksl,ksj->klij", unmixing, dynamics, unmixing)
    run = _autoregress(path, coefficients, np.einsum("tsi,ts->ti", unmixing[path], innovations))
    sources = {"unmixing_": unmixing, "ar_coefs_": dynamics, "shape_": np.ones((n_states, size))}
    truth = {**_chain(transmat), **sources, "means_": np.zeros((n_states, size))}
    return Simulation([run], [path], truth)


def segments(seed: int, n_runs: int = 20, n_frames: int = 1000) -> Simulation:
    """S: a VAR(1) for each of three states, whose visits last 1 + Poisson(7, 14, 24) frames."""
    from scipy.stats import poisson

    generator, n_states, size = np.random.default_rng(seed), 3, 4
    rates = np.array([7.0, 14.0, 24.0])
    transmat = (1 - np.eye(n_states)) / (n_states - 1)
    coefficients = generator.standard_normal((n_states, 1, size, size))
    radius = np.abs(np.linalg.eigvals(coefficients)).max(axis=2)[:, :, None, None]
    coefficients *= 0.6 / radius
    paths = []
    for _ in range(n_runs):
        visits = markov_path(transmat, n_frames + 200, generator)
        # Dropping a lead-in starts the run in the middle of a visit.
        paths.append(np.repeat(visits, 1 + generator.poisson(rates[visits]))[200 : 200 + n_frames])
    runs = [
        _autoregress(path, coefficients, generator.standard_normal((n_frames, size)))
        for path in paths
    ]
    durations = poisson.pmf(np.arange(80), rates[:, None])
    truth = {
        "transmat_": transmat,
        "startprob_": (rates + 1) / (rates + 1).sum(),
        "durations_": durations / durations.sum(axis=1, keepdims=True),
        "duration_tail_": np.zeros(n_states),
        "ar_coefs_": coefficients,
        "intercepts_": np.zeros((n_states, size)),
        "covars_": np.tile(np.eye(size), (n_states, 1, 1)),
    }
    return Simulation(runs, paths, truth)
