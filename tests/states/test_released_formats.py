"""Models that a release saved must open, and decode alike, in every later one.

The files were fitted to two subjects of the simulated demo. Never rewrite them: a new format
version gets a folder of its own.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from hmmfmri import load
from testbed.driver import Analysis

SCORES_WHEN_SAVED = {
    "format-1/cpd.npz": -2066.0248,
    "format-1/gaussian.npz": -338.0758,
    "format-1/ica.npz": -313.5589,
    "format-1/segment.npz": -306.5299,
    "format-1/supervised.npz": -2383.9709,
    "format-2/gaussian-activity.npz": -577.4975,
    "format-2/cpd-patterns.npz": -2072.2942,
    "format-2/ica-connectivity.npz": -1154.7896,
    "format-2/segment-dynamics.npz": -1714.9279,
}


@pytest.mark.parametrize("name", SCORES_WHEN_SAVED)
def test_a_released_model_scores_as_it_did(name):
    run = np.sin(np.outer(np.arange(60), np.arange(1, 25) / 7))
    score = load(Path(__file__).parent / name).score([run])
    assert score == pytest.approx(SCORES_WHEN_SAVED[name], abs=1e-3)


@pytest.mark.parametrize("name", ["cpd", "ica"])
def test_a_model_of_format_1_is_applied_without_restoring_baselines(name, demo_output, tmp_path):
    (tmp_path / "model").mkdir()
    shutil.copy(Path(__file__).parent / f"format-1/{name}.npz", tmp_path / "model/model.npz")
    source = demo_output / "sourcedata"
    options = ["--atlas", next(source.glob("*_dseg.nii.gz")), "--participant-label", "01"]
    applied = Analysis("apply", tmp_path / "model", source, tmp_path / "out", *options)
    found = applied.diagnostics()
    assert (found["setup"], found["baselines_restored"], found["verdict"]) == ("plain", False, None)
