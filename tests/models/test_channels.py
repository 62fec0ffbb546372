"""The channels that models see, on signals whose slow directions and global signal are known."""

import numpy as np
import pytest
from scipy.signal import lfilter

from hmmfmri.signals import channels
from hmmfmri.signals.reduce import Moments

N_REGIONS = 20
SLOW, FAST, DRIFT = np.linalg.qr(np.random.default_rng(0).normal(size=(N_REGIONS, 3)))[0].T


def autoregression(memory, shape, generator):
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], generator.normal(size=shape), axis=0)


def cohort(global_size=1.0, drifting=0):
    """Runs with a faint slow pattern, a strong fast one and a global signal; and the slow one."""
    generator, runs, slow = np.random.default_rng(1), [], []
    for number in range(12):
        slow.append(autoregression(0.8, 400, generator))
        run = generator.normal(size=(400, N_REGIONS)) + 2 * np.outer(slow[-1], SLOW)
        run += 6 * np.outer(generator.normal(size=400), FAST)
        run += global_size * autoregression(0.95, (400, 1), generator)
        run += 15 * (number < drifting) * np.outer(autoregression(0.97, 400, generator), DRIFT)
        runs.append(run - run.mean(axis=0))
    return runs, np.concatenate(slow)


@pytest.mark.parametrize("drifting", [0, 1])
def test_the_slowest_component_is_the_one_that_all_runs_share(drifting):
    runs, slow = cohort(drifting=drifting)
    runs[3][50:70] = np.nan
    moments = Moments.of(runs)
    scores = np.vstack(runs) @ channels.slow_components(runs, moments, 2.0, 4)
    kept = np.isfinite(scores[:, 0])
    assert abs(np.corrcoef(scores[kept, 0], slow[kept])[0, 1]) > 0.8
    np.testing.assert_allclose(np.cov(scores[kept].T), np.eye(4), atol=1e-3)


def test_no_channel_follows_the_global_signal():
    runs, _ = cohort()
    frames, moments = np.vstack(runs), Moments.of(runs)
    for basis in (
        channels.slow_components(runs, moments, 2.0, 5),
        channels.leading_components(moments, 5),
        channels.independent_components(runs, moments, 5),
        channels.without_global(moments, np.eye(N_REGIONS)),
    ):
        assert np.abs(np.corrcoef(frames.mean(axis=1), (frames @ basis).T)[0, 1:]).max() < 1e-6


def test_without_a_global_signal_no_direction_is_lost():
    moments = Moments.of([run - run.mean(axis=1, keepdims=True) / 2 for run in cohort(0)[0]])
    assert channels.leading_components(moments, N_REGIONS).shape == (N_REGIONS, N_REGIONS)


def test_loadings_are_the_regression_of_regions_on_components():
    runs, _ = cohort()
    moments = Moments.of(runs)
    projection = moments.projection(channels.slow_components(runs, moments, 2.0, 3))
    frames = np.vstack(runs)
    weights, residuals = np.linalg.lstsq(projection.apply(frames).astype(float), frames)[:2]
    np.testing.assert_allclose(projection.loadings, weights.T, atol=1e-4)
    assert projection.variance_kept == pytest.approx(1 - residuals.sum() / np.square(frames).sum())


@pytest.mark.parametrize(("tr", "memory"), [(2.0, 0.0), (2.0, 0.6), (0.8, 0.85)])
def test_frames_per_sample_is_bartletts_for_an_autoregression(tr, memory):
    runs = list(autoregression(memory, (2000, 4, 10), np.random.default_rng(0)).swapaxes(0, 1))
    runs[0][::7] = np.nan
    expected = (1 + memory**2) / (1 - memory**2)
    assert channels.frames_per_sample(runs, tr) == pytest.approx(expected, rel=0.06)


def test_evening_out_takes_a_run_towards_the_cohorts_covariance():
    run = np.random.default_rng(0).normal(size=(20_000, 3)) * np.sqrt([3, 1, 1 / 3])
    run[5] = np.nan
    even = channels.even_out(run, 2)
    first, second = np.nanvar(even, axis=0)
    assert first / second == pytest.approx(3 / 2, rel=0.02)
    assert np.isnan(even).any(axis=1).nonzero()[0].tolist() == [5]


@pytest.mark.parametrize("n_frames", [30, 300])
def test_evening_out_leaves_short_runs_as_strong_as_long_ones(n_frames):
    runs = np.random.default_rng(0).normal(size=(50, n_frames, 40))
    assert np.var([channels.even_out(run, 8) for run in runs]) == pytest.approx(1, rel=0.02)
