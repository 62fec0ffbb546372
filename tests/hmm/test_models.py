"""What every model must do. A new model joins with one row of MODELS."""

from copy import deepcopy

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from hmmfmri import ICAHMM, CoupledCPDHMM, GaussianHMM, InputError, SegmentHMM, load
from hmmfmri.simulate import sequences
from hmmfmri.simulate.sequences import Simulation
from testbed.scoring import match


def separated():
    simulation = sequences.gaussian(0, 4, 1000, 4, 3)
    shifts = 2 * np.eye(3, 4)
    return [
        run * (1 + path[:, None]) + shifts[path] for run, path in zip(*simulation[:2], strict=True)
    ]


def switching():
    return sequences.segments(0, 4).runs


MODELS = {
    "cpd": (CoupledCPDHMM(3), separated),
    "cpd-uncoupled": (CoupledCPDHMM(3, n_bins=6, solver="uncoupled"), separated),
    "cpd-baum-welch": (CoupledCPDHMM(3, solver="baum-welch"), separated),
    "gaussian": (GaussianHMM(3), separated),
    "gaussian-diag": (GaussianHMM(3, covariance_type="diag", shrinkage=20), separated),
    "gaussian-tied": (GaussianHMM(3, covariance_type="tied"), separated),
    "gaussian-spherical": (GaussianHMM(3, covariance_type="spherical"), separated),
    "gaussian-exhaustive": (GaussianHMM(3, covariance_type="tied", exhaustive=True), separated),
    "gaussian-zero-mean": (GaussianHMM(3, zero_mean=True, shrinkage=0), separated),
    "ica": (ICAHMM(3), switching),
    "ica-without-lags": (ICAHMM(3, lags=0), separated),
    "ica-not-predictive": (ICAHMM(3, lags=2, predictive=False), separated),
    "segment-tied": (SegmentHMM(3, lags=0, covariance_type="tied"), separated),
    "segment": (SegmentHMM(3), switching),
    "segment-poisson": (SegmentHMM(3, duration="poisson", lags=2), switching),
    "segment-nonparametric": (SegmentHMM(3, duration="nonparametric", max_duration=20), switching),
    "segment-geometric": (SegmentHMM(3, duration="geometric", lags=0), separated),
}


@pytest.fixture(scope="module", params=MODELS)
def fitted(request):
    estimator, data = MODELS[request.param]
    runs = [run[: len(run) - 100 * index].copy() for index, run in enumerate(data())]
    runs[0][50:60] = runs[1][0] = runs[2][-1] = np.nan
    return clone(estimator).set_params(n_restarts=4, random_state=0).fit(runs), runs


def test_the_objective_never_falls(fitted):
    model, runs = fitted
    single = clone(model).set_params(n_restarts=1).fit(runs)
    assert single.converged_
    assert (np.diff(single.history_) >= 0).all()
    # The history is the model's own account, so the likelihood is checked from outside too.
    plain = clone(single).set_params(shrinkage=0)
    scores = [plain.set_params(max_iter=steps).fit(runs).score(runs) for steps in (1, 3, 9, 200)]
    assert (np.diff(scores) > -1).all()  # the pseudo-counts may cost a fraction of a nat
    assert scores[-1] > scores[0]


def test_a_fit_recovers_what_it_sampled(fitted):
    truth = fitted[0]
    runs, paths = zip(*(truth.sample(2000, seed) for seed in range(8)), strict=True)
    simulation = Simulation(runs, paths, {})
    refit = clone(truth).set_params(n_restarts=8).fit(runs)
    accuracy, order = match(refit, simulation)
    assert accuracy > match(truth, simulation)[0] - 0.015
    np.testing.assert_allclose(refit.transmat_[order][:, order], truth.transmat_, atol=0.1)
    durations = refit.duration_probabilities(30)[order], truth.duration_probabilities(30)
    # The earth mover's distance, in frames: single frames of a visit's length are not identified.
    assert np.abs(np.subtract(*np.cumsum(durations, axis=2))).sum(axis=1).max() < 1.2


def test_a_saved_model_gives_identical_output(fitted, tmp_path):
    model, runs = fitted
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_equal(vars(loaded), vars(model))
    np.testing.assert_equal(loaded.decode(runs), model.decode(runs))
    np.testing.assert_equal(loaded.sample(50), model.sample(50))


def test_censored_values_have_no_effect(fitted):
    model, runs = fitted
    run = runs[0].copy()
    if not isinstance(model, CoupledCPDHMM):
        run[50:60, 1:] = 1e6  # one missing channel censors the frame
    np.testing.assert_equal(model.decode([run]), model.decode(runs[:1]))
    np.testing.assert_equal(clone(model).fit([run, *runs[1:]]).transmat_, model.transmat_)
    assert np.isnan(model.decode([run])[0].log_likelihood[50:60]).all()
    padding = np.full((25, run.shape[1]), np.nan)
    assert model.score([np.vstack([run, padding]), padding]) == pytest.approx(model.score([run]))


def test_runs_are_decoded_separately(fitted):
    model, runs = fitted
    short = [run[:length] for run, length in zip(runs, (300, 1, 2, 77), strict=True)]
    np.testing.assert_equal(model.decode(short), [model.decode([run])[0] for run in short])
    decoded = model.decode(short)
    np.testing.assert_equal(model.predict(short), [each.path for each in decoded])
    np.testing.assert_equal(model.predict_proba(short), [each.posteriors for each in decoded])


