"""Frames that hold no brain signal, although no file says so: blank ones and wild ones."""

import numpy as np

_CHANCE = 0.05  # how many frames like a filler a run may be expected to have, for it to be one
_AT_THE_MEAN = 0.02  # standard deviations; rounding in a saved table stays below this
_BY_CHANCE_AT_THE_MEAN = 1e-5  # the most for one frame, which sets a tighter limit for few regions

# In robust standard deviations, as the root mean square over a frame's regions. Of 80,000 frames of
# real scans, 2 lie above the first, and no first frame lies above 3.
_WILD, _WILD_AT_START, _BESIDE_WILD = 5.0, 4.0, 3.0
_WILD_IN_ONE_REGION = 20.0
_USUAL = 0.9  # This quantile stands for the run's own range, which a rare state can widen.
_LONGEST_SPIKE = 5  # frames; a longer and milder stretch inside a run may be such a state
_BEYOND_ANY_STATE = 4.0  # times the limits above
_NORMAL_QUARTILE = 0.6745


def blank_frames(values: np.ndarray) -> np.ndarray:
    """Of frames x regions without gaps, those that a tool zeroed, filled in or regressed away."""
    values = values[:, np.ptp(values, axis=0) > 0] if len(values) else values
    if not values.size:
        return np.zeros(len(values), bool)
    # Zeros that were then shifted or scaled are still all alike.
    codes = (values * np.sqrt(np.arange(2, values.shape[1] + 2))).sum(axis=1)
    _, first, counts = np.unique(codes, return_index=True, return_counts=True)
    fillers = [np.zeros(values.shape[1])]
    if counts.max() > 2 * np.sort(np.append(counts, 1))[-2]:
        fillers.append(values[first[counts.argmax()]])
    blank = np.zeros(len(values), bool)
    for filler in fillers:
        same = values == filler
        found = same.all(axis=1)
        if found.any() and len(values) * same[~found].mean(axis=0).prod() < _CHANCE:
            blank |= found
    rest = values[~blank]
    if len(rest) > 2 and (spread := rest.std(axis=0)).all():
        limit = min(_AT_THE_MEAN, _BY_CHANCE_AT_THE_MEAN ** (1 / values.shape[1]))
        blank[~blank] = (np.abs(rest - rest.mean(axis=0)) < limit * _robust(rest, spread)).all(
            axis=1
        )
    return blank


def _robust(values: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """A standard deviation that no spike can inflate, or else the plain one."""
    deviation = np.median(np.abs(values - np.median(values, axis=0)), axis=0) / _NORMAL_QUARTILE
    return np.where(deviation > 0, np.minimum(deviation, spread), spread)


def _stretches(flags: np.ndarray) -> list[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]


def wild_frames(values: np.ndarray) -> np.ndarray:
    """Of frames x regions without gaps, the spikes and the unsteady first frames."""
    distances = np.abs(values - np.median(values, axis=0))
    scales = np.median(distances, axis=0) / _NORMAL_QUARTILE
    wild = np.zeros(len(values), bool)
    if not (scales > 0).any():
        return wild
    distances = distances[:, scales > 0] / scales[scales > 0]
    overall = np.sqrt(np.square(distances).mean(axis=1))
    scores = np.maximum(overall, distances.max(axis=1) * _WILD / _WILD_IN_ONE_REGION)
    # Frames of real scans reach about a third of the limit; a run that reaches more moves it up.
    relative = scores / max(1, 3 * np.quantile(scores, _USUAL) / _WILD)
    for stretch in _stretches(relative > _BESIDE_WILD):
        is_brief = stretch.stop - stretch.start <= _LONGEST_SPIKE
        limit = _WILD if is_brief else _BEYOND_ANY_STATE * _WILD
        wild[stretch] = relative[stretch].max() > limit
        wild[stretch] |= stretch.start == 0 and relative[0] > _WILD_AT_START
    for stretch in _stretches(scores > _BEYOND_ANY_STATE * _WILD):  # too many to be unusual
        wild[stretch] |= stretch.stop - stretch.start <= 2 and np.quantile(scores, 0.75) < _WILD
    return wild
