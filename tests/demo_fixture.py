"""One finished demo for the whole suite."""

import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def demo_output(tmp_path_factory, worker_id):
    """The output of `hmmfmri demo`, with its input in sourcedata/. Copy it before changing it."""
    base = tmp_path_factory.getbasetemp()
    # Workers share the folder: the second waits for the first's lock, and finds nothing to do.
    output = (base if worker_id == "master" else base.parent) / "out-demo"
    result = subprocess.run(
        [sys.executable, "-m", "hmmfmri", "demo", output], capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return output
