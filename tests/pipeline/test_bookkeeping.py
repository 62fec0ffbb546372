import json
import os
import shutil
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hmmfmri.cli import main
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.files import atomic, write_text
from hmmfmri.jobs import locks, resources
from hmmfmri.jobs.__main__ import limit_threads, share_compiled_code
from hmmfmri.jobs.batches import batch_runs, remember
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.folder import check_output, claim_output
from hmmfmri.jobs.ledger import Ledger
from hmmfmri.jobs.stale import retire_previous_cohort, retire_unwanted
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest, Run


def manifest(n_runs):
    runs = [Run(f"sub-{n:04d}", f"sub-{n:04d}", source=f"{n}.tsv") for n in range(n_runs)]
    return Manifest(runs, ["A"])


@pytest.fixture
def ledger(tmp_path):
    """After a job that wrote two files, beside one of the user's."""
    ledger = Ledger(tmp_path)
    ledger.date_memory()
    write_text(tmp_path / "results/notes.txt", "mine")
    with ledger.recording("results/main.json"):
        write_text(tmp_path / "results/main.json", "{}")
        write_text(tmp_path / "results/figures/extra.svg", "")
    return ledger


def test_retiring_a_job_removes_its_files_and_no_other(ledger, tmp_path):
    ledger.retire(lambda output: output == "results/main.json")
    assert [path.name for path in (tmp_path / "results").iterdir()] == ["notes.txt"]


def test_a_job_that_lost_a_file_is_incomplete(ledger, tmp_path):
    assert ledger.incomplete(["results/main.json"]) == []
    (tmp_path / "results/figures/extra.svg").unlink()
    assert ledger.incomplete(["results/main.json"]) == ["results/main.json"]


def test_a_job_whose_settings_snakemake_forgot_is_incomplete(ledger, tmp_path):
    shutil.rmtree(tmp_path / ".snakemake")
    assert ledger.incomplete(["results/main.json"]) == ["results/main.json"]


def test_the_scratch_file_of_an_interrupted_job_goes_on_the_next_try(ledger, tmp_path):
    writing = atomic(tmp_path / "results/main.json")
    with pytest.raises(KeyboardInterrupt), ledger.recording("results/main.json"):
        scratch = writing.__enter__()  # never left, as after a kill
        scratch.write_text("{")
        raise KeyboardInterrupt
    assert scratch.exists()
    with ledger.recording("results/main.json"):
        assert not scratch.exists()


def test_other_models_stay_until_the_cohort_changes_and_unwanted_results_go(tmp_path):
    command = Command(Settings(input="in", output=tmp_path), manifest(3), [Fit("cpd", 6)])
    series, model = "work/runs/sub-0002_cleaned.npz", "group/model-cpd_k-6/model.npz"
    other, prediction = "group/model-ica_k-6/model.npz", "group/model-cpd_k-6/prediction.json"
    written = [series, model, other, prediction]
    retire_previous_cohort(command)
    for output in written:
        with Ledger(tmp_path).recording(output):
            write_text(tmp_path / output, "")

    def left():
        return [output for output in written if (tmp_path / output).exists()]

    retire_unwanted(command)
    retire_previous_cohort(command)
    assert left() == [series, model, other]
    retire_previous_cohort(replace(command, manifest=manifest(2)))
    assert left() == [series]


def test_a_job_limits_its_threads_and_caches_code_outside_a_read_only_install(
    monkeypatch, tmp_path
):
    monkeypatch.setattr(os, "environ", {"OPENBLAS_NUM_THREADS": "64"})
    limit_threads("4")
    assert (os.environ["NUMBA_NUM_THREADS"], os.environ["OPENBLAS_NUM_THREADS"]) == ("4", "1")
    monkeypatch.setattr(os, "access", lambda path, mode: False)
    share_compiled_code(tmp_path)
    assert os.environ["NUMBA_CACHE_DIR"].startswith(str(tmp_path))


