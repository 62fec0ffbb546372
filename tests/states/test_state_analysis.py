import numpy as np
import pytest
from scipy import signal, stats
from statsmodels.tsa.api import VAR

from hmmfmri.analysis import dual
from hmmfmri.analysis.diagnostics import associations
from hmmfmri.analysis.diagnostics.baselines import chain_log_likelihood, var_log_likelihood
from hmmfmri.analysis.diagnostics.selection import per_frame, recommend
from hmmfmri.analysis.diagnostics.surrogates import Surrogates
from hmmfmri.analysis.durations import observed_durations
from hmmfmri.analysis.labels import counts_around, label_frames


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def smooth_run(generator, n_frames, n_regions=4):
    mixed = generator.standard_normal((n_frames, n_regions)) @ (np.eye(n_regions) + 0.3)
    return signal.lfilter([1], [1, -0.6], mixed, axis=0) + 2


@pytest.mark.parametrize("n_frames", [120, 121])
def test_surrogates_keep_the_cross_spectrum_and_the_censoring(generator, n_frames):
    run = smooth_run(generator, n_frames)
    run[:3], run[40:47], run[:, 1] = np.nan, np.nan, np.nan
    surrogate = Surrogates(run).draw(generator)
    assert np.array_equal(np.isnan(surrogate), np.isnan(run))

    def cross_spectrum(values):
        spectrum = np.fft.fft(values[np.isfinite(values[:, 0])][:, [0, 2, 3]], axis=0)
        return spectrum[:, :, None] * spectrum[:, None, :].conj()

    np.testing.assert_allclose(cross_spectrum(surrogate), cross_spectrum(run), atol=1e-7)
    assert np.nanstd(surrogate - run) > np.nanstd(run)


def test_the_var_baseline_equals_statsmodels(generator):
    run = smooth_run(generator, 400)
    frames = var_log_likelihood([run], [run], 2)[0]
    assert np.isnan(frames[:2]).all()
    assert frames[2:].sum() == pytest.approx(VAR(run).fit(2).llf)
    gap = run.copy()
    gap[100] = np.nan
    unscored = np.isnan(var_log_likelihood([run], [gap], 2)[0])
    assert unscored.nonzero()[0].tolist() == [0, 1, 100, 101, 102]


def test_the_chain_baseline_equals_counts_by_hand():
    train = [np.array([[0], [0], [1], [1], [1]], np.uint8)]
    test = [np.array([[1], [1], [255], [0], [1]], np.uint8)]
    expected = [3.5 / 6, 2.5 / 3, np.nan, 2.5 / 6, 1.5 / 3]
    np.testing.assert_allclose(np.exp(chain_log_likelihood(train, test, 2)[0]), expected)


def test_durations_are_not_shortened_by_gaps_or_edges(generator):
    lengths = 1 + generator.poisson(9, 30_000)
    path = np.repeat(np.arange(len(lengths)) % 2, lengths)
    kept = generator.random(len(path)) > 0.05
    bounds = np.append(np.arange(0, len(path), 40), len(path))
    found = observed_durations(path, kept, bounds, 2, 25)
    np.testing.assert_allclose(found[0, :18], stats.poisson.pmf(np.arange(18), 9), atol=0.015)


def test_durations_that_no_visit_speaks_of_are_unknown():
    path = np.array([0, 1, 1, 0, 0, 0])
    found = observed_durations(path, np.ones(6, bool), np.array([0, 6]), 2, 4)
    np.testing.assert_array_equal(found, [[0, 0, np.nan, np.nan], [0, 1, 0, 0]])


def test_group_parameters_equal_weighted_moments(generator):
    runs = [smooth_run(generator, 80) for _ in range(2)]
    runs[0][5] = np.nan
    posteriors = [generator.dirichlet([9, 9], 80) for _ in runs]
    group = dual.group_parameters(runs, posteriors, [p.argmax(axis=1) for p in posteriors])
    frames, weights = np.delete(np.vstack(runs), 5, 0), np.delete(np.vstack(posteriors), 5, 0)[:, 1]
    np.testing.assert_allclose(group.means[1], np.average(frames, 0, weights), rtol=1e-4)
    expected = np.cov(frames.T, aweights=weights, bias=True)
    np.testing.assert_allclose(group.covariances[1], expected, rtol=1e-4)


