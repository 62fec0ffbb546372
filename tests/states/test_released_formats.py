"""Models that a release saved must open, and decode alike, in every later one.

The files were fitted to two subjects of the simulated demo. Never rewrite them: a new format
version gets a folder of its own.
"""

from pathlib import Path

import numpy as np
import pytest

from hmmfmri import load

SCORES_WHEN_SAVED = {
    "format-1/cpd.npz": -2066.0248,
    "format-1/gaussian.npz": -338.0758,
    "format-1/ica.npz": -313.5589,
    "format-1/segment.npz": -306.5299,
    "format-1/supervised.npz": -2383.9709,
}


@pytest.mark.parametrize("name", SCORES_WHEN_SAVED)
def test_a_released_model_scores_as_it_did(name):
    run = np.sin(np.outer(np.arange(60), np.arange(1, 25) / 7))
    score = load(Path(__file__).parent / name).score([run])
    assert score == pytest.approx(SCORES_WHEN_SAVED[name], abs=1e-3)
