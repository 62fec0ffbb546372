"""How long the decoded visits last."""

import numpy as np


def observed_durations(
    path: np.ndarray, kept: np.ndarray, bounds: np.ndarray, k: int, longest: int
) -> np.ndarray:
    """States x `longest`: the Kaplan-Meier estimate of P(a visit lasts 1, 2, ... frames).

    `path` and `kept` hold the runs end to end, cut at `bounds`. A visit whose start was not seen
    is not used. One whose end was not seen counts as lasting at least as long as it was seen.
    Durations that no visit could speak of are NaN.
    """
    joined = np.append(False, kept[:-1] & kept[1:])  # frame t follows a kept frame of its run
    joined[bounds[:-1]] = False
    starts = np.flatnonzero(~joined | np.append(True, path[1:] != path[:-1]))
    lengths = np.diff(starts, append=len(path))
    entered = joined[starts]
    ended = np.append(entered[1:], False)

    def histogram(visits: np.ndarray, frames: np.ndarray) -> np.ndarray:
        codes = path[starts] * (longest + 1) + np.minimum(frames, longest + 1) - 1
        return np.bincount(codes[visits], minlength=k * (longest + 1)).reshape(k, -1)

    # A visit cut after n frames is known to outlast n - 1 of them, and no more.
    known = lengths - ~ended
    at_risk = histogram(entered & (known > 0), known)[:, ::-1].cumsum(axis=1)[:, :0:-1]
    hazard = histogram(entered & ended, lengths)[:, :-1] / np.maximum(at_risk, 1)
    survival = np.hstack([np.ones((k, 1)), np.cumprod(1 - hazard, axis=1)[:, :-1]])
    return np.where((at_risk == 0) & (survival > 0), np.nan, survival * hazard)