def test_a_subject_gets_its_own_parameters_where_it_has_data_and_else_the_groups(generator):
    run = generator.multivariate_normal([1, -1, 0], [[1, 0.7, 0], [0.7, 1, 0], [0, 0, 1]], 5000)
    run[:, 2] = np.nan
    group = dual.Parameters(
        np.full((2, 3), 0.5), np.tile(np.eye(3), (2, 1, 1)), np.full((2, 2), 0.5)
    )
    own = dual.subject_parameters(
        [run], [np.tile([1.0, 0], (5000, 1))], [np.zeros(5000, int)], group
    )
    np.testing.assert_allclose(own.means, [[1, -1, 0.5], [0.5, 0.5, 0.5]], atol=0.05)
    assert own.correlations[0, 0, 1] == pytest.approx(0.7, abs=0.04)
    np.testing.assert_allclose(own.covariances[1], np.eye(3))
    np.testing.assert_allclose(own.transitions, [[1, 0], [0.5, 0.5]], atol=0.01)


def test_odd_events_are_labelled_as_documented():
    events = [(0, 4, 0), (6, 6, 1), (10, 4, 0), (16.7, 0, 1), (18, 50, 0), (99, 2, 1), (-9, 2, 1)]
    onsets, durations, labels = np.array(events).T
    frames, odd = label_frames(np.arange(10) * 2.0, 2.0, onsets, durations, labels.astype(int), 2)
    assert frames.tolist() == [0, 0, 2, 1, 1, -1, 0, 2, 1, 0]
    assert odd == {"brief": 1, "outside": 2, "overlap": 1}


def test_counts_around_events_skip_censored_frames_and_edges():
    path, kept = np.array([0, 1, 1, 0, 1]), np.array([True, True, False, True, True])
    counts = counts_around(path, kept, np.array([0, 3]), range(-1, 3), 2)
    assert counts.tolist() == [[0, 0], [2, 0], [0, 2], [0, 0]]


def test_site_variance_and_its_chance_equal_an_analysis_of_variance(generator):
    sites = np.arange(30) % 3
    values = generator.standard_normal((30, 1)) + 0.4 * sites[:, None]
    explained = associations.explained_by(values, sites)
    peer = stats.f_oneway(*(values[sites == site, 0] for site in range(3)))
    assert associations.chance_of(explained, 2, 30) == pytest.approx(peer.pvalue)


def test_reliability_is_high_only_when_subjects_differ(generator):
    def occupancy_reliability(shares):
        paths = [(generator.random(400) < share).astype(int) for share in shares]
        kept = [np.ones(400, bool)] * len(paths)
        return associations.reliability(paths, kept, np.arange(len(paths)), 2)["occupancy"]

    assert occupancy_reliability(np.linspace(0.2, 0.8, 100)) > 0.9
    assert abs(occupancy_reliability(np.full(100, 0.5))) < 0.3


def test_the_recommendation_needs_a_clear_gain_and_reproducible_states(generator):
    frames = np.full(20, 100)
    noise = generator.standard_normal(20) * 50
    assert per_frame(noise, frames) == pytest.approx((noise.mean() / 100, stats.sem(noise) / 100))

    def choose(gains, agreements):
        return recommend(
            np.arange(2, 6), np.outer(gains, frames) + noise, frames, np.array(agreements)
        )

    assert choose([0, 1, 1.01, 1.0], [0.95] * 4) == 1
    assert choose([0, 1, 1.2, 1.4], [0.95] * 4) == 3
    assert choose([0, 1, 1.2, 1.4], [0.95, 0.95, 0.85, 0.85]) == 1
    assert choose([0, 1, 1.5, 2.0], [0.9, 0.95, 0.9, 0.6]) == 2
