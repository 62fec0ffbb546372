"""What held-out subjects and surrogate data say of a model's states."""

from collections.abc import Sequence
from copy import copy
from typing import Any, NamedTuple

import numpy as np

from hmmfmri.analysis.diagnostics.halves import Halves
from hmmfmri.analysis.diagnostics.selection import per_frame
from hmmfmri.analysis.diagnostics.surrogates import Surrogates
from hmmfmri.analysis.metrics import count, measure, pool
from hmmfmri.models.baselines import Baseline
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.signals.prepare import centred, kept_frames

# A run gets at least the first number of surrogates, and all runs together the second, so that
# their spread is known well even in a small cohort.
_SURROGATES_A_RUN, _SURROGATES_IN_ALL = 3, 60


class Gain(NamedTuple):
    """How much better held-out runs fit than their surrogates, in nats a frame."""

    mean: float
    error: float
    sums: np.ndarray  # for each subject
    frames: np.ndarray


def posteriors(model: PreparedModel, runs: Sequence[np.ndarray]) -> np.ndarray:
    """Kept frames x states, over all the runs."""
    decodings = zip(runs, model.decode_prepared(runs), strict=True)
    return np.vstack([decoding.posteriors[kept_frames(run)] for run, decoding in decodings])


def _one_amplitude(frames: np.ndarray) -> np.ndarray:
    """Bring every frame to the run's typical size.

    All real BOLD swells and fades as a whole, with arousal and motion. Any model would beat its
    surrogates on that alone.
    """
    varying = centred(frames)
    squares = np.square(varying).sum(axis=1, keepdims=True)
    return frames + varying * (np.sqrt(squares.mean() / np.where(squares > 0, squares, 1)) - 1)


def _against_surrogates(
    estimator: Any, run: np.ndarray, number: int, generator: np.random.Generator
) -> tuple[float, float, int]:
    """The gain of a run of channels, the variance that it has by chance, and its frames."""
    if not kept_frames(run).any():
        return 0, 0, 0
    source = Surrogates(run)
    copies = [source.counterpart(), *(source.draw_joined(generator) for _ in range(number))]
    decodings = estimator.decode(list(map(_one_amplitude, copies)))
    frames = np.array([decoding.log_likelihood for decoding in decodings])
    real, *copied = np.nansum(frames, axis=1)
    chance = np.var(copied, ddof=1) * (1 + 1 / number)
    return real - np.mean(copied), float(chance), int(np.isfinite(frames[0]).sum())


def surrogate_gain(models: Sequence[PreparedModel], halves: Halves, seed: int) -> Gain:
    """Score each half's model on the other half, and on surrogates of it that have no states."""
    generator, totals = np.random.default_rng(seed), np.zeros((halves.subjects.max() + 1, 3))
    number = max(_SURROGATES_A_RUN, _SURROGATES_IN_ALL // len(halves.series))
    for run, subject in zip(halves.series, halves.subjects, strict=True):
        model = models[1 - subject % 2]
        totals[subject] += _against_surrogates(
            model.estimator, model.reduce(run), number, generator
        )
    sums, chance, frames = totals.T
    mean, error = per_frame(sums, frames)
    # A few subjects can agree by luck, so the error is at least what the surrogates show.
    return Gain(
        mean, float(np.fmax(error, np.sqrt(chance.sum()) / max(frames.sum(), 1))), sums, frames
    )


def held_out_likelihoods(
    models: Sequence[PreparedModel], halves: Halves, baseline: Baseline
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each subject: frames, and their log-likelihood under the other half's model and rival."""
    totals = np.zeros((halves.subjects.max() + 1, 3))
    for which, model in enumerate(models):
        seen, unseen = (list(map(model.reduce, halves.of_half(h))) for h in (which, 1 - which))
        # Only whole frames make a likelihood that compares with the rival's.
        whole = copy(model.estimator).set_params(frame_weight=1.0)
        scores = zip(whole.decode(unseen), baseline.score(whole, seen, unseen), strict=True)
        for subject, (decoding, rival) in zip(
            halves.subjects[halves.half(1 - which)], scores, strict=True
        ):
            both = np.isfinite(decoding.log_likelihood + rival)
            totals[subject] += both.sum(), decoding.log_likelihood[both].sum(), rival[both].sum()
    return totals[:, 0], totals[:, 1], totals[:, 2]


def surrogate_metrics(
    model: PreparedModel, runs: Sequence[np.ndarray], units: np.ndarray, number: int, seed: int
) -> np.ndarray:
    """Surrogates x units x measures, from surrogates that are decoded as the runs are."""
    counts = []
    for index, run in enumerate(runs if number else ()):
        generator, kept = np.random.default_rng([seed, index]), kept_frames(run)
        # Projecting and turning phases commute, and components are fewer than regions.
        source = Surrogates(run if model.projection is None else model.reduce(run))
        copies = [source.draw(generator) for _ in range(number)]
        if model.state_names is None:
            paths = model.estimator.predict(model.restore_baselines(copies))
        else:
            paths = [decoding.path for decoding in model.decode_prepared(copies)]
        counts.append([count(path, kept, model.n_states) for path in paths])
    return np.array([measure(pool(copy, units), model.tr) for copy in zip(*counts, strict=True)])
