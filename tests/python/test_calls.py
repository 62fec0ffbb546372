"""Estimators, called as users of scikit-learn, hmmlearn and pandas call them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import hmmfmri
from hmmfmri import ICAHMM, CoupledCPDHMM, GaussianHMM, InputError, SegmentHMM, SupervisedHMM

GENERATOR = np.random.default_rng(0)
MEANS = 2 * GENERATOR.normal(size=(3, 6))
PATHS = [np.repeat(GENERATOR.integers(3, size=10), 10) for _ in range(6)]
RUNS = [MEANS[path] + GENERATOR.normal(size=(100, 6)) for path in PATHS]
TOKENS = [np.digitize(run, [-1, 0, 1]) for run in RUNS]
NAMES = list("abcdef")
UNSUPERVISED = [GaussianHMM, CoupledCPDHMM, ICAHMM, SegmentHMM]
# Frames are not samples: their order matters, and each depends on its neighbours.
OF_SAMPLES = {"check_methods_sample_order_invariance", "check_methods_subset_invariance"}
# Its second argument is called tags, and its tokens are whole numbers.
OF_TAGS = {"check_fit_score_takes_y", "check_positive_only_tag_during_fit"}


def quick(kind, k=3, **options):
    return kind(k, n_restarts=1, random_state=0, **options)


def named(runs):
    return [pd.DataFrame(run, columns=NAMES) for run in runs]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [*UNSUPERVISED, SupervisedHMM])
def test_scikit_learns_checks(kind):
    is_supervised = kind is SupervisedHMM
    checks = check_estimator(kind() if is_supervised else quick(kind, 2), on_fail=None)
    failed = {check["check_name"] for check in checks if check["status"] == "failed"}
    assert len(checks) > 35
    assert failed <= OF_SAMPLES | (OF_TAGS if is_supervised else set())


@pytest.mark.parametrize("kind", [*UNSUPERVISED, SupervisedHMM])
def test_columns_are_matched_by_name_also_after_saving(kind, tmp_path):
    is_supervised = kind is SupervisedHMM
    frames = named(TOKENS if is_supervised else RUNS)
    shuffled = [frames[0], *(frame[NAMES[::-1]] for frame in frames[1:])]
    model = kind().fit(shuffled, PATHS) if is_supervised else quick(kind).fit(shuffled)
    model.save(tmp_path / "model.npz")
    model = hmmfmri.load(tmp_path / "model.npz")
    assert model.feature_names_in_.tolist() == NAMES
    assert model.score(shuffled) == model.score([frame.to_numpy() for frame in frames])
    with pytest.raises(InputError, match=r"unknown columns \['z'\] and lacks \['a'\]"):
        model.predict(frames[0].rename(columns={"a": "z"}))


def test_a_fit_to_arrays_forgets_earlier_names():
    assert not hasattr(quick(GaussianHMM).fit(named(RUNS)).fit(RUNS), "feature_names_in_")


@pytest.mark.parametrize("table", [np.vstack(RUNS), pd.concat(named(RUNS))], ids=["array", "frame"])
def test_lengths_cut_one_table_into_runs(table):
    expected, lengths = quick(GaussianHMM).fit(RUNS), [100] * 6
    for model in (
        quick(GaussianHMM).fit(table, lengths),
        quick(GaussianHMM).fit(table, lengths=lengths),
    ):
        np.testing.assert_allclose(model.transmat_, expected.transmat_)
    assert model.score(table, lengths) == pytest.approx(expected.score(RUNS))
    assert len(model.predict(table, lengths)) == 6
    with pytest.raises(InputError, match="add up"):
        model.fit(table, [100] * 5)


@pytest.mark.parametrize("kind", UNSUPERVISED)
def test_masked_values_and_pandas_na_are_missing(kind):
    model, holed = quick(kind).fit(RUNS), RUNS[0].copy()
    holed[10:30, :2] = np.nan
    masked = np.ma.masked_equal(np.nan_to_num(holed, nan=-999), -999)
    for run in (masked, pd.DataFrame(holed).convert_dtypes()):
        assert model.score([run]) == model.score([holed])


def test_a_failed_fit_leaves_the_earlier_model():
    for model, good, bad in (
        (quick(CoupledCPDHMM), (RUNS,), ([np.ones((100, 6))],)),
        (SupervisedHMM(), (TOKENS, PATHS), ([TOKENS[0], TOKENS[1][:, :2]], [PATHS[0] + 5] * 2)),
    ):
        before = model.fit(*good).score(good[0])
        with pytest.raises(InputError):
            model.fit(*bad)
        assert model.score(good[0]) == before


def test_the_supervised_model_takes_pandas_and_a_grid_search():
    search = GridSearchCV(SupervisedHMM(), {"min_count": [1, 10_000]}, cv=2, error_score="raise")
    search.fit(named(TOKENS), list(map(pd.Series, PATHS)))
    assert search.best_params_ == {"min_count": 1}
    assert search.best_score_ > 0.95
    holed = pd.Series(PATHS[0]).mask(np.arange(100) < 50)
    untagged = [None] * 50 + PATHS[0][50:].tolist()
    one, other = (
        SupervisedHMM().fit(named(TOKENS)[0], holed),
        SupervisedHMM().fit(TOKENS[:1], [untagged]),
    )
    assert np.array_equal(one.emissionprob_, other.emissionprob_)


CHAIN, JUMPS = 2 + 3 * 2, 2 + 3 * 1  # three states' start, and their rows


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (quick(GaussianHMM), CHAIN + 3 * (6 + 21)),
        (quick(GaussianHMM, covariance_type="diag"), CHAIN + 3 * (6 + 6)),
        (quick(GaussianHMM, covariance_type="tied"), CHAIN + 3 * 6 + 21),
        (quick(GaussianHMM, covariance_type="spherical"), CHAIN + 3 * 6 + 1),
        (quick(GaussianHMM, zero_mean=True), CHAIN + 3 * 21),
        (quick(CoupledCPDHMM), CHAIN + 3 * 6 * 3),
        (quick(ICAHMM, lags=2), CHAIN + 3 * (36 + 6 + 12 + 6)),
        (quick(ICAHMM, lags=2, predictive=False), CHAIN + 3 * (36 + 6 + 12 + 6)),
        (quick(SegmentHMM), JUMPS + 3 * (2 + 6 + 36 + 21)),
        (
            quick(SegmentHMM, lags=0, duration="poisson", covariance_type="tied"),
            JUMPS + 3 * (1 + 6) + 21,
        ),
        (quick(SegmentHMM, lags=0, duration="nonparametric", max_duration=9), JUMPS + 3 * (9 + 27)),
    ],
    ids=str,
)
def test_free_parameters_are_counted(model, expected):
    assert model.set_params(max_iter=2).fit(RUNS).n_parameters_ == expected


def test_the_preparation_serves_an_estimator_in_a_pipeline():
    steps = (
        hmmfmri.Preparation(tr=2, n_components=4),
        GaussianHMM(3, covariance_type="tied", random_state=0),
    )
    found = make_pipeline(*steps).fit(named(RUNS)).predict(named(RUNS))
    counts = pd.crosstab(np.concatenate(found), np.concatenate(PATHS))
    assert counts.max(axis=1).sum() > 0.9 * 600
    assert (steps[1].means_ @ steps[0].loadings_.T).shape == (3, 6)


def test_a_prepared_model_offers_nothing_that_skips_its_preparation():
    model = hmmfmri.fit_states(named(RUNS), 2, 3, setup="activity", restarts=1)
    assert [
        name for name in ("fit", "fit_from", "sample", "set_params") if hasattr(model, name)
    ] == []
    assert model.duration_probabilities(5).shape == (3, 5)
    assert list(model.maps.columns) == NAMES
    with pytest.raises(InputError, match="no option 'bins'"):
        hmmfmri.fit_states(RUNS, 2, bins=3)
