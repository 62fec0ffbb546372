import numpy as np
import pytest

from hmmfmri.errors import InputError
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.derivatives import read_table
from testbed.cohorts import N_REGIONS, REGIONS, write_run
from testbed.driver import Analysis


def noise(n_runs, n_frames=60):
    return np.random.default_rng(0).standard_normal((n_runs, n_frames, N_REGIONS))


def assembled(tmp_path, runs, options="", rates=None):
    for number, run in enumerate(runs):
        write_run(tmp_path / "in", number + 1, run, rates[number] if rates else 2.0)
    return Analysis.of_tables(tmp_path / "in", tmp_path / "out", options).make("assemble")


def test_a_region_is_dropped_only_when_over_a_tenth_of_the_runs_lack_it(tmp_path):
    runs = noise(10)
    runs[0, :, 0], runs[1, :, 1], runs[2, :, 1] = np.nan, np.nan, 3.0
    cohort = Cohort.open(assembled(tmp_path, runs).layout)
    assert cohort.dropped_regions == [REGIONS[1]]
    assert np.isnan(cohort.series[0][:, 0]).all()
    assert cohort.kept.all()
    assert cohort.series[3].dtype == np.float32
    assert not cohort.series[3].flags.owndata
    np.testing.assert_allclose(cohort.series[3].std(axis=0), 1, rtol=1e-5)


def test_one_run_with_few_regions_does_not_cost_the_others_theirs(tmp_path):
    runs = noise(4)
    runs[2, :, 6:] = np.nan
    layout = assembled(tmp_path, runs).layout
    table = read_table(layout.group / "runs.tsv")
    assert table["included"].tolist() == [1, 1, 0, 1]
    assert "only 6 of 16 regions" in table["reason"][2]
    assert Cohort.open(layout).regions == REGIONS


def test_mixed_rates_meet_at_the_longest(tmp_path):
    runs = noise(3, 80)
    layout = assembled(tmp_path, runs, "--standardise none", [2.0, 1.0, 0.5]).layout
    cohort, table = Cohort.open(layout), read_table(layout.group / "runs.tsv")
    assert cohort.tr == 2
    np.testing.assert_allclose(cohort.series[1], runs[1, ::2], atol=1e-5)
    assert cohort.split(cohort.onsets)[1].tolist() == list(range(0, 80, 2))
    assert table["n_frames"].tolist() == [80] * 3
    assert "only 20 frames are left at the common TR" in table["reason"][2]


def test_no_usable_run_is_an_error_with_the_reason(tmp_path):
    with pytest.raises(InputError, match=r"All 2 runs were left out.*sub-01.*--min-frames"):
        assembled(tmp_path, noise(2, 25))


def test_more_states_than_the_data_can_carry(tmp_path):
    with pytest.raises(InputError, match=r"40 states are more than.*at most 12 states"):
        assembled(tmp_path, noise(2), "--states 40").decode()
