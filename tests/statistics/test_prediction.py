import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from hmmfmri.analysis.prediction import classifier
from hmmfmri.analysis.prediction.folds import N_FOLDS, Diagnoses, auc, auc_interval, held_out_scores
from hmmfmri.analysis.prediction.tangent import Covariances
from hmmfmri.errors import InputError

N = 60
PATIENT = np.arange(N) % 3 == 0
LABELS = Diagnoses(PATIENT, np.full(N, ""), np.arange(N))


def cross_validated(tables, labels, seed):
    folds, scores = labels.folds(seed), np.zeros(N)
    for fold in np.unique(folds):
        test = folds == fold
        scores[test] = held_out_scores(tables, np.eye(N), labels, test, seed)["dynamic"]
    return auc(scores, labels.patient)


def test_the_classifier_is_a_class_balanced_ridge(monkeypatch):
    monkeypatch.setattr(classifier, "_PENALTIES", np.array([0.1]))
    features = np.random.default_rng(0).normal(size=(N, 8))
    ours = classifier.fit_linear([features], PATIENT, LABELS.folds(0)).score([features])
    scaled = (features - features.mean(axis=0)) / features.std(axis=0) / np.sqrt(8)
    weights = np.where(PATIENT, 0.5 / 20, 0.5 / 40)
    theirs = Ridge(0.1).fit(scaled, 2 * PATIENT - 1, weights).predict(scaled)
    np.testing.assert_allclose(ours / ours.std(), theirs / theirs.std(), atol=1e-9)


def test_a_difference_is_found_beside_noise_gaps_and_constants():
    generator = np.random.default_rng(0)
    metrics, noise = generator.normal(size=(N, 20)), generator.normal(size=(N, 500))
    metrics[:, :5] += 1.5 * PATIENT[:, None]
    metrics[:, 5], metrics[:, 6], metrics[::7, 0] = 0, np.nan, np.nan
    assert cross_validated([metrics, noise], LABELS, 0) > 0.9


def test_noise_scores_at_chance():
    generator = np.random.default_rng(0)
    areas = [cross_validated([generator.normal(size=(N, 200))], LABELS, seed) for seed in range(40)]
    assert np.mean(areas) == pytest.approx(0.5, abs=0.05)


def test_a_test_subject_affects_no_other_subjects_score():
    generator = np.random.default_rng(0)
    table, series = generator.normal(size=(N, 10)), generator.normal(size=(N, 40, 5))
    test, subjects = LABELS.folds(0) == 0, np.arange(N)[:, None]

    def others(labels):
        static = Covariances(list(series), subjects).kernel(np.flatnonzero(~test))
        return np.array(list(held_out_scores([table], static, labels, test, 0).values()))[:, 1:]

    before = others(LABELS)
    table[test.argmax()] += 100
    series[test.argmax(), :, 0] *= 100
    np.testing.assert_allclose(others(LABELS._replace(patient=PATIENT ^ test)), before, atol=1e-4)


def test_the_static_kernel_is_that_of_nilearns_tangent_vectors():
    from nilearn.connectome import ConnectivityMeasure

    generator = np.random.default_rng(0)
    series = generator.normal(size=(8, 50, 4)) @ generator.normal(size=(8, 4, 4))
    series = (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)
    matrices = (
        ConnectivityMeasure(kind="tangent", standardize=False).fit(series[:6]).transform(series)
    )
    expected = np.einsum("aij,bij->ab", matrices, matrices)
    found = Covariances(list(series), np.arange(8)[:, None]).kernel(np.arange(6))
    np.testing.assert_allclose(found, expected / expected.diagonal()[:6].mean(), atol=1e-3)


@pytest.mark.parametrize("n_sites", [1, 6])
def test_no_family_is_split_between_folds(n_sites):
    labels = Diagnoses(PATIENT, (np.arange(N) // 3 % n_sites).astype(str), np.arange(N) // 2)
    for folds in (labels.folds(0), labels.inner_folds(1)):
        assert len(set(folds)) > 2
        assert np.array_equal(folds[::2], folds[1::2])


def test_folds_mix_the_classes_evenly_or_hold_out_whole_sites():
    assert np.bincount(LABELS.folds(0)[PATIENT]).tolist() == [4] * N_FOLDS
    sites = (np.arange(N) % 7).astype(str)
    folds = LABELS._replace(sites=sites).folds(0)
    assert len(set(zip(sites, folds, strict=True))) == 7
    assert set(folds) == set(range(N_FOLDS))


def test_too_few_patients_and_one_sided_sites_are_refused():
    with pytest.raises(InputError, match="at least 5 patients"):
        LABELS.take(np.arange(12)).folds(0)
    with pytest.raises(InputError, match="whole sites"):
        LABELS._replace(sites=np.where(np.arange(N) % 3 < 2, "a", "b")).folds(0)


def test_the_auc_equals_scikit_learns():
    tied = np.random.default_rng(0).integers(4, size=N) + PATIENT
    assert auc(tied, PATIENT) == pytest.approx(roc_auc_score(PATIENT, tied))


def test_the_interval_of_a_cross_validated_auc_seldom_misses_chance():
    generator = np.random.default_rng(0)
    areas = [cross_validated([generator.normal(size=(N, 30))], LABELS, 0) for _ in range(200)]
    low, high = np.transpose([auc_interval(area, LABELS) for area in areas])
    assert np.mean(low > 0.5) <= 0.04
    assert 0.92 < np.mean((low < 0.5) & (high > 0.5)) < 1
    assert 0.75 < auc_interval(1.0, LABELS)[0] < 1
