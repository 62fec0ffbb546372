"""Frame weights, fits from known states, and autoregressions that are learnt afterwards."""

from itertools import product

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from hmmfmri import ICAHMM, CoupledCPDHMM, GaussianHMM, InputError, SegmentHMM
from hmmfmri.simulate.sequences import markov_path

STICKY = 0.96 * np.eye(2) + 0.02


def two_states(n_frames=4000, memory=(0.0, 0.0)):
    """States that differ in the first channel's mean; each channel's noise is an AR(1)."""
    generator = np.random.default_rng(0)
    path = markov_path(STICKY, n_frames, generator)
    noise = generator.laplace(size=(2, n_frames))
    run = np.column_stack([lfilter([1], [1, -c], e) for c, e in zip(memory, noise, strict=True)])
    run[:, 0] += 8 * path
    return run, path


def test_a_frame_weight_is_the_power_of_each_frames_likelihood():
    run = two_states(7)[0] / 4
    model = GaussianHMM(2, frame_weight=0.4)
    model.startprob_, model.transmat_ = np.array([0.3, 0.7]), np.array([[0.8, 0.2], [0.4, 0.6]])
    model.means_, model.covars_ = np.eye(2), np.array([np.eye(2), [[2, 0.5], [0.5, 1]]])
    densities = map(multivariate_normal, model.means_, model.covars_)
    table = 0.4 * np.column_stack([density.logpdf(run) for density in densities])
    paths = np.array(list(product(range(2), repeat=7)))
    joint = table[np.arange(7), paths].sum(axis=1) + np.log(model.startprob_[paths[:, 0]])
    joint += np.log(model.transmat_[paths[:, :-1], paths[:, 1:]]).sum(axis=1)
    assert model.score([run]) == pytest.approx(logsumexp(joint))
    second = np.exp(joint - logsumexp(joint)) @ paths
    np.testing.assert_allclose(model.predict_proba([run])[0][:, 1], second)
    assert model.predict([run])[0].tolist() == paths[joint.argmax()].tolist()


def test_frames_given_twice_at_half_weight_give_the_same_states():
    run = two_states()[0] * [0.3, 1] + np.random.default_rng(1).normal(size=(4000, 2))
    once = GaussianHMM(2, random_state=0).fit([run])
    twice = GaussianHMM(2, frame_weight=0.5, random_state=0).fit([run.repeat(2, axis=0)])
    np.testing.assert_allclose(twice.means_, once.means_, atol=0.03)
    np.testing.assert_allclose(2 * twice.transmat_[0, 1], once.transmat_[0, 1], rtol=0.1)


@pytest.mark.parametrize(
    "model", [CoupledCPDHMM(2), GaussianHMM(2), ICAHMM(2, lags=0), SegmentHMM(2, lags=0)]
)
def test_a_fit_from_rough_states_finds_the_true_ones(model):
    run, path = two_states()
    rough = np.where(np.random.default_rng(1).random(len(path)) < 0.3, 1 - path, path)
    decoded = model.fit_from([run], [np.eye(2)[rough]]).predict([run])[0]
    assert max(np.mean(decoded == path), np.mean(decoded != path)) > 0.95
    with pytest.raises(InputError, match="frames x 2 for each run"):
        model.fit_from([run], [np.eye(2)[rough[1:]]])


def test_a_held_fit_stays_with_states_that_a_free_one_leaves():
    run = two_states()[0]
    given = run[:, 1] + 0.1 * run[:, 0] > 0.4

    def gap(hold):
        model = GaussianHMM(2).fit_from([run], [np.eye(2)[given.astype(int)]], hold=hold)
        return np.ptp(model.means_, axis=0)

    np.testing.assert_allclose(gap(True), run[given].mean(0) - run[~given].mean(0), rtol=0.5)
    np.testing.assert_allclose(gap(False), [8, 0], atol=0.2)


def test_autoregressions_are_learnt_without_deciding_the_states():
    run = two_states(20_000, memory=(0.0, 0.7))[0]
    run[100:110] = np.nan
    model = ICAHMM(2, lags=2, predictive=False, random_state=0).fit([run])
    plain = ICAHMM(2, lags=0, random_state=0).fit([run])
    assert model.score([run]) == pytest.approx(plain.score([run]))
    for mixing, coefficients in zip(model.mixing_, model.ar_coefs_, strict=True):
        smooth = np.abs(mixing[1]).argmax()
        np.testing.assert_allclose(coefficients[smooth], [0.7, 0], atol=0.04)
        np.testing.assert_allclose(coefficients[1 - smooth], [0, 0], atol=0.04)
