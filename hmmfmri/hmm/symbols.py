"""Products with the one-hot code of a frames x channels array of symbols, without forming it.

A *codebook* has one row for each channel and symbol, and a last row of each channel for missing
values, so that no kernel has to branch.
"""

import numpy as np

from hmmfmri.hmm.simd import LANES, aligned, item, kernel, load, padded, store, zeros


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


@kernel
def look_up(symbols: np.ndarray, book: np.ndarray) -> np.ndarray:
    """For each frame, the sum of its symbols' rows of the codebook."""
    n_frames, n_channels = symbols.shape
    stride = len(book) // n_channels
    sums = aligned(n_frames, book.shape[1], book)
    for lane in range(0, book.shape[1], LANES):
        # Four frames at a time, because one sum alone would wait on each addition.
        for first in range(0, n_frames, 4):
            last = n_frames - 1
            second, third, fourth = min(first + 1, last), min(first + 2, last), min(first + 3, last)
            a = b = c = d = zeros(book)
            for channel in range(n_channels):
                row = channel * stride
                a += load(book, row + item(symbols, first, channel), lane)
                b += load(book, row + item(symbols, second, channel), lane)
                c += load(book, row + item(symbols, third, channel), lane)
                d += load(book, row + item(symbols, fourth, channel), lane)
            store(sums, first, lane, a)
            store(sums, second, lane, b)
            store(sums, third, lane, c)
            store(sums, fourth, lane, d)
    return sums


@kernel
def _scatter(symbols: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    stride = len(sums) // symbols.shape[1]
    for lane in range(0, sums.shape[1], LANES):
        for frame in range(len(symbols)):
            weight = load(weights, frame, lane)
            for channel in range(symbols.shape[1]):
                row = channel * stride + item(symbols, frame, channel)
                store(sums, row, lane, load(sums, row, lane) + weight)