@pytest.mark.parametrize(
    ("first", "second", "waits"),
    [
        (["sub-01"], ["sub-02"], False),
        (["sub-01", "sub-02"], ["sub-02"], True),
        (["sub-01"], None, True),
        (None, ["sub-01"], True),
        ([f"sub-{n}" for n in range(2000)], ["sub-7"], True),
    ],
)
def test_commands_wait_only_for_what_they_share(first, second, waits, tmp_path):
    waited = threading.Event()
    held = locks.acquire(tmp_path, first, waited.set)

    def release():
        waited.set()
        for lock in held:
            lock.close()

    for lock in locks.acquire(tmp_path, second, release):
        lock.close()
    assert waited.is_set() == waits
    release()


def test_a_thousand_runs_make_tens_of_batches_and_earlier_ones_are_kept(tmp_path):
    settings, everyone = Settings(input=tmp_path / "in", output=tmp_path), manifest(1000)
    earlier = batch_runs(settings, replace(everyone, runs=everyone.runs[70:73]))
    remember(tmp_path, earlier)
    batches = batch_runs(settings, everyone)
    assert len(batches) == 21
    assert earlier.items() <= batches.items()
    assert sorted(key for keys in batches.values() for key in keys) == [
        run.key for run in everyone.runs
    ]
    assert not batch_runs(settings.model_copy(update={"low_pass": 0.1}), everyone).keys() & batches


def test_resources_grow_with_the_data_and_with_each_retry(tmp_path):
    command = Command(Settings(input=tmp_path, output=tmp_path / "out"), manifest(200))
    with (tmp_path / "1.tsv").open("wb") as file:
        file.truncate(500_000_000)
    small, large = SimpleNamespace(key="sub-0000"), SimpleNamespace(key="sub-0001")
    for amount in resources.for_image(command).values():
        assert amount(small, 1) < amount(large, 1) < amount(large, 2)
    assert resources.threads(command) > 1


@pytest.mark.parametrize(
    ("source", "output", "present", "message"),
    [
        ("data", "data", None, "is INPUT or lies inside it"),
        ("data", "data/sub-01/results", None, "is INPUT or lies inside it"),
        ("data", "link", None, "is INPUT or lies inside it"),
        ("out/data", "out", None, "lies inside OUTPUT"),
        ("data", "out", "out/dataset_description.json", "already holds dataset_description"),
        ("data", "out", "out/sub-01.html", "already holds sub-01.html"),
        ("data", "out", "out", "is a file"),
    ],
)
def test_an_unsafe_output_is_refused(source, output, present, message, tmp_path):
    (tmp_path / source).mkdir(parents=True)
    (tmp_path / "link").symlink_to(source)
    if present:
        write_text(tmp_path / present, "theirs")
    with pytest.raises(InputError, match=message):
        check_output(Settings(input=tmp_path / source, output=tmp_path / output))


def test_a_saved_models_own_folder_is_refused_as_output(tmp_path):
    with pytest.raises(InputError, match="holds the saved model"):
        check_output(Settings(input="in", output=tmp_path, model_dir=tmp_path / "group/model"))


def test_derivatives_may_hold_the_output_and_users_may_add_to_its_description(tmp_path):
    settings = Settings(input=tmp_path, output=tmp_path / "derivatives/hmmfmri")
    check_output(settings)
    claim_output(settings.output)
    path = settings.output / "dataset_description.json"
    path.write_text(json.dumps({"Authors": ["The lab"]}))
    check_output(settings)
    claim_output(settings.output)
    assert {"Authors", "GeneratedBy"} <= json.loads(path.read_bytes()).keys()


def test_the_demo_does_not_write_into_someone_elses_sourcedata(tmp_path, capsys):
    write_text(tmp_path / "sourcedata/participants.tsv", "theirs")
    assert main(["demo", str(tmp_path)]) == 2
    assert "is not the demo's" in capsys.readouterr().err
    assert (tmp_path / "sourcedata/participants.tsv").read_text() == "theirs"
