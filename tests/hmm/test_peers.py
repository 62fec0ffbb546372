"""Likelihoods against hmmlearn and scipy."""

import numpy as np
import pytest
from hmmlearn import hmm
from scipy import stats

from hmmfmri import ICAHMM, CoupledCPDHMM, GaussianHMM, SegmentHMM
from hmmfmri.hmm.blocks import pack, read_only
from hmmfmri.hmm.emissions.autoregressive import Autoregression, Pool
from hmmfmri.hmm.kernels.exponential import exponential_gradient, exponential_table
from hmmfmri.hmm.kernels.lagged import pad_rows
from hmmfmri.hmm.kernels.simd import padded
from hmmfmri.hmm.kernels.symbols import codebook, look_up, tally
from hmmfmri.simulate import sequences
from testbed.scoring import with_truth


def assert_same_inference(model, peer, runs):
    joined, lengths = np.concatenate(runs), list(map(len, runs))
    assert model.score(runs) == pytest.approx(peer.score(joined, lengths), rel=1e-11)
    np.testing.assert_array_equal(
        np.concatenate(model.predict(runs)), peer.predict(joined, lengths)
    )
    posteriors = np.concatenate(model.predict_proba(runs))
    np.testing.assert_allclose(posteriors, peer.predict_proba(joined, lengths), atol=1e-8)


def gaussian_peer(model):
    peer = hmm.GaussianHMM(model.n_states, "full", covars_prior=0, n_iter=1, init_params="")
    peer.startprob_, peer.transmat_ = model.startprob_, model.transmat_
    peer.means_, peer.covars_ = model.means_, model.covars_
    return peer


@pytest.mark.parametrize(("n_channels", "n_states"), [(1, 2), (7, 9), (21, 17)])
def test_gaussian_inference_equals_hmmlearns(n_channels, n_states):
    simulation = sequences.gaussian(1, 5, 3000, n_channels, n_states)
    model = with_truth(GaussianHMM(n_states), simulation)
    runs = [run[: 3000 // 5**index].astype(float) for index, run in enumerate(simulation.runs)]
    assert_same_inference(model, gaussian_peer(model), runs)


def test_a_gaussian_m_step_equals_hmmlearns():
    simulation = sequences.gaussian(2, 1, 4000, 6, 3)
    model = with_truth(GaussianHMM(3), simulation)
    (block,) = pack(simulation.runs, model._encode)
    emission = Autoregression(model._emission().values, Pool.of([block], 0))
    weights = padded(model.predict_proba(simulation.runs)[0])
    updated = emission.update(emission.accumulate(block, weights, 0), 0)
    peer = gaussian_peer(model).fit(simulation.runs[0].astype(float))
    np.testing.assert_allclose(updated.values[0][:, :, 0], peer.means_, atol=1e-4)
    np.testing.assert_allclose(updated.covariances, peer.covars_, atol=1e-4)


def test_categorical_inference_equals_hmmlearns():
    simulation = sequences.published(0, 50_000)
    model = with_truth(CoupledCPDHMM(4, n_bins=None), simulation)
    peer = hmm.CategoricalHMM(4)
    peer.startprob_, peer.transmat_ = model.startprob_, model.transmat_
    peer.emissionprob_ = model.emissionprob_[0]
    # Marginalising the other channels must leave the first channel's own HMM.
    alone = np.where(np.arange(5) == 0, simulation.runs[0], np.nan)
    marginal = model.score([alone])
    model.emissionprob_ = model.emissionprob_[:1]
    assert marginal == pytest.approx(model.score([simulation.runs[0][:, :1]]), rel=1e-12)
    assert_same_inference(model, peer, [simulation.runs[0][:, :1]])


def test_the_autoregressive_density_equals_scipys():
    run = sequences.segments(0, 1, 300).runs[0]
    model = SegmentHMM(2, lags=2, n_restarts=1, random_state=0).fit([run])
    table = model._emission().table(*pack([run], model._encode))
    for state, (first, second) in enumerate(model.ar_coefs_):
        errors = run[2:] - run[1:-1] @ first.T - run[:-2] @ second.T - model.intercepts_[state]
        expected = stats.multivariate_normal(cov=model.covars_[state]).logpdf(errors)
        np.testing.assert_allclose(table[:, state], [0, 0, *expected], atol=1e-9)


def test_the_source_density_equals_scipys():
    run = sequences.independent(0, n_frames=500).runs[0] + 3
    model = ICAHMM(2, lags=2, n_restarts=1, max_iter=20, random_state=0).fit([run])
    table = model._emission().table(*pack([run], model._encode))
    for state, (first, second) in enumerate(model.ar_coefs_.mT):
        sources = (run - model.means_[state]) @ model.unmixing_[state].T
        innovations = sources[2:] - first * sources[1:-1] - second * sources[:-2]
        shape = model.shape_[state]
        density = stats.gennorm(shape, scale=1 / stats.gennorm(shape).std()).logpdf(innovations)
        expected = density.sum(axis=1) + np.linalg.slogdet(model.unmixing_[state])[1]
        np.testing.assert_allclose(table[2:, state], expected, atol=1e-9)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-3), (np.float32, 5e-3)])
def test_the_source_gradient_equals_finite_differences(dtype, tolerance):
    generator = np.random.default_rng(0)
    run = generator.standard_normal((250, 3))
    run[100] = np.nan
    (block,) = pack([run], ICAHMM(lags=1)._encode)
    (typed,) = pack([run.astype(dtype)], ICAHMM(lags=1)._encode)
    maps, shapes = generator.standard_normal((2, 3, 7)), generator.uniform(1.5, 3, (2, 3))
    weights = padded(generator.random((250, 2)) * block.usable[:, None])

    def energy(maps, shapes):
        table = exponential_table(
            block.values, block.frames, pad_rows(maps, float), shapes, np.zeros(2)
        )
        return -(table * (weights + 0.1)).sum()

    def slope(index, like):
        steps = 1e-6 * np.eye(like.size).reshape(-1, *like.shape)
        move = (lambda step: (maps + step, shapes), lambda step: (maps, shapes + step))[index]
        return np.reshape([energy(*move(s)) - energy(*move(-s)) for s in steps], like.shape) / 2e-6

    _, slopes, powers = exponential_gradient(
        typed.values, typed.frames, pad_rows(maps, dtype), shapes.astype(dtype), weights, 0.1
    )
    np.testing.assert_allclose(slopes, slope(0, maps), rtol=tolerance, atol=0.02)
    np.testing.assert_allclose(powers[1], slope(1, shapes), rtol=tolerance)


@pytest.mark.parametrize("n_frames", [1, 701, 5503])
@pytest.mark.parametrize(("n_channels", "n_symbols"), [(1, 2), (7, 1), (29, 4), (5, 15), (4, 255)])
def test_symbol_kernels_equal_products_with_the_one_hot_code(n_frames, n_channels, n_symbols):
    generator = np.random.default_rng(n_frames)
    symbols = generator.integers(n_symbols + 1, size=(n_frames, n_channels), dtype=np.uint8)
    code, symbols = symbols[:, :, None] == np.arange(n_symbols), read_only(symbols)
    columns, weights = generator.random((n_channels, n_symbols, 9)), generator.random((n_frames, 9))
    sums = tally(symbols, padded(weights), n_symbols)[:, :, :9]
    np.testing.assert_allclose(sums, np.tensordot(code, weights, (0, 0)))
    scores = look_up(symbols, codebook(columns))[:, :9]
    np.testing.assert_allclose(scores, np.tensordot(code, columns))
