"""Continuous signals to symbols, by quantile bins that a whole cohort shares."""

from collections.abc import Sequence

import numpy as np

MISSING = 255
# Frames that the quantiles are taken from: enough to place an edge within 0.2 percentile.
_SAMPLE_FRAMES = 60_000


def quantile_edges(runs: Sequence[np.ndarray], n_bins: int) -> np.ndarray:
    """The inner edges (channels x `n_bins` - 1) of equally full bins. NaN is ignored."""
    stride = -(-sum(len(run) for run in runs) // _SAMPLE_FRAMES)
    sample = np.concatenate([np.asarray(run)[::stride] for run in runs]).T.copy()
    sample.sort(axis=1)  # NaN goes last
    last = np.maximum(np.count_nonzero(~np.isnan(sample), axis=1) - 1, 0)
    places = last[:, None] * np.arange(1, n_bins) / n_bins
    below, above = (
        np.take_along_axis(sample, side(places).astype(int), axis=1).astype(float)
        for side in (np.floor, np.ceil)
    )
    edges = below + (above - below) * (places % 1)
    # Bins hold their upper edge. Where ties put it at the maximum, nothing would lie above it.
    top = np.take_along_axis(sample, last[:, None], axis=1)
    edges = np.where(edges >= top, np.nextafter(top, -np.inf), edges)
    return np.nan_to_num(edges)


def discretise(run: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each value's bin (frames x channels), or `MISSING` for NaN."""
    symbols = np.zeros(run.shape, np.uint8)
    if run.dtype == np.float32:
        # Rounded down, the edges cut float32 values as before, and comparing is twice as fast.
        single = edges.astype(np.float32)
        edges = np.where(single > edges, np.nextafter(single, np.float32(-np.inf)), single)
    for edge in np.ascontiguousarray(edges.T):
        symbols += (run > edge).view(np.uint8)
    symbols[np.isnan(run)] = MISSING
    return symbols
