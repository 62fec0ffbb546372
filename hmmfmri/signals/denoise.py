"""Censoring and confound regression. The values of censored frames are never read."""

import numpy as np

HIGH_PASS_PERIOD = 128.0  # seconds, as fMRIPrep's cosines
_HEAD_RADIUS = 50.0  # mm


def cosines(n_frames: int, tr: float, period: float = HIGH_PASS_PERIOD) -> np.ndarray:
    """The discrete cosines slower than a period in seconds, as frames x cosines."""
    orders = np.arange(1, min(int(2 * n_frames * tr / period), n_frames - 1) + 1)
    return np.cos(np.outer(np.arange(n_frames) + 0.5, orders) * (np.pi / n_frames))


def backward_difference(values: np.ndarray) -> np.ndarray:
    return np.diff(values, axis=0, prepend=np.nan)


def framewise_displacement(motion: np.ndarray) -> np.ndarray:
    """Power's FD from three translations (mm) and three rotations (radians); NaN in frame one."""
    return np.abs(backward_difference(motion)) @ np.repeat([1.0, _HEAD_RADIUS], 3)


def drop_short_stretches(kept: np.ndarray, shortest: int) -> np.ndarray:
    """Censor each stretch of fewer than `shortest` kept frames too."""
    stretch = np.cumsum(~kept)
    return kept & (np.bincount(stretch, weights=kept)[stretch] >= shortest)


def low_pass(values: np.ndarray, kept: np.ndarray, cutoff: float, tr: float) -> np.ndarray:
    """Filter the kept frames' `values` (Butterworth, zero phase), bridging gaps with lines."""
    from scipy.signal import butter, sosfiltfilt

    frames = np.flatnonzero(kept)
    place = np.interp(np.arange(frames[0], frames[-1] + 1), frames, np.arange(len(frames)))
    before = place.astype(int)
    weight = (place - before)[:, None]
    bridged = values[before] * (1 - weight) + values[np.ceil(place).astype(int)] * weight
    sections = butter(5, cutoff, fs=1 / tr, output="sos")
    padding = min(18, len(bridged) - 1)  # scipy's default, which short runs cannot afford
    return sosfiltfilt(sections, bridged, axis=0, padlen=padding)[frames - frames[0]]


def span(design: np.ndarray) -> np.ndarray:
    """An orthonormal basis of the centred regressors. Constant and repeated ones add nothing."""
    centred = design - design.mean(axis=0)
    norms = np.linalg.norm(centred, axis=0)
    varying = norms > 1e-10 * np.linalg.norm(design, axis=0)
    if not varying.any():
        return design[:, :0]
    basis, strengths, _ = np.linalg.svd(centred[:, varying] / norms[varying], full_matrices=False)
    return basis[:, strengths > 1e-9 * strengths[0]]


def regress(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Remove what the basis explains; each column keeps its mean."""
    if not basis.shape[1]:
        return values
    return values - basis @ (basis.T @ (values - values.mean(axis=0)))


def usable(series: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frames and the regions that leave no gap between them, and no constant region.

    A frame with no value is censored. A region with gaps in over a tenth of the other frames is
    unusable, and the rarer gaps cost their frame.
    """
    known = np.isfinite(series)
    kept = kept & known.any(axis=1)
    regions = known[kept].sum(axis=0) >= max(0.9 * kept.sum(), 1)
    values = np.where(known[kept], series[kept], np.nan)
    highest = np.fmax.reduce(values, axis=0, initial=-np.inf)
    lowest = np.fmin.reduce(values, axis=0, initial=np.inf)
    regions &= highest - lowest > 1e-7 * np.abs(highest)
    return kept & known[:, regions].all(axis=1), regions
