from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import percentileofscore, zmap

from hmmfmri.analysis.features import Scans, StateFeatures
from hmmfmri.analysis.prediction.classifier import fit_linear
from hmmfmri.analysis.prediction.reference import Classifier, Reference
from hmmfmri.archive import write_archive
from hmmfmri.errors import InputError

VALUES = np.random.default_rng(0).gamma(3, size=(20, 14)).round(1)
REFERENCE = Reference("control", 2, VALUES, np.full(20, ""), np.repeat(["rest", "film"], 10))


def test_a_subject_is_placed_among_the_controls_of_their_task():
    own = VALUES[3:4].copy()
    own[0, 5] = np.nan
    percentile, z = REFERENCE.place(own, "new", "rest")[:, 0]
    assert percentile[0] == percentileofscore(VALUES[:10, 0], own[0, 0], kind="mean")
    assert z[0] == pytest.approx(zmap(own[0, 0], VALUES[:10, 0], ddof=1))
    assert z[2] == pytest.approx(zmap(np.log(own[0, 2]), np.log(VALUES[:10, 2]), ddof=1))
    assert np.isnan([percentile[5], z[5]]).all()
    np.testing.assert_allclose(REFERENCE.spread(None, "other")["p50"], np.median(VALUES, axis=0))


def test_without_controls_nothing_is_placed():
    empty = Reference("control", 2, VALUES[:0], np.array([], str), np.array([], str))
    assert np.isnan(empty.place(VALUES, None, None)).all()
    assert empty.spread(None, None)["n"].sum() == 0


def test_a_saved_classifier_scores_one_subject_as_it_scored_the_cohort(tmp_path):
    generator = np.random.default_rng(0)
    posteriors = generator.dirichlet([1, 1], size=(20, 50))
    scans = Scans(generator.normal(size=(20, 50, 3)), posteriors, posteriors.argmax(axis=2))
    scans = scans.take(np.arange(20))
    subjects = np.arange(20)[:, None]
    features = StateFeatures.fit(scans)
    tables = features.of(scans, subjects, 2.0)
    linear = fit_linear(tables, np.arange(20) < 10, np.arange(20) % 5)
    replace(REFERENCE, classifier=Classifier(list("abc"), features, linear)).write(tmp_path / "r")
    saved = Reference.read(tmp_path / "r")
    alone = saved.classifier.features.of(scans, subjects[7:8], 2.0)
    assert saved.classifier.linear.score(alone)[0] == pytest.approx(linear.score(tables)[7])
    np.testing.assert_array_equal(saved.controls(None, "film"), VALUES[10:])


def test_another_archive_is_not_taken_for_a_reference(tmp_path):
    write_archive(tmp_path / "reference.npz", {"estimator": {}}, {})
    with pytest.raises(InputError, match="not the reference of a model"):
        Reference.read(tmp_path / "reference.npz")
