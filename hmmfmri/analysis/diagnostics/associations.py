"""What else the states could be: motion, the global signal, sites, or noise."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from hmmfmri.analysis.metrics import count, measure, measure_names, pool
from hmmfmri.signals.prepare import kept_frames

MIN_SUBJECTS = 8  # fewer say nothing about a correlation across subjects


def _divide(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return above / np.where(below > 1e-12, below, np.nan)


def follow_signal(
    posteriors: Sequence[np.ndarray], kept: Sequence[np.ndarray], signals: Sequence[np.ndarray]
) -> tuple[np.ndarray, float]:
    """Each state's correlation with a signal within runs, and the variance that all explain."""
    size = posteriors[0].shape[1] + 1
    products = np.zeros((size, size))
    for posterior, mask, signal in zip(posteriors, kept, signals, strict=True):
        known = mask & np.isfinite(signal)
        if known.any() and np.ptp(signal[known]) > 0:
            rows = np.column_stack([posterior[known], signal[known] / signal[known].std()])
            rows -= rows.mean(axis=0)
            products += rows.T @ rows
    states, shared, total = products[:-1, :-1], products[:-1, -1], products[-1, -1]
    explained = shared @ np.linalg.lstsq(states, shared, rcond=1e-6)[0]
    return _divide(shared, np.sqrt(np.diag(states) * total)), float(_divide(explained, total))


def global_share(run: np.ndarray) -> float:
    """The variance of the mean of a run's regions, over that of a typical region."""
    frames = run[kept_frames(run)]
    frames = frames[:, ~np.isnan(frames).any(axis=0)]
    return float(frames.mean(axis=1).var() / frames.var(axis=0).mean()) if frames.size else np.nan


def uniformity(maps: np.ndarray, occupancy: np.ndarray) -> np.ndarray:
    """The share of each state's map that is the same in all regions."""
    centred = maps - occupancy @ maps
    return _divide(centred.mean(axis=1) ** 2, np.square(centred).mean(axis=1))


def correlate(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The correlation of each pair of columns over the rows that both have."""
    known = np.isfinite(first + second)
    n = known.sum(axis=0)
    a, b = (np.where(known, values, 0) for values in (first, second))
    a, b = (known * (values - values.sum(axis=0) / np.maximum(n, 1)) for values in (a, b))
    r = _divide((a * b).sum(axis=0), np.sqrt((a * a).sum(axis=0) * (b * b).sum(axis=0)))
    return np.where(n >= MIN_SUBJECTS, r, np.nan)


def chance_of(share: np.ndarray, n_terms: int, n: int) -> float:
    """The probability that any state's variance is explained this well by chance (Bonferroni)."""
    spare = n - n_terms - 1
    best = float(np.nan_to_num(share).max())
    if spare < 1:
        return 1.0
    ratio = best / n_terms / (max(1 - best, 1e-12) / spare)
    return min(1.0, len(share) * float(fdtrc(n_terms, spare, ratio)))


def explained_by(occupancy: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The share of each state's variance across subjects that lies between `levels`."""
    members = levels[:, None] == np.unique(levels)
    centred = occupancy - occupancy.mean(axis=0)
    between = (np.square(members.T @ centred) / members.sum(axis=0)[:, None]).sum(axis=0)
    return _divide(between, np.square(centred).sum(axis=0))


def reliability(
    paths: Sequence[np.ndarray], kept: Sequence[np.ndarray], units: np.ndarray, k: int
) -> dict[str, float]:
    """Each metric's correlation across units between the halves of their runs (median state)."""
    halves: tuple[list, list] = ([], [])
    for path, mask in zip(paths, kept, strict=True):
        early = 2 * mask.cumsum() <= mask.sum()
        halves[0].append(count(path, mask & early, k))
        halves[1].append(count(path, mask & ~early, k))
    first, second = (measure(pool(half, units), 1.0) for half in halves)
    table = measure_names(k).assign(r=correlate(first, second))
    return {str(name): rows["r"].dropna().median() for name, rows in table.groupby("metric")}
