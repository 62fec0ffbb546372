import pytest

from tests.inputs.datasets import Dataset


@pytest.fixture
def dataset(tmp_path):
    # Every test thereby also runs in a folder whose name means something to globs and formats.
    return Dataset(tmp_path / "études [1] {a}")
