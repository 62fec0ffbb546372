import numpy as np
import pytest

from hmmfmri.analysis.diagnostics import halves
from hmmfmri.analysis.diagnostics.verdict import DISTINCT, NOT_REPEATABLE
from hmmfmri.steps import refit
from testbed.cohorts import failed, write_cohort
from testbed.driver import Analysis


def analysis(tmp_path, kind, options, **cohort):
    write_cohort(tmp_path / "in", kind, seed=7, **cohort)
    return Analysis.of_tables(tmp_path / "in", tmp_path / "out", f"--restarts 3 {options}")


@pytest.mark.parametrize("model", ["cpd", "gaussian"])
def test_a_sound_cohort_raises_no_warning(tmp_path, model):
    sound = analysis(tmp_path, "sound", f"--model {model} --states 3 --site-column site")
    found = sound.diagnostics()
    assert (found["verdict"], found["warnings"]) == (DISTINCT, [])
    assert len(found["checks"]) == 12
    assert min(found["seed_agreement_by_state"] + found["split_half_agreement_by_state"]) > 0.9
    surrogates = np.load(sound.layout.fit_work(sound.fits[0]) / "surrogate_metrics.npz")["values"]
    assert surrogates.shape[:2] == (20, 16)
    np.testing.assert_allclose(surrogates[..., :3].sum(axis=2), 1)


@pytest.mark.parametrize(
    ("kind", "model", "expected", "innocent"),
    [
        ("subjects", "gaussian", {"stasis"}, {"motion", "global_signal"}),
        ("subjects", "cpd --standardise none", {"stasis"}, {"motion"}),
        ("motion", "cpd", {"motion"}, {"stasis", "global_signal", "surrogates", "site"}),
        ("global", "cpd", {"global_signal"}, {"stasis", "motion", "site"}),
        ("site", "cpd", {"site"}, {"motion", "surrogates"}),
        ("stationary", "cpd", {"no_states_baseline", "surrogates"}, {"stasis", "motion"}),
        ("stationary", "gaussian", {"no_states_baseline", "surrogates"}, {"motion"}),
    ],
)
def test_a_faulty_cohort_raises_its_warning(tmp_path, kind, model, expected, innocent):
    found = analysis(tmp_path, kind, f"--model {model} --states 3 --site-column site").diagnostics()
    assert expected <= failed(found)
    assert not innocent & failed(found)
    assert len(found["warnings"]) == len(failed(found))


def test_the_true_number_of_states_is_recommended(tmp_path):
    table = analysis(tmp_path, "sound", "--model cpd --states 2 3 4 5", k=4).selection()
    assert table["recommended"].tolist() == [0, 0, 1, 0]
    assert (table["standard_error"] > 0).all()
    assert not table["at_edge"].any()


def test_a_recommendation_at_the_edge_of_the_range_is_marked(tmp_path):
    table = analysis(tmp_path, "sound", "--model gaussian --states 2 3", k=4).selection()
    assert table["recommended"].tolist() == table["at_edge"].tolist() == [0, 1]


def test_no_number_of_states_is_recommended_against_its_own_checks(tmp_path):
    options = "--model gaussian --setup activity --states 5 6"
    table = analysis(tmp_path, "stationary", options, n_subjects=6).selection()
    assert table["verdict"].tolist() == [NOT_REPEATABLE] * 2
    assert not table["recommended"].any()


def test_a_single_run_is_split_in_time(tmp_path):
    single = analysis(tmp_path, "sound", "--model cpd --states 3", n_subjects=1, n_frames=800)
    found = single.diagnostics()
    assert found["halves"] == "the run"
    assert found["split_half_agreement"] > 0.8


def test_a_large_cohort_is_refitted_on_some_of_its_subjects(tmp_path, monkeypatch):
    monkeypatch.setattr(refit, "SAMPLE_FRAMES", 2500)
    monkeypatch.setattr(halves, "MIN_SUBJECTS", 4)
    found = analysis(tmp_path, "sound", "--model cpd --states 3").diagnostics()
    assert found["halves"] == "10 of the 16 subjects"
    assert found["seed_agreement"] > 0.9
