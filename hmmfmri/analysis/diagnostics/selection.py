"""Choosing the number of states, without seeing the groups."""

import numpy as np

# Only fits within this much of the best split-half agreement can be recommended.
AGREEMENT_SLACK = 0.2
# What each added state has to gain, as a share of the largest gain from one state. The larger
# share is asked of states that also cost more split-half agreement than `AGREEMENT_NOISE`.
WORTHWHILE_SHARES = (0.05, 0.4)
AGREEMENT_NOISE = 0.03


def per_frame(sums: np.ndarray, frames: np.ndarray) -> tuple[float, float]:
    """The mean a frame of sums over each subject's frames, and its standard error over subjects."""
    n, total = np.count_nonzero(frames), frames.sum()
    if n < 2:
        return (float(sums.sum() / total) if n else np.nan), np.nan
    mean = sums.sum() / total
    return float(mean), float(np.sqrt(np.square(sums - mean * frames).sum() * n / (n - 1)) / total)


def recommend(
    sizes: np.ndarray, sums: np.ndarray, frames: np.ndarray, agreement: np.ndarray
) -> int:
    """The row of the smallest reproducible fit that no larger reproducible fit clearly beats.

    `sums` is fits x subjects of held-out gain over surrogates, and `sizes` their rising numbers of
    states. Likelihood alone would choose too many, as extra states soak up autocorrelation, and it
    does not compare between fits that see different channels.
    """
    # One state gains nothing over surrogates.
    steps = np.diff(sums.sum(axis=1), prepend=0) / np.diff(sizes, prepend=1)
    steepest = max(steps.max(), 0) / frames.sum()

    def beats(larger: int, smaller: int) -> bool:
        gain, error = per_frame(sums[larger] - sums[smaller], frames)
        share = WORTHWHILE_SHARES[int(agreement[larger] < agreement[smaller] - AGREEMENT_NOISE)]
        return gain > np.fmax(2 * error, share * steepest * (sizes[larger] - sizes[smaller]))

    rows = np.flatnonzero(agreement >= agreement.max() - AGREEMENT_SLACK).tolist()
    return next(row for row in rows if not any(beats(more, row) for more in rows if more > row))
