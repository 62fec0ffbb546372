import shutil
from types import SimpleNamespace

import pytest

from testbed.commands import GROUPS, QUICK, TABLES, write_tables
from testbed.driver import finish


def study_in(folder):
    source, output = folder / "in", folder / "out"
    command = ["run", source, output, *TABLES, *QUICK, *GROUPS]
    model = output / "group/model-gaussian_k-2"
    return SimpleNamespace(source=source, output=output, command=command, model=model)


@pytest.fixture(scope="session")
def finished_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_tables(folder / "in", n_subjects=10)
    finish(*study_in(folder).command)
    return folder


@pytest.fixture
def study(finished_folder, tmp_path):
    """A finished analysis of region tables, of this test's own."""
    shutil.copytree(finished_folder, tmp_path, dirs_exist_ok=True)
    study = study_in(tmp_path)
    finish(*study.command)
    return study
