import numpy as np
from scipy import stats

from validation.mixed_tr import log_dwell_times


def test_dwell_times_in_seconds_do_not_depend_on_the_tr():
    halves = [log_dwell_times((0.8, 2.0), seed) for seed in range(3)]
    differences = np.concatenate([fast - slow for fast, slow in halves])
    assert stats.ttest_1samp(differences, 0).pvalue > 0.01
    assert abs(differences.mean()) < 0.1