def test_states_are_ordered_by_occupancy(fitted):
    model, runs = fitted
    occupancy = np.concatenate(model.predict_proba(runs)).mean(axis=0)
    assert occupancy.sum() == pytest.approx(1)
    assert (np.diff(occupancy) < 0.005).all()
    np.testing.assert_allclose(model.transmat_.sum(axis=1), 1)


def test_threads_do_not_change_the_fit(fitted, monkeypatch):
    model, runs = fitted
    results = []
    for count in (1, 3):
        monkeypatch.setattr("numba.get_num_threads", lambda count=count: count)
        results.append(vars(clone(model).set_params(max_iter=5).fit(runs * 3)))
    np.testing.assert_equal(*results)


@pytest.mark.parametrize("n_restarts", [1, None])
def test_the_iteration_cap_is_not_convergence(fitted, n_restarts):
    settings = {"n_restarts": n_restarts, "max_iter": 1, "random_state": np.random.RandomState(0)}
    model = clone(fitted[0]).set_params(**settings).fit(fitted[1])
    assert (model.n_iter_, model.converged_) == (1, False)


DEGENERATE = {
    "duplicate channel": lambda run: np.column_stack([run, run[:, 0]]),
    "constant channel": lambda run: np.column_stack([run, np.full(len(run), 7.0)]),
    "zero channel": lambda run: np.column_stack([run, np.zeros(len(run))]),
    "rank one": lambda run: np.outer(run[:, 0], [1, 2, -1]),
    "one channel": lambda run: run[:, :1],
    "two values": lambda run: np.sign(run),
    "few frames": lambda run: run[:14],
    "more channels than frames": lambda run: run[:480].reshape(-1, 64)[:20],
    "raw scale": lambda run: 1e4 + run,
    "tiny scale": lambda run: 1e-12 * run,
    "huge outlier": lambda run: np.vstack([run, 1e8 * run[:1]]),
}


@pytest.mark.parametrize("name", ["cpd", "gaussian", "gaussian-zero-mean", "ica", "segment"])
@pytest.mark.parametrize("change", DEGENERATE)
def test_degenerate_data_gives_a_finite_fit(name, change):
    run = DEGENERATE[change](separated()[0][:500].astype(float))
    model = clone(MODELS[name][0]).set_params(n_restarts=2, max_iter=40, random_state=0).fit([run])
    assert all(np.isfinite(each).all() for each in model.export()[1].values())
    assert np.isfinite(model.score([run]))
    np.testing.assert_allclose(model.predict_proba([run])[0].sum(axis=1), 1)


@pytest.mark.parametrize("name", ["cpd", "gaussian", "ica", "segment"])
@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([], "empty"),
        ([np.ones((100, 3))], "constant"),
        ([np.arange(12.0).reshape(4, 3)], "cannot carry 3 states"),
        ([np.full((100, 3), np.nan)], "cannot carry 3 states"),
        ([np.arange(9.0)], "frames x channels"),
        ([np.ones((9, 2)), np.ones((9, 3))], "3 channels, not 2"),
        ([np.full((9, 2), np.inf)], "infinite"),
        ([[["a", "b"]]], "numbers"),
    ],
)
def test_unusable_data_gets_a_clear_error(name, runs, cause):
    with pytest.raises(InputError, match=cause):
        clone(MODELS[name][0]).fit(runs)


@pytest.mark.parametrize(
    "estimator",
    [
        GaussianHMM(0),
        GaussianHMM(2.5),
        GaussianHMM(10**6),
        GaussianHMM(2, covariance_type="round"),
        GaussianHMM(2, shrinkage=-1),
        GaussianHMM(2, covariance_type="tied", zero_mean=True),
        ICAHMM(2, lags=-1),
        SegmentHMM(1),
        SegmentHMM(2, duration="gamma"),
        CoupledCPDHMM(2, n_bins=1),
        CoupledCPDHMM(2, n_bins=None),
        CoupledCPDHMM(5, solver="uncoupled"),
    ],
    ids=repr,
)
def test_wrong_parameters_get_a_clear_error(estimator):
    with pytest.raises(InputError):
        estimator.fit(separated())


def test_use_before_fit_and_misshapen_attributes_are_refused(fitted):
    model, runs = fitted
    with pytest.raises(NotFittedError):
        clone(model).predict(runs)
    with pytest.raises(InputError, match="channels"):
        model.predict([runs[0][:, :2]])
    broken = deepcopy(model)
    broken.transmat_ = np.eye(2)
    with pytest.raises(InputError, match="transmat_"):
        broken.predict(runs)


def test_the_decomposition_needs_three_frames_in_a_row():
    run = separated()[0]
    run[::3] = np.nan
    with pytest.raises(InputError, match="three usable frames in a row"):
        CoupledCPDHMM(3).fit([run])


def test_scikit_learn_can_cross_validate_over_runs():
    scores = [
        cross_val_score(GaussianHMM(size, n_restarts=2, random_state=0), separated(), cv=2).sum()
        for size in (1, 3)
    ]
    assert scores[1] > scores[0]
