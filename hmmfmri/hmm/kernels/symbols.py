"""Products with the one-hot code of a frames x channels array of symbols, without forming it.

A *codebook* has one row for each channel and symbol, and a last row of each channel for missing
values, so that no kernel has to branch.
"""

import numpy as np

from hmmfmri.hmm.kernels.simd import LANES, aligned, inlined, item, kernel, load, padded, store

_CACHE_BYTES = 24_000


def codebook(columns: np.ndarray) -> np.ndarray:
    """Channels x symbols x columns as a codebook, with zeros for missing values."""
    with_missing = np.concatenate([columns, np.zeros_like(columns[:, :1])], axis=1)
    return padded(with_missing.reshape(-1, columns.shape[2]))


def tally(symbols: np.ndarray, weights: np.ndarray, n_symbols: int) -> np.ndarray:
    """The sum of the padded `weights` of the frames that show each channel's each symbol."""
    sums = aligned(symbols.shape[1] * (n_symbols + 1), weights.shape[1], weights)
    sums[:] = 0
    _scatter(symbols, weights, sums)
    return sums.reshape(symbols.shape[1], n_symbols + 1, -1)[:, :n_symbols]


@inlined
def _tile(book: np.ndarray, stride: int) -> int:
    """How many channels' rows of a codebook stay in the fastest cache."""
    return max(_CACHE_BYTES // (stride * book.shape[1] * 8), 8)


@kernel
def look_up(symbols: np.ndarray, book: np.ndarray) -> np.ndarray:
    """For each frame, the sum of its symbols' rows of the codebook."""
    (n_frames, n_channels), last = symbols.shape, len(symbols) - 1
    stride = len(book) // n_channels
    sums = aligned(n_frames + 3, book.shape[1], book)
    sums[:] = 0
    for start in range(0, n_channels, _tile(book, stride)):
        stop = min(start + _tile(book, stride), n_channels)
        # Four frames at a time, because one sum alone would wait on each addition.
        for frame in range(0, n_frames, 4):
            second, third, fourth = min(frame + 1, last), min(frame + 2, last), min(frame + 3, last)
            for lane in range(0, book.shape[1], LANES):
                a, b = load(sums, frame, lane), load(sums, frame + 1, lane)
                c, d = load(sums, frame + 2, lane), load(sums, frame + 3, lane)
                for channel in range(start, stop):
                    row = channel * stride
                    a += load(book, row + item(symbols, frame, channel), lane)
                    b += load(book, row + item(symbols, second, channel), lane)
                    c += load(book, row + item(symbols, third, channel), lane)
                    d += load(book, row + item(symbols, fourth, channel), lane)
                for offset, vector in enumerate((a, b, c, d)):
                    store(sums, frame + offset, lane, vector)
    return sums[:n_frames]


@kernel
def _scatter(symbols: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    n_channels, stride = symbols.shape[1], len(sums) // symbols.shape[1]
    for start in range(0, n_channels, _tile(sums, stride)):
        stop = min(start + _tile(sums, stride), n_channels)
        for frame in range(len(symbols)):
            for lane in range(0, sums.shape[1], LANES):
                weight = load(weights, frame, lane)
                for channel in range(start, stop):
                    row = channel * stride + item(symbols, frame, channel)
                    store(sums, row, lane, load(sums, row, lane) + weight)
