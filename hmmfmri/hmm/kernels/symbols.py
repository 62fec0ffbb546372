"""Products with the one-hot code of a frames x channels array of symbols, without forming it.

A *codebook* has one row for each channel and symbol, and a last row of each channel for missing
values, so that no kernel has to branch.
"""

import numpy as np

from hmmfmri.hmm.kernels.linear import add_line, next_four
from hmmfmri.hmm.kernels.simd import (
    LINE,
    aligned,
    item,
    kernel,
    load_line,
    padded,
    store,
    zero_line,
)

_TILE_ROWS = 1000  # of joint tables that are worked on together; about what the fastest cache holds
_FRAMES_A_ROW = 20  # from which a table of several channels' joint symbols repays its making
_MOST_ROWS = 256  # a joint symbol is a byte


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
def _joined(symbols: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray, int, int]:
    """Several channels as one, which divides the work.

    Returns the joint symbols, each member's symbol in each, the number of groups, and the number
    in a tile. Group g has column g, and stands for every groups-th channel from g on.
    """
    span, rows = 1, stride
    while rows * stride <= min(_MOST_ROWS, len(symbols) // _FRAMES_A_ROW):
        span, rows = span + 1, rows * stride
    n_groups, codes = -(-symbols.shape[1] // span), symbols.copy()
    digits, joint, power = np.empty((span, rows), np.int64), codes.ravel(), 1
    for member in range(span):
        for code in range(rows):
            digits[member, code] = code // power % stride
        if member:
            # A group that lacks this member reads into the next frame, and ignores that digit.
            later, factor = symbols.ravel()[member * n_groups :], np.uint8(power)
            for place in range(len(later)):
                joint[place] += later[place] * factor
        power *= stride
    return codes, digits, n_groups, max(_TILE_ROWS // rows, 1)


@kernel
def look_up(symbols: np.ndarray, book: np.ndarray) -> np.ndarray:
    """For each frame, the sum of its symbols' rows of the codebook."""
    (n_frames, n_channels), stride = symbols.shape, len(book) // symbols.shape[1]
    codes, digits, n_groups, tile = _joined(symbols, stride)
    rows = digits.shape[1]
    sums, joint = aligned(n_frames + 3, book.shape[1], book), aligned(tile * rows, LINE, book)
    sums[:] = 0
    for lane in range(0, book.shape[1], LINE):
        for start in range(0, n_groups, tile):
            stop = min(start + tile, n_groups)
            for group in range(start, stop):
                for code in range(rows):
                    line = zero_line()
                    for member, channel in enumerate(range(group, n_channels, n_groups)):
                        line += load_line(book, channel * stride + item(digits, member, code), lane)
                    store(joint, (group - start) * rows + code, 0, line)
            # Four frames at a time, because one sum alone would wait on each addition.
            for frame in range(0, n_frames, 4):
                _, second, third, fourth = next_four(frame, n_frames)
                a, b = load_line(sums, frame, lane), load_line(sums, frame + 1, lane)
                c, d = load_line(sums, frame + 2, lane), load_line(sums, frame + 3, lane)
                for group in range(start, stop):
                    row = (group - start) * rows
                    a += load_line(joint, row + item(codes, frame, group), 0)
                    b += load_line(joint, row + item(codes, second, group), 0)
                    c += load_line(joint, row + item(codes, third, group), 0)
                    d += load_line(joint, row + item(codes, fourth, group), 0)
                for offset, vector in enumerate((a, b, c, d)):
                    store(sums, frame + offset, lane, vector)
    return sums[:n_frames]


@kernel
def _scatter(symbols: np.ndarray, weights: np.ndarray, sums: np.ndarray) -> None:
    (n_frames, n_channels), stride = symbols.shape, len(sums) // symbols.shape[1]
    codes, digits, n_groups, tile = _joined(symbols, stride)
    rows = digits.shape[1]
    joint = aligned(tile * rows, LINE, sums)
    for lane in range(0, sums.shape[1], LINE):
        for start in range(0, n_groups, tile):
            joint[:], stop = 0, min(start + tile, n_groups)
            for frame in range(0, n_frames, 4):
                _, second, third, fourth = next_four(frame, n_frames)
                a = load_line(weights, frame, lane)
                b = load_line(weights, second, lane) * (second - frame)
                c = load_line(weights, third, lane) * (third - second)
                d = load_line(weights, fourth, lane) * (fourth - third)
                for group in range(start, stop):
                    row = (group - start) * rows
                    # All are read before any is written, or each would wait for the last.
                    w, x = item(codes, frame, group), item(codes, second, group)
                    y, z = item(codes, third, group), item(codes, fourth, group)
                    add_line(joint, row + w, 0, a)
                    add_line(joint, row + x, 0, b)
                    add_line(joint, row + y, 0, c)
                    add_line(joint, row + z, 0, d)
            for group in range(start, stop):
                for member, channel in enumerate(range(group, n_channels, n_groups)):
                    for code in range(rows):
                        line = load_line(joint, (group - start) * rows + code, 0)
                        add_line(sums, channel * stride + item(digits, member, code), lane, line)
