import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from hmmfmri.errors import InputError
from hmmfmri.group.subjects import check_design
from hmmfmri.steps import fold
from hmmfmri.store.derivatives import read_json, read_table
from testbed.cohorts import N_REGIONS, PATTERN, state_maps, sticky_path, write_run
from testbed.driver import Analysis

OPTIONS = (
    "--model gaussian --states 2 --restarts 1 --draws 999 --group-column group --control control "
    "--covariates age --site-column site --predict"
)
N = 32


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Even subjects are patients, and switch four times as often. One is unusable, one ageless."""
    folder, generator = tmp_path_factory.mktemp("study"), np.random.default_rng(0)
    maps, numbers = state_maps(2, generator, size=2), np.arange(1, N + 1)
    for number in numbers:
        path = sticky_path(2, 5 if number == N else 200, generator, 0.95 if number % 2 else 0.8)
        write_run(folder / "in", number, maps[path] + generator.normal(size=(len(path), N_REGIONS)))
    table = {
        "participant_id": [f"sub-{number:02d}" for number in numbers],
        "group": np.where(numbers % 2, "control", "=1+1"),
        "age": np.r_[np.nan, generator.integers(20, 60, N - 1)],
        "site": np.where(numbers <= N / 2, "north", "south"),
    }
    pd.DataFrame(table).to_csv(folder / "in/participants.tsv", sep="\t", index=False, na_rep="n/a")
    study = Analysis.of_tables(folder / "in", folder / "out", OPTIONS)
    return study.make("compare", "predict", "reference")


def test_the_planted_difference_is_found_overall_and_at_each_site(trained):
    tests = read_table(trained.results() / "tests.tsv").query("metric == 'dwell_time'")
    assert set(tests["contrast"]) == {"group[=1+1]-group[control]"}
    assert tests["effect"].tolist() == pytest.approx([0.25, 0.25], abs=0.07)
    assert (tests["p_study"] < 0.01).all()
    sites = read_table(trained.results() / "site_effects.tsv").query("metric == 'dwell_time'")
    assert sites.groupby("site")["ci_high"].max().lt(1).to_dict() == {"north": True, "south": True}


def test_everyone_is_accounted_for(trained):
    subjects = read_table(trained.layout.group / "subjects.tsv").set_index("participant_id")
    assert subjects.query("tested == 0")["reason"].to_dict() == {
        "sub-01": "no value for age",
        "sub-32": "no usable run",
    }
    design = read_json(trained.layout.group / "design.json")
    assert list(design["groups"].items()) == [("control", 15), ("=1+1", 15)]


def test_prediction_holds_out_sites_and_reports_the_auc_of_its_scores(trained):
    summary = read_json(trained.results() / "prediction.json")
    scores = read_table(trained.results() / "prediction.tsv")
    assert scores["fold"].tolist() == [1] * 16 + [2] * 15
    area = roc_auc_score(scores["group"] != "control", scores["score"])
    assert summary["auc"]["dynamic"] == pytest.approx(area)
    assert area > 0.95 > summary["auc"]["static"]
    assert summary["covariates"] == ["age"]


def test_a_folds_states_are_fitted_without_its_subjects(trained, monkeypatch):
    seen, fit_model = [], fold.fit_model
    monkeypatch.setattr(fold, "fit_model", lambda *a: seen.append(len(a[3])) or fit_model(*a))
    fold.fold(trained.settings, trained.manifest, trained.fits[0], 0)
    assert seen == [15]


def test_a_subject_is_placed_and_scored_alike_alone_and_in_a_batch(trained, tmp_path):
    def applied(name, *options):
        paths = trained.results(), trained.settings.input, tmp_path / name
        new = Analysis("apply", *paths, "--timeseries", PATTERN, *options).make("apply_place")
        return [read_table(new.results() / f"{file}.tsv") for file in ("placement", "scores")]

    batch, alone = applied("batch"), applied("alone", "--participant-label", "04")
    for whole, own in zip(batch, alone, strict=True):
        part = whole.query("participant_id == 'sub-04'").reset_index(drop=True)
        pd.testing.assert_frame_equal(part, own)
    switching = batch[0].query("metric == 'switch_rate'")
    assert switching["percentile"][::2].mean() == pytest.approx(50)
    assert (switching["z"][1::2] > 2).all()
    assert ((batch[1]["score"] > 0) == (np.arange(N - 1) % 2 == 1)).all()


def test_a_wrong_control_is_refused_before_any_job(trained):
    settings = trained.settings.model_copy(update={"control": "healthy"})
    with pytest.raises(InputError, match=r"participants\.tsv: --control 'healthy'"):
        check_design(settings, trained.manifest)
