"""What an output folder promises: nothing lost, nothing mixed, and nothing redone for no reason."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hmmfmri
from hmmfmri.cli import main
from hmmfmri.errors import InputError
from hmmfmri.jobs import content, runner
from hmmfmri.jobs.changes import find_changes
from hmmfmri.jobs.receipts import Receipts
from testbed.commands import TABLES, contents, footprint, write_tables
from testbed.driver import Analysis, finish
from testbed.sequences import results

SIX = ["--participant-label", "01", "02", "03", "04", "05", "06"]


def outdated(*words):
    return {name.partition("/")[0] for name in find_changes(Analysis(*words).command).to_do}


def command_line(*words):
    return main(list(map(str, words)))


def superseded(output):
    (folder,) = (output / "superseded").iterdir()
    return folder


def edit_participants(study, column, change):
    table = pd.read_csv(study.source / "participants.tsv", sep="\t")
    table[column] = change(table[column])
    table.to_csv(study.source / "participants.tsv", sep="\t", index=False)


@pytest.mark.parametrize("look", ["--dry-run", "-- -np", "-- --list-rules", "-- --summary"])
def test_looking_changes_nothing(study, look, capsys):
    before = footprint(study.output)
    assert command_line(*study.command, *SIX, *look.split()) == 0
    assert footprint(study.output) == before
    printed = capsys.readouterr().out
    assert "superseded/" in printed
    assert "subject_pages" in printed


def test_a_look_at_a_new_folder_does_not_create_it(study, tmp_path):
    assert command_line("run", study.source, tmp_path / "new", *TABLES, "--", "-n") == 0
    assert command_line("demo", tmp_path / "new", "--dry-run") == 0
    assert not (tmp_path / "new").exists()


def test_a_read_only_output_is_read_and_never_written(study, monkeypatch, capsys):
    (study.source / "sub-01/series.tsv").touch()
    before = footprint(study.output)
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anywhere
    assert command_line(*study.command) == 0
    assert "Nothing to be done" in capsys.readouterr().out
    assert command_line(*study.command, "--seed", "1") == 2
    assert "is read-only" in capsys.readouterr().err
    assert footprint(study.output) == before


@pytest.mark.parametrize(
    "slip",
    [
        "--min-frames 500",
        "--states 100 --participant-label 01 02 03 04 05 06",
        "--low-pass 0.1 -- --no-such-option",
    ],
)
def test_a_refused_command_leaves_every_result_as_it_was(study, slip):
    before = results(study.output)
    assert command_line(*study.command, *slip.split()) == 2
    assert results(study.output) == before
    assert not (study.output / "superseded").exists()
    assert outdated(*study.command) == set()


def test_a_refused_participant_level_leaves_them_too(study):
    before = results(study.output)
    words = ["run", study.source, study.output, "participant", *TABLES, "--min-frames", "500"]
    assert command_line(*words) == 2
    assert results(study.output) == before


def test_another_cohort_supersedes_the_results_whole(study, capsys):
    before = results(study.output)
    finish(*study.command, *SIX)
    folder = superseded(study.output)
    assert str(folder) in capsys.readouterr().out
    kept = {
        name: text.replace(os.fsencode(study.output), b"")
        for name, text in contents(folder, "*").items()
    }
    assert kept == before
    for page in folder.glob("*.html"):
        links = re.findall(r'href="(?!#|data:|https?:)([^"#]+)', page.read_text(encoding="utf-8"))
        assert links
        assert all((folder / link).exists() for link in links)
    model = folder / study.model.relative_to(study.output)
    applied = finish("apply", model, study.source, study.output.with_name("new"), *TABLES)
    assert contents(applied.layout.root, "*_states.tsv") == contents(folder, "*_states.tsv")


def test_a_model_that_is_fitted_otherwise_is_superseded_and_new_tests_supersede_nothing(study):
    earlier = (study.model / "model.npz").read_bytes()
    finish(*study.command, "--covariates", "age")
    assert not (study.output / "superseded").exists()
    finish(*study.command, "--covariance-type", "diag")
    assert list(contents(superseded(study.output), "model.npz").values()) == [earlier]


def test_a_folder_of_the_released_version_is_superseded(study, capsys):
    """Its receipts were bare lists of files, named after an output."""
    receipts, before = Receipts(study.output), contents(study.output / "group", "*")
    lists = [receipts.read(name).written for name in receipts.names()]
    shutil.rmtree(receipts.folder)
    for written in lists:
        (receipts.folder / written[-1]).parent.mkdir(parents=True, exist_ok=True)
        (receipts.folder / written[-1]).write_text("\n".join(written) + "\n")
    (study.output / ".snakemake").mkdir()
    (study.output / ".snakemake/hmmfmri").touch()
    assert command_line(*study.command) == 0
    assert "Another version" in capsys.readouterr().out
    assert contents(superseded(study.output) / "group", "*") == before
    assert outdated(*study.command) == set()


def test_the_demo_refuses_a_real_analysis(study, capsys):
    before = footprint(study.output)
    assert command_line("demo", study.output) == 2
    assert "holds a real analysis" in capsys.readouterr().err
    assert footprint(study.output) == before


def test_a_stopped_command_keeps_the_settings_file_that_it_reads(study, monkeypatch):
    config, run_job = study.output / "group/config.yaml", runner.run_job
    before = config.read_bytes()

    def stop_at_the_fit(command, job):
        if job.step.name == "fit":
            raise KeyboardInterrupt
        run_job(command, job)

    monkeypatch.setattr("testbed.driver.run_job", stop_at_the_fit)
    with pytest.raises(KeyboardInterrupt):
        finish("run", study.source, study.output, "--config", config, *SIX)
    assert config.read_bytes() == before
    assert not (study.output / "group.html").exists()
    assert (superseded(study.output) / "group.html").exists()


def test_a_result_is_refused_as_an_input(study):
    with pytest.raises(InputError, match="is a result that this command may replace"):
        finish(*study.command, "--participants", study.output / "group/subjects.tsv")


def test_new_series_never_lie_under_an_old_report(study, tmp_path):
    other = write_tables(tmp_path / "other", n_subjects=2, n_frames=50)
    finish("run", other, study.output, "participant", *TABLES)
    assert not [*study.output.glob("*.html"), *study.output.glob("group/*")]
    assert not list(study.output.glob("sub-*/func/*_states.*"))
    finish("run", other, study.output, *TABLES, "--model", "cpd", "--states", "2")
    assert sorted(path.name for path in study.output.glob("sub-*/")) == ["sub-01", "sub-02"]


def test_one_subjects_unchanged_participant_level_leaves_the_report(study):
    before = results(study.output)
    finish("run", study.source, study.output, "participant", *TABLES, "--participant-label", "03")
    assert results(study.output) == before


def test_a_model_that_is_no_longer_named_keeps_nothing_of_old_participant_values(study):
    words = [word if word != "gaussian" else "cpd" for word in study.command]
    finish(*words)
    assert {"model.npz", "reference.npz"} <= set(contents(study.model, "*"))
    assert not (study.model / "tests.tsv").exists()
    edit_participants(study, "group", lambda groups: groups.to_numpy()[::-1])
    finish(*words)
    assert (study.model / "model.npz").exists()
    assert not (study.model / "reference.npz").exists()
    assert outdated(*study.command) >= {"reference", "compare"}
    assert "fit" not in outdated(*study.command)


def test_metadata_alone_redoes_nothing_and_is_read_only_once(study, monkeypatch):
    for path in study.source.rglob("*.tsv"):
        shutil.copyfile(path, path.with_name("copy"))
        path.with_name("copy").replace(path)
        path.chmod(0o600)
    assert outdated(*study.command) == set()
    assert command_line(*study.command) == 0
    monkeypatch.setattr(content.Seen, "of", None)
    assert outdated(*study.command) == set()


def test_moved_folders_need_only_a_new_record_of_the_settings(study, tmp_path):
    source, output = study.source.rename(tmp_path / "a"), study.output.rename(tmp_path / "b")
    assert outdated("run", source, output, *study.command[3:]) == {"group_page"}


def test_files_of_one_size_and_time_that_swap_names_are_noticed(tmp_path):
    (tmp_path / "in").mkdir()
    runs = np.random.default_rng(0).normal(size=(2, 50, 4))
    for name, run in zip("ab", runs, strict=True):
        np.save(tmp_path / f"in/{name}.npy", run)
        os.utime(tmp_path / f"in/{name}.npy", (1e9, 1e9))
    options = [
        "participant",
        "--timeseries",
        "{subject}.npy",
        "--tr",
        "2",
        "--regions-in",
        "columns",
    ]
    finish("run", tmp_path / "in", tmp_path / "out", *options)
    for old, new in ("ac", "ba", "cb"):
        (tmp_path / f"in/{old}.npy").rename(tmp_path / f"in/{new}.npy")
    layout = finish("run", tmp_path / "in", tmp_path / "out", *options).layout
    series = pd.read_csv(layout.timeseries("sub-a", None), sep="\t")
    np.testing.assert_allclose(series, runs[1], atol=1e-6)


@pytest.mark.parametrize("name", ["sub-02/func/sub-02_timeseries.tsv", "group/runs.tsv", "work"])
def test_a_deleted_file_comes_back_without_a_new_fit(study, name):
    before, path = results(study.output), study.output / name
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert "fit" not in outdated(*study.command)
    finish(*study.command)
    assert results(study.output) == before
    assert not (study.output / "superseded").exists()


def test_no_result_but_the_settings_holds_a_path(demo_output, tmp_path):
    source, output = tmp_path / "private/in", tmp_path / "private/out"
    for subject in ("01", "02", "03", "04"):
        shutil.copytree(demo_output / f"sourcedata/sub-{subject}", source / f"sub-{subject}")
    next(source.glob("sub-01/func/*confounds*.tsv")).write_bytes(b"\xff")
    next(source.glob("sub-02/func/*_bold.nii.gz")).write_bytes(b"cut")
    next(source.glob("sub-03/func/*_events.tsv")).write_text("onset\tduration\nsoon\t1\n")
    (tmp_path / "private/atlases").mkdir()
    for path in demo_output.glob("sourcedata/*_dseg.*"):
        shutil.copy(path, tmp_path / "private/atlases")
    (atlas,) = tmp_path.glob("private/atlases/*.nii.gz")
    quick = ["--model", "gaussian", "--states", "2", "--setup", "plain", "--restarts", "1"]
    finish("run", source, output, "--atlas", atlas, *quick)
    assert "_events.tsv" in (output / "group.html").read_text(encoding="utf-8")
    spellings = [tmp_path.name.encode(encoding) for encoding in ("utf-8", "utf-32-le")]
    holding = [
        name for name, text in contents(output, "*").items() if any(s in text for s in spellings)
    ]
    assert holding == ["group/config.yaml"]

    # On another machine there is only the model's folder, and the new scans.
    model = Path(shutil.copytree(output / "group/model-gaussian_k-2", tmp_path / "model"))
    states = contents(output, "*_states.tsv")
    scans = source.rename(tmp_path / "scans")
    shutil.rmtree(tmp_path / "private")
    finish("apply", model, scans, tmp_path / "new")
    assert contents(tmp_path / "new", "*_states.tsv") == states
    assert (
        hmmfmri.load(model / "model.npz").regions
        == Analysis(
            "apply", tmp_path / "new/group/model-gaussian_k-2", scans, tmp_path / "again"
        ).manifest.regions
    )
