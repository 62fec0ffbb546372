"""One output folder through faults, repairs and changes of mind."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from testbed.commands import (
    GROUPS,
    QUICK,
    TABLES,
    contents,
    hmmfmri,
    kill,
    planned_rules,
    start,
    write_tables,
)

ROOT = Path(__file__).parents[2]


@pytest.fixture
def source(tmp_path):
    return write_tables(tmp_path / "données [1] {a} $x 'q'", n_subjects=10)


@pytest.fixture
def output(tmp_path):
    return tmp_path / "résultats [2] {b} $y 'q'"


def included(output):
    runs = pd.read_csv(output / "group/runs.tsv", sep="\t")
    return dict(zip(runs["participant_id"], runs["included"], strict=True))


def test_faults_repairs_and_changes(source, output):
    command = ["run", source, output, *TABLES, *QUICK, *GROUPS]
    results = output / "group/model-gaussian_k-2"
    table = source / "sub-03/series.tsv"
    sound = table.read_bytes()

    # A bad run is left out, and the rest goes on.
    table.write_bytes(b"\xff\xfe\x00")
    given = contents(source, "*")
    printed = hmmfmri(*command)
    assert "Left out 1 of 10 runs" in printed
    assert "sub-03/series.tsv" in printed
    assert [name for name, flag in included(output).items() if not flag] == ["sub-03"]
    assert contents(source, "*") == given

    # A deleted output is made again, though no rule can declare it, and without a new fit.
    before, fitted = contents(output), (results / "model.npz").stat().st_mtime_ns
    (output / "sub-01/func/sub-01_timeseries.tsv").unlink()
    assert "clean" in planned_rules(*command)
    hmmfmri(*command)
    assert contents(output) == before
    assert (results / "model.npz").stat().st_mtime_ns == fitted

    # A repair brings the run back. A subject who is no longer selected leaves no group result.
    table.write_bytes(sound)
    (results / "notes.txt").write_text("mine")
    chosen = [f"sub-{number:02d}" for number in range(1, 10)]
    hmmfmri(*command, "--participant-label", *chosen)
    assert included(output) == dict.fromkeys(chosen, 1)
    assert not [name for name, text in contents(output / "group").items() if b"sub-10" in text]
    assert sorted(path.stem for path in output.glob("sub-*.html")) == chosen
    assert not list(output.glob("sub-10/func/*_states.*"))
    assert (results / "notes.txt").read_text() == "mine"


def test_the_same_command_finishes_after_a_kill_whatever_the_cores(source, output, tmp_path):
    options = [*TABLES, *QUICK, *GROUPS]
    hmmfmri("run", source, tmp_path / "unbroken", *options, "--cores", "1")
    process = start("run", source, output, *options)
    while process.poll() is None and not list(output.glob("sub-*/func/*_states.tsv")):
        time.sleep(0.01)
    kill(process)
    assert not (output / "group.html").exists()
    hmmfmri("run", source, output, *options)
    assert contents(output) == contents(tmp_path / "unbroken")
    assert not list(output.rglob(".partial-*"))


def test_participant_commands_run_at_once_and_the_group_builds_on_them(source, output):
    halves = [[f"{number:02d}" for number in range(first, 11, 2)] for first in (1, 2)]
    processes = [
        start("run", source, output, "participant", *TABLES, "--participant-label", *labels)
        for labels in halves
    ]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(contents(output)) == 10
    assert not (output / "group").exists()
    rules = planned_rules("run", source, output, *TABLES)
    assert "assemble" in rules
    assert "clean" not in rules


def test_no_usable_run_exits_with_2(source, output):
    printed = hmmfmri("run", source, output, *TABLES, *QUICK, "--min-frames", "500", code=2)
    assert "series.tsv" in printed
    assert not (output / "group.html").exists()


def test_an_unknown_column_is_refused_before_anything_is_written(source, output):
    options = ["--group-column", "diagnosis", "--control", "control"]
    assert "participants.tsv" in hmmfmri("run", source, output, *TABLES, *options, code=2)
    assert not output.exists()


def test_a_fault_of_the_machine_exits_with_1_and_leaves_nobody_out(source, output):
    command = ["run", source, output, "participant", *TABLES]
    (output / ".hmmfmri").mkdir(parents=True)
    (output / "sub-04").touch()  # so that its folder cannot be made
    printed = hmmfmri(*command, code=1)
    assert "Left out" not in printed
    assert "NotADirectoryError" in printed
    (output / "sub-04").unlink()
    assert "Time series of 10 runs" in hmmfmri(*command)


def test_the_wheel_carries_the_workflow(source, tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    subprocess.run([sys.executable, "-m", "zipfile", "--extract", wheel, site], check=True)
    environment = os.environ | {"PYTHONPATH": str(site)}
    hmmfmri("run", source, "out", "participant", *TABLES, cwd=tmp_path, env=environment)
    (log,) = (tmp_path / "out/logs").glob("*.log")
    assert str(site / "hmmfmri/workflow/profiles/default") in log.read_text()
    assert len(contents(tmp_path / "out")) == 10
    assert list(site.glob("hmmfmri/report/templates/*"))
