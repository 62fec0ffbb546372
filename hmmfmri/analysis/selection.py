"""Choosing the number of states, without seeing the groups."""

import numpy as np

# A fit is reproducible enough to recommend within this much of the best split-half agreement.
AGREEMENT_SLACK = 0.15
# More states have to add this share of what the best fit gains over the worst.
WORTHWHILE_SHARE = 0.05


def per_frame(sums: np.ndarray, frames: np.ndarray) -> tuple[float, float]:
    """The mean a frame of sums over each subject's frames, and its standard error over subjects."""
    n, total = np.count_nonzero(frames), frames.sum()
    if n < 2:
        return (float(sums.sum() / total) if n else np.nan), np.nan
    mean = sums.sum() / total
    return float(mean), float(np.sqrt(np.square(sums - mean * frames).sum() * n / (n - 1)) / total)


def recommend(sums: np.ndarray, frames: np.ndarray, agreement: np.ndarray) -> int:
    """The row of the smallest reproducible fit that no other reproducible fit clearly beats.

    `sums` is fits x subjects of held-out log-likelihood, with fits by rising number of states.
    Likelihood alone would choose too many states, as extra ones soak up autocorrelation.
    """
    candidates = np.flatnonzero(agreement >= agreement.max() - AGREEMENT_SLACK)
    totals = sums.sum(axis=1)
    best = candidates[totals[candidates].argmax()]
    negligible = WORTHWHILE_SHARE * (totals[best] - totals.min()) / frames.sum()
    for row in candidates:
        loss, error = per_frame(sums[best] - sums[row], frames)
        if loss <= np.fmax(2 * error, negligible):
            break
    return int(row)
