"""What `apply` refuses, and what it says that it has not done."""

import shutil

import pytest

from hmmfmri.errors import InputError
from testbed.commands import TABLES
from testbed.driver import Analysis, finish


def words(study, *options):
    return ["apply", study.model, study.source, study.output.with_name("new"), *TABLES, *options]


@pytest.mark.parametrize("name", ["reference.npz", "diagnostics.json"])
def test_files_of_another_fit_are_refused(study, name, tmp_path):
    other = finish("run", study.source, tmp_path / "other", *study.command[3:], "--low-pass", "0.2")
    shutil.copy(other.results() / name, study.model)
    with pytest.raises(InputError, match=f"{name} comes from another fit"):
        Analysis(*words(study))


def test_a_subject_who_was_denoised_otherwise_is_decoded_and_not_placed(study):
    alike = finish(*words(study, "--min-frames", "20", "--denoise", "none"))
    assert (alike.results() / "placement.tsv").exists()
    assert "among the training" in (alike.layout.root / "sub-01.html").read_text(encoding="utf-8")
    other = finish(*words(study, "--low-pass", "0.1"))
    assert len(list(other.layout.root.glob("sub-*/func/*_states.tsv"))) == 10
    assert not (other.results() / "placement.tsv").exists()
    assert "--low-pass is 0.1, and was unset" in other.layout.group_page.read_text(encoding="utf-8")
    assert "Metrics among" not in (other.layout.root / "sub-01.html").read_text(encoding="utf-8")


def test_no_option_is_ignored_in_silence(study, tmp_path):
    with pytest.raises(InputError, match="was fitted with --target-tr 2"):
        Analysis(*words(study, "--target-tr", "4"))
    assert Analysis(*words(study, "--target-tr", "2")).manifest.notes == []
    (tmp_path / "settings.yaml").write_text("states: 5\nlags: 2\nrestarts: 1")
    options = ["--config", tmp_path / "settings.yaml", "--label-delay", "3"]
    (note,) = Analysis(*words(study, *options)).manifest.notes
    assert note.endswith("are not used: --states, --lags, --label-delay.")
