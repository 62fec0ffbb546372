"""Data with known truth and ways to run the pipeline, for the tests, checks and benchmarks."""

import os
from pathlib import Path

DATA = Path(os.environ.get("HMMFMRI_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
