"""Channels in which states stand out from BOLD's global signal, noise and subjects.

Each function gives a basis of regions x channels, learnt without groups, labels or timelines.
"""

import warnings
from collections.abc import Sequence

import numpy as np

from hmmfmri.signals.prepare import centred, kept_frames
from hmmfmri.signals.reduce import Moments

Runs = Sequence[np.ndarray]

# The mean of unrelated regions has 1 / regions of their variance, and a global signal many times
# that. Below this multiple there is none, and removing the mean would only remove a network.
_GLOBAL_EXCESS = 2.0
_MEMORY_SECONDS = 20.0  # BOLD's autocorrelation has died away by then
_SLOW_LAG_SECONDS = 2.0  # thermal noise has no memory over this time, and states nearly all theirs
# White noise on top of the data, as a share of a region's variance. It keeps faint directions from
# winning, which in band-passed series are as slow as any.
_IMAGINED_NOISE = 0.1
_SEARCHED_COMPONENTS = 150  # the rest hold next to no variance, and cost time with its cube
_COHORT_SAMPLES = 40.0  # independent samples that the cohort's covariance counts for in a run's
# What is learnt from runs one by one is settled long before this many, or this many frames of each.
_MOST_RUNS, _MOST_FRAMES = 300, 1200


def _some(runs: Runs) -> list[np.ndarray]:
    places = np.linspace(0, len(runs) - 1, min(len(runs), _MOST_RUNS)).round().astype(int)
    longest = _MOST_FRAMES * _MOST_RUNS // len(places)
    return [part for place in places if kept_frames(part := runs[place][:longest]).any()]


def _power(matrix: np.ndarray, exponent: float) -> np.ndarray:
    values, axes = np.linalg.eigh(matrix)
    return (axes * values**exponent) @ axes.T


def frames_per_sample(runs: Runs, tr: float) -> float:
    """How many frames make one independent sample: Bartlett's sum of squared autocorrelations."""
    lags = range(round(_MEMORY_SECONDS / tr) + 1)
    products, pairs = np.zeros((2, len(lags)))
    for run in _some(runs):
        values, kept = centred(run), kept_frames(run)
        for lag in lags[: len(run)]:
            products[lag] += np.vdot(values[lag:], values[: len(run) - lag])
            pairs[lag] += np.count_nonzero(kept[lag:] & kept[: len(run) - lag])
    covariances = products / np.maximum(pairs, 1)
    return float(2 * np.square(covariances / covariances[0]).sum() - 1) if products[0] else 1.0


def has_global_signal(moments: Moments) -> bool:
    return bool(moments.covariance.sum() > _GLOBAL_EXCESS * np.trace(moments.covariance))


def without_global(moments: Moments, basis: np.ndarray) -> np.ndarray:
    """The regions that `basis` picks, each less its regression on their mean."""
    if not has_global_signal(moments):
        return basis
    total = basis.sum(axis=1)
    shared = moments.covariance @ total
    return basis - np.outer(total, shared @ basis) / (total @ shared)


def leading_components(moments: Moments, size: int, whiten: bool = True) -> np.ndarray:
    """The principal components of all but the global signal; `whiten` gives them unit variance."""
    basis, variances = moments.principal(without_global(moments, moments.regions_for(size)), size)
    return basis / np.sqrt(variances) if whiten else basis


def independent_components(runs: Runs, moments: Moments, size: int) -> np.ndarray:
    """`leading_components`, turned so that each one's amplitude varies on its own."""
    from sklearn.decomposition import FastICA
    from sklearn.exceptions import ConvergenceWarning

    projection = moments.projection(leading_components(moments, size))
    frames = np.concatenate([projection.apply(run)[kept_frames(run)] for run in _some(runs)])
    with warnings.catch_warnings():
        # Gaussian directions turn for ever, and any turn of them will do.
        warnings.simplefilter("ignore", ConvergenceWarning)
        turn = FastICA(whiten=False, random_state=0).fit(frames).components_
    return projection.basis @ turn.T


def slow_components(
    runs: Runs, moments: Moments, tr: float, size: int, at_least: int = 0
) -> np.ndarray:
    """The uncorrelated directions of unit variance that change most slowly, in every run alike.

    Each run is first whitened by its own covariance, or a few subjects' strong drifts would decide.
    `size` is the number that a model will see; `at_least` asks for further ones.
    """
    from scipy.linalg import eigh

    regions = without_global(moments, moments.regions_for(size))
    basis, variances = moments.principal(regions, max(_SEARCHED_COMPONENTS, size))
    floor = _IMAGINED_NOISE * np.diag(moments.covariance).mean()
    projection = moments.projection(basis / np.sqrt(variances + floor))
    cohort, imagined = (np.diag(part / (variances + floor)) for part in (variances, floor))
    lag, spacing = max(round(_SLOW_LAG_SECONDS / tr), 1), frames_per_sample(runs, tr)
    total, lasting = np.zeros((2, *cohort.shape))
    for run in _some(runs):
        values, kept = centred(projection.apply(run)), kept_frames(run)
        frames, pairs = kept.sum(), np.count_nonzero(kept[lag:] & kept[:-lag])
        own, later = values.T @ values / frames, values[lag:].T @ values[:-lag] / max(pairs, 1)
        trust = frames / (frames + _COHORT_SAMPLES * spacing)
        whitening = _power(trust * own + (1 - trust) * cohort + imagined, -0.5)
        total += frames * whitening @ (own + imagined) @ whitening
        lasting += frames * whitening @ (later + later.T) @ whitening
    slowest = projection.basis @ eigh(lasting, total)[1][:, ::-1][:, : max(size, at_least)]
    return slowest @ np.linalg.inv(np.linalg.cholesky(slowest.T @ moments.covariance @ slowest)).T


def even_out(run: np.ndarray, size: int) -> np.ndarray:
    """Take a run of components halfway from its own covariance to the cohort's, the identity.

    Subjects differ more than states do. Going all the way would magnify the directions in which a
    short run happens to be quiet. The first `size` components are returned; the others serve to
    cancel the noise that this run shares between them.
    """
    frames = run[kept_frames(run)].astype(float)
    own = frames.T @ frames / max(len(frames), 1)
    halfway = (own + np.eye(len(own))) / 2
    whitening = _power(halfway, -0.5)
    # Chance correlations are removed too, which would leave short runs weaker than long ones.
    left = np.trace(whitening @ own @ whitening)
    gain = np.sqrt(np.trace(halfway) / left) if left else 1
    return run @ (gain * whitening[:, :size]).astype(run.dtype)
