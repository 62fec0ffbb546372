import errno
import json
import os
import pkgutil
import threading
from importlib import import_module
from types import SimpleNamespace

import pytest

from hmmfmri import steps
from hmmfmri.cli import main
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.files import atomic, write_text
from hmmfmri.jobs import locks, resources
from hmmfmri.jobs.__main__ import limit_threads, share_compiled_code
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.folder import check_output, claim_output, describe_output
from hmmfmri.jobs.receipts import Basis, Receipts
from hmmfmri.rules import STEPS
from hmmfmri.store.manifest import Manifest, Run
from testbed.commands import contents


def manifest(n_runs):
    runs = [Run(f"sub-{n:04d}", f"sub-{n:04d}", source=f"{n}.tsv") for n in range(n_runs)]
    return Manifest(runs, ["A"])


BASIS = Basis("1", "", "", {}, [])


def test_a_job_that_runs_again_removes_what_it_no_longer_writes_and_nothing_else(tmp_path):
    write_text(tmp_path / "notes.txt", "mine")
    for names in (["main.json", "extra.svg"], ["main.json"]):
        with Receipts(tmp_path).recording("job", BASIS):
            for name in names:
                write_text(tmp_path / name, "")
    assert sorted(contents(tmp_path, "*")) == ["main.json", "notes.txt"]
    assert Receipts(tmp_path).read("job") == (["main.json"], BASIS, True)


def test_the_scratch_file_of_an_interrupted_job_goes_on_the_next_try(tmp_path):
    receipts, writing = Receipts(tmp_path), atomic(tmp_path / "results/main.json")
    with pytest.raises(KeyboardInterrupt), receipts.recording("job", BASIS):
        scratch = writing.__enter__()  # never left, as after a kill
        scratch.write_text("{")
        raise KeyboardInterrupt
    assert not receipts.read("job").is_finished
    with receipts.recording("job", BASIS):
        assert scratch.exists()
    assert not scratch.exists()


def test_each_step_has_its_module_and_reads_only_settings_that_exist():
    assert {module.name for module in pkgutil.iter_modules(steps.__path__)} == set(STEPS)
    for name, step in STEPS.items():
        assert callable(getattr(import_module(f"hmmfmri.steps.{name}"), name))
        assert set(step.settings) <= set(Settings.model_fields)
        assert set(step.after) <= set(STEPS)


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
    held = locks.acquire(tmp_path, first, print)

    def release(message=""):
        waited.set()
        for lock in held:
            lock.close()

    for lock in locks.acquire(tmp_path, second, release):
        lock.close()
    assert waited.is_set() == waits
    release()


def test_a_file_system_without_locks_names_the_way_out(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(locks.fcntl, "flock", refuse)
    with pytest.raises(InputError, match=r"No locks available.*another one.*-o flock"):
        locks.acquire(tmp_path, None, print)


def test_resources_grow_with_the_data_and_with_each_retry(tmp_path):
    command = Command(Settings(input=tmp_path, output=tmp_path / "out"), manifest(200), [])
    with (tmp_path / "1.tsv").open("wb") as file:
        file.truncate(500_000_000)
    small, large = SimpleNamespace(key="sub-0000"), SimpleNamespace(key="sub-0001")
    for amount in resources.for_step(command, STEPS["parcellate"]).values():
        assert amount(small, 1) < amount(large, 1) < amount(large, 2)
    assert resources.threads(command, STEPS["fit"]) > 1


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
    describe_output(settings)
    assert {"Authors", "GeneratedBy"} <= json.loads(path.read_bytes()).keys()


def test_the_demo_does_not_write_into_someone_elses_sourcedata(tmp_path, capsys):
    write_text(tmp_path / "sourcedata/participants.tsv", "theirs")
    assert main(["demo", str(tmp_path)]) == 2
    assert "is not the demo's" in capsys.readouterr().err
    assert (tmp_path / "sourcedata/participants.tsv").read_text() == "theirs"
