"""Small versions of the simulations that `make validate` runs in full."""

import numpy as np
import pytest

from hmmfmri import ICAHMM, CoupledCPDHMM, GaussianHMM
from hmmfmri.hmm.agreement import agreement
from hmmfmri.signals.discretise import MISSING, discretise, quantile_edges
from hmmfmri.simulate import sequences
from testbed import cni
from testbed.scoring import em_from_truth, match, relative_errors, total_variation, with_truth
from validation.continuous import ica_scores, segment_scores


@pytest.mark.parametrize(
    ("settings", "limits"),
    [
        ({"refine": False}, (0.012, 0.035)),
        ({"n_restarts": 1}, (0.009, 0.025)),
        ({"solver": "uncoupled", "n_restarts": 1}, (0.009, 0.025)),
    ],
)
def test_the_decomposition_recovers_simulation_p(settings, limits):
    errors = []
    for seed in range(100, 104):
        simulation = sequences.published(seed)
        model = CoupledCPDHMM(4, n_bins=None, random_state=seed, **settings).fit(simulation.runs)
        errors.append(relative_errors(model, simulation))
    assert (np.mean(errors, axis=0) < limits).all()


def test_one_coupled_start_matches_em_from_the_truth():
    simulation = sequences.wide(100, 30_000)
    model = CoupledCPDHMM(8, n_bins=None, n_restarts=1, random_state=0).fit(simulation.runs)
    best = em_from_truth(CoupledCPDHMM(8, n_bins=None), simulation)
    assert total_variation(model, simulation) < 1.1 * total_variation(best, simulation)


def test_moments_span_neither_runs_nor_censored_frames():
    simulation = sequences.wide(0, 60_000, 20, 4)
    run = simulation.runs[0].astype(float)
    run[np.random.default_rng(0).random(len(run)) < 0.1] = np.nan
    pieces = list(np.random.default_rng(1).permutation(run.reshape(-1, 5, 20)))
    model = CoupledCPDHMM(4, n_bins=None, refine=False, random_state=0).fit(pieces)
    assert total_variation(model, simulation) < 0.02


@pytest.mark.parametrize("case", sequences.ICA_CASES)
def test_ica_recovers_simulation_i(case):
    accuracy, oracle, amari = ica_scores(100, case)
    assert accuracy > oracle - 0.01
    assert amari < 0.02


def test_ica_learns_light_and_heavy_tails():
    generator = np.random.default_rng(0)
    sources = generator.laplace(size=5000), generator.standard_normal(5000), generator.random(5000)
    model = ICAHMM(1, lags=0, random_state=0).fit(
        [np.transpose(sources) @ generator.random((3, 3))]
    )
    laplace, normal, uniform = np.sort(model.shape_[0])
    assert (laplace, normal) == pytest.approx((1, 2), abs=0.2)
    assert uniform > 6


def test_explicit_durations_recover_simulation_s():
    gap, error, gain = segment_scores(100)
    assert gap > -0.01
    assert error < 0.1
    assert gain > 0


def test_a_search_on_a_subset_finds_the_states_of_a_large_cohort():
    simulation = sequences.gaussian(0, 60, 1500, 12, 4)
    model = GaussianHMM(4, random_state=0).fit(simulation.runs)
    oracle = with_truth(GaussianHMM(4), simulation)
    assert match(model, simulation)[0] > match(oracle, simulation)[0] - 0.01


def test_automatic_shrinkage_leaves_distant_states_alone():
    generator = np.random.default_rng(0)
    path = np.arange(1200) // 100 % 3
    run = generator.standard_normal((1200, 10)) + 30 * np.eye(3, 10)[path]
    model = GaussianHMM(3, random_state=0).fit([run])
    assert np.linalg.eigvalsh(model.covars_).max() < 1.6


def test_agreement_matches_states_and_counts_shared_mass():
    first = np.array([[1, 0], [0.5, 0.5], [0, 1]])
    result = agreement(first, np.array([[0, 1], [0.9, 0.1], [1, 0]]))
    assert result.order.tolist() == [1, 0]
    assert result.overall == pytest.approx((1 + 0.6 + 1) / 3)


def test_bins_are_the_cohorts_quantiles():
    runs = [np.random.default_rng(seed).standard_normal((101, 3)) + seed for seed in range(2)]
    runs[0][:7, 1] = np.nan
    edges = quantile_edges(runs, 4)
    expected = np.nanquantile(np.concatenate(runs), [0.25, 0.5, 0.75], axis=0).T
    np.testing.assert_allclose(edges, expected)
    symbols = discretise(runs[0], edges)
    assert (symbols[:7, 1] == MISSING).all()
    np.testing.assert_array_equal(symbols[:, 0], np.searchsorted(edges[0], runs[0][:, 0]))


def test_the_search_finds_many_distant_states_that_single_starts_miss():
    generator = np.random.default_rng(0)
    path = generator.integers(14, size=400).repeat(15)
    run = generator.standard_normal((6000, 3)) + 12 * generator.standard_normal((14, 3))[path]
    simulation = sequences.Simulation([run], [path], {})
    single, searched = (
        [
            match(GaussianHMM(14, n_restarts=starts, random_state=seed).fit([run]), simulation)[0]
            for seed in range(3)
        ]
        for starts in (1, None)
    )
    assert np.mean(single) < 0.95
    assert min(searched) > 0.99


def test_a_consensus_repeats_better_and_predicts_better_than_the_best_start(shared_data):
    runs = cni.components(cni.regions()[:120])
    seen, unseen = runs[:60], runs[60:]
    ours = [GaussianHMM(5, random_state=seed).fit(seen) for seed in range(2)]
    starts = [GaussianHMM(5, n_restarts=1, random_state=seed).fit(seen) for seed in range(8)]
    best = sorted(starts, key=lambda model: -model.objective_)[:2]
    searched, single = (
        agreement(*(np.concatenate(model.predict_proba(seen)) for model in pair)).overall
        for pair in (ours, best)
    )
    assert ours[0].consensus_
    assert single + 0.1 < searched < 1
    assert ours[0].score(unseen) > best[0].score(unseen)
