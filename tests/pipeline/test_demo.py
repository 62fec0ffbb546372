"""The demo: what it finds, what it writes, and what a changed setting would redo."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from hmmfmri.jobs.changes import find_changes
from testbed.commands import contents, demo_recovery, hmmfmri
from testbed.driver import Analysis

PAGES = {"group_page", "subject_pages"}
MODELS = (
    {"describe", "patterns"}
    | {"fit", "decode", "surrogates", "refit", "diagnose", "select"}
    | {"compare", "reference"}
    | PAGES
)


@pytest.mark.parametrize("model", ["gaussian", "cpd", "ica"])
def test_the_states_and_the_planted_difference_are_recovered(demo_output, model):
    fit = f"model-{model}_k-4"
    diagnostics = json.loads((demo_output / "group" / fit / "diagnostics.json").read_bytes())
    assert (diagnostics["verdict"], diagnostics["warnings"]) == ("distinct states", [])
    accuracy, test = demo_recovery(demo_output, fit)
    assert accuracy > 0.8
    assert test["p_study"] < 0.05
    assert test["dynamic"] == 1
    assert 1.5 < test["effect"] < 2.4  # 2 is planted, and denoising damps it


def test_the_output_is_a_valid_bids_derivative(demo_output):
    validator = Path(sys.executable).with_name("bids-validator-deno")
    result = subprocess.run([validator, demo_output, "--json"], capture_output=True, text=True)
    issues = json.loads(result.stdout)["issues"]["issues"]
    assert [issue for issue in issues if issue["severity"] == "error"] == []
    assert result.returncode == 0


def test_every_subject_has_a_page_series_and_states(demo_output):
    runs = pd.read_csv(demo_output / "group/runs.tsv", sep="\t")
    assert runs["included"].all()
    assert (runs["n_frames_kept"] < runs["n_frames"]).all()
    for subject in runs["participant_id"]:
        assert (demo_output / f"{subject}.html").exists()
        assert len(list((demo_output / subject / "func").glob("*.tsv"))) == 4
    assert "simulated" in (demo_output / "group.html").read_text(encoding="utf-8").lower()


def test_a_second_run_does_nothing_and_repeats_the_result(demo_output):
    def times():
        names = [name for name in contents(demo_output, "*") if not name.startswith("logs/")]
        return {name: (demo_output / name).stat().st_mtime_ns for name in names}

    before = times()
    printed = hmmfmri("demo", demo_output)
    assert times() == before
    assert "Nothing to be done" in printed
    assert printed.endswith(f"Report: {demo_output / 'group.html'}\n")


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        ("--covariates age", {"compare", "patterns"} | PAGES),
        ("--duration poisson", {"group_page"}),
        ("--setup patterns", MODELS),
        ("--lags 2", MODELS),
        ("--fd-threshold 0.4", {"clean", "assemble"} | MODELS),
    ],
)
def test_a_changed_setting_reruns_only_what_depends_on_it(demo_output, change, rules):
    changes = find_changes(Analysis("demo", demo_output, *change.split()).command)
    assert {name.partition("/")[0] for name in changes.to_do} == rules


def test_applying_a_model_to_one_subject_repeats_their_states(demo_output, tmp_path):
    model = demo_output / "group/model-cpd_k-4"
    hmmfmri("apply", model, demo_output / "sourcedata", tmp_path, "--participant-label", "02")
    applied = contents(tmp_path, "*_states.tsv")
    assert applied == contents(demo_output, "sub-02*_model-cpd_k-4_states.tsv") != {}
    assert (tmp_path / "group/model-cpd_k-4/placement.tsv").exists()
    assert (tmp_path / "sub-02.html").exists()
