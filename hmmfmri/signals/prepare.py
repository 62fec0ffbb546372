"""Putting each run's regions on a common scale."""

import numpy as np


def kept_frames(run: np.ndarray) -> np.ndarray:
    """Which frames have a value in at least one region."""
    return ~np.isnan(run).all(axis=1)


def usable_regions(run: np.ndarray) -> np.ndarray:
    """Which regions vary by more than float32 rounding. One that is all NaN does not."""
    highest = np.fmax.reduce(run, axis=0, initial=-np.inf)
    lowest = np.fmin.reduce(run, axis=0, initial=np.inf)
    return highest - lowest > 2 * np.finfo(np.float32).eps * np.abs(highest)


def centred(run: np.ndarray) -> np.ndarray:
    """The run less its own mean, with zeros for what is missing."""
    seen = ~np.isnan(run)
    mean = run.sum(axis=0, where=seen) / np.maximum(seen.sum(axis=0), 1).astype(run.dtype)
    return np.where(seen, run - mean, 0)


def standardise(run: np.ndarray, method: str = "run") -> np.ndarray:
    """Return frames x regions as float32, with NaN for constant regions.

    `method` is "run" (zero mean and unit variance over the kept frames), "centre" or "none".
    """
    # Rounding first makes a run read from its table equal to the run that the pipeline saw.
    values = np.array(run, dtype=np.float32, order="C").astype(np.float64)
    values[np.isinf(values)] = np.nan
    values[:, ~usable_regions(values)] = np.nan
    seen = ~np.isnan(values)
    counts = np.maximum(seen.sum(axis=0), 1)
    if method != "none":
        values -= values.sum(axis=0, where=seen) / counts
    if method == "run":
        values /= np.sqrt(np.square(values).sum(axis=0, where=seen) / counts)
    return values.astype(np.float32)
