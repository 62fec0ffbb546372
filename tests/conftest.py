import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.demo_fixture"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real datasets. Its absence skips a test, except in CI."""
    default = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HMMFMRI_TEST_DATA", default)).resolve()
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"no real data at {folder}; set HMMFMRI_TEST_DATA")
    return folder
