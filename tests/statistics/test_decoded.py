"""Small versions of validation/decoded_tests.py."""

import pytest

from testbed.scans import SEPARATED, Group, drawn_tests, simulate_pool


def test_heavier_censoring_is_not_taken_for_a_group_effect():
    pool = simulate_pool(Group(0.08), Group(0.3), SEPARATED, 600, seed=0)
    # A hundred cohorts: 0.11 is the 99th percentile of their rate if the true one is 0.05.
    assert drawn_tests(pool, 30, 100, seed=0)["found"].mean() <= 0.11


@pytest.mark.parametrize("separation", [0, SEPARATED])
def test_a_difference_in_static_connectivity_is_found_but_not_called_dynamic(separation):
    # On the regions themselves, a static signal changes the decoding most.
    pool = simulate_pool(Group(), Group(coupling=1.3), separation, 100, 0, 5, setup="plain")
    found, dynamic = drawn_tests(pool, 30, 20, seed=0).mean()
    assert found > 0.8
    assert dynamic <= 0.2


@pytest.mark.parametrize("separation", [0, SEPARATED])
def test_by_default_a_difference_in_static_connectivity_is_not_called_dynamic(separation):
    pool = simulate_pool(Group(), Group(coupling=1.3), separation, 100, seed=0, surrogates=5)
    assert drawn_tests(pool, 30, 20, seed=0)["dynamic"].mean() <= 0.2


def test_a_difference_in_dwell_time_is_called_dynamic():
    pool = simulate_pool(Group(), Group(dwell_ratio=2), SEPARATED, 150, seed=0, surrogates=5)
    assert drawn_tests(pool, 150, 1, seed=0)["dynamic"].all()
