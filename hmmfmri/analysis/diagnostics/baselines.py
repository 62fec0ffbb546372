"""Models without states, which a state model has to beat on held-out runs.

Each returns the log-likelihood of every frame of the test runs, NaN where it has none.
"""

from collections.abc import Sequence

import numpy as np

from hmmfmri.signals.discretise import MISSING


def _with_past(run: np.ndarray, lags: int) -> np.ndarray:
    """Each frame's row: 1, the `lags` frames before it, and itself."""
    padded = np.vstack([np.full((lags, run.shape[1]), np.nan), run])
    shifted = [padded[lag : lag + len(run)] for lag in range(lags + 1)]
    return np.hstack([np.ones((len(run), 1)), *shifted])


def var_log_likelihood(
    train: Sequence[np.ndarray], test: Sequence[np.ndarray], lags: int
) -> list[np.ndarray]:
    """One vector autoregression for all runs."""
    size = train[0].shape[1]
    products = np.zeros((1 + size * (lags + 1),) * 2)
    for run in train:
        rows = _with_past(run, lags)
        rows = rows[~np.isnan(rows).any(axis=1)]
        products += rows.T @ rows
    moments = products / max(products[0, 0], 1)
    past, now = slice(None, -size), slice(-size, None)
    # Band-passed series leave residuals that are nearly singular.
    floor = max(1e-6 * np.mean(np.diag(moments)[now] - moments[0, now] ** 2), 1e-30)
    weights = np.linalg.lstsq(moments[past, past], moments[past, now], rcond=None)[0]
    variances, axes = np.linalg.eigh(moments[now, now] - moments[now, past] @ weights)
    variances = np.maximum(variances, floor)
    whiten = np.vstack([-weights, np.eye(size)]) @ (axes / np.sqrt(variances))
    constant = np.log(2 * np.pi * variances).sum()
    return [
        -0.5 * (constant + np.square(_with_past(run, lags) @ whiten).sum(axis=1)) for run in test
    ]


def _cells(symbols: np.ndarray, n_bins: int) -> np.ndarray:
    """Each value's cell in a table of channel x previous symbol x symbol; the last is missing."""
    now = np.where(symbols == MISSING, n_bins, symbols).astype(np.intp)
    before = np.vstack([np.full(now.shape[1], n_bins), now[:-1]])
    return (np.arange(now.shape[1]) * (n_bins + 1) + before) * (n_bins + 1) + now


def chain_log_likelihood(
    train: Sequence[np.ndarray], test: Sequence[np.ndarray], n_bins: int
) -> list[np.ndarray]:
    """One Markov chain over the symbols of each channel."""
    shape = (train[0].shape[1], n_bins + 1, n_bins + 1)
    counts = np.zeros(shape)
    for run in train:
        counts += np.bincount(_cells(run, n_bins).ravel(), minlength=counts.size).reshape(shape)
    counts[:, -1] = counts.sum(axis=1)  # without a past, a symbol has its overall frequency
    smoothed = counts[..., :-1] + 0.5
    table = np.zeros(shape)
    table[..., :-1] = np.log(smoothed / smoothed.sum(axis=2, keepdims=True))
    return [
        np.where((run == MISSING).all(axis=1), np.nan, table.take(_cells(run, n_bins)).sum(axis=1))
        for run in test
    ]
