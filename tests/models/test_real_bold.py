"""The defaults on real resting scans: with planted states, and with their phases randomised."""

import numpy as np
import pytest

from hmmfmri.analysis.diagnostics.verdict import DISTINCT, PATTERNS
from testbed import bold
from testbed.cohorts import failed


@pytest.fixture(scope="module")
def scans(shared_data):
    return bold.rest().take(slice(1, None, 2))


def test_faint_planted_states_and_their_group_difference_are_found(scans, tmp_path):
    fitted = bold.Fitted(tmp_path, bold.planted(scans, "weak", 11), 4).judged()
    assert list(fitted.fits) == ["gaussian", "cpd", "ica"]
    for model in fitted.fits:
        assert fitted.match(model)[0] > 0.88
        assert fitted.effect_recovered(model) == pytest.approx(1, abs=0.15)
        assert fitted.test(model, "occupancy")["p_study"] < 0.05
        assert fitted.diagnostics(model)["verdict"] == DISTINCT


def test_phase_randomised_scans_have_patterns_and_no_distinct_states(scans, tmp_path):
    copy = bold.phase_randomised(scans, 0)
    found = bold.Fitted(tmp_path, copy, 2, "--model gaussian").judged().diagnostics("gaussian")
    assert (found["setup"], found["verdict"]) == ("patterns", PATTERNS)
    assert found["global_signal_variance_explained"] < 0.02


def test_a_state_that_is_the_global_signals_amplitude_is_warned_of(scans, tmp_path):
    options = "--model gaussian --setup plain --zero-mean --restarts 2"
    found = bold.Fitted(tmp_path, scans, 3, options).judged().diagnostics("gaussian")
    assert np.abs(found["global_signal_correlation"]).max() < 0.1
    assert max(found["global_variance_correlation"]) > 0.5
    assert "global_signal" in failed(found)
