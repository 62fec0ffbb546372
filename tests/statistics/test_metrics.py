import numpy as np
import pandas as pd
import pytest

from hmmfmri.analysis.metrics import count, measure, measure_names, metric_tables, on_test_scale


def named(counts, k, tr):
    names = measure_names(k).astype(object).fillna(0).itertuples(index=False, name=None)
    return dict(zip(names, measure([counts], tr)[0], strict=True))


def test_metrics_equal_those_worked_out_by_hand():
    path = np.array([0, 0, 0, 1, 1, 2, 1, 1, 0, 0])
    kept = np.arange(10) != 5  # which leaves the pairs 00 00 01 11, and 11 10 00
    values = named(count(path, kept, 3), 3, tr=2.0)
    expected = {
        ("occupancy", 1, 0): 5 / 9,
        ("occupancy", 3, 0): 0,
        ("dwell_time", 1, 0): 8,
        ("dwell_time", 2, 0): 6,
        ("dwell_time", 3, 0): np.nan,
        ("interval", 1, 0): 6,
        ("interval", 3, 0): np.nan,
        ("visit_rate", 2, 0): 60 / 14,
        ("visit_rate", 3, 0): 0,
        ("transition", 1, 2): 1 / 4,
        ("transition", 2, 1): 1 / 3,
        ("transition", 3, 1): np.nan,
        ("switch_rate", 0, 0): 120 / 14,
        ("entropy", 0, 0): -5 / 9 * np.log(5 / 9) - 4 / 9 * np.log(4 / 9),
    }
    assert {name: values[name] for name in expected} == pytest.approx(expected, nan_ok=True)


def test_censoring_does_not_shorten_visits():
    generator = np.random.default_rng(0)
    path = np.cumsum(generator.random(200_000) < 0.1) % 2
    values = named(count(path, generator.random(len(path)) > 0.4, 2), 2, tr=1.0)
    assert values["dwell_time", 1, 0] == pytest.approx(10, rel=0.05)
    assert values["switch_rate", 0, 0] == pytest.approx(6, rel=0.05)


def test_runs_pool_within_a_session_and_no_pair_spans_two():
    runs = pd.DataFrame(
        {"participant_id": "sub-1", "session": ["b", "a", "a"], "task": None, "source": list("xyz")}
    )
    paths = [np.array([0, 1, 0, 1]), np.zeros(4, int), np.ones(12, int)]
    metrics, run_metrics = metric_tables(runs, paths, [np.ones(len(p), bool) for p in paths], 2, 1)
    assert metrics.query("metric == 'switch_rate'")["value"].tolist() == [0, 60]
    assert metrics.query("metric == 'occupancy' and state == 1")["value"].tolist() == [0.25, 0.5]
    occupancy = run_metrics.query("metric == 'occupancy' and state == 1")
    assert dict(zip(occupancy["source"], occupancy["value"], strict=True)) == {
        "x": 0.5,
        "y": 1,
        "z": 0,
    }


def test_only_durations_are_tested_as_logarithms():
    names = measure_names(3)
    logged = on_test_scale(np.ones(len(names)), 3) == 0
    assert logged.tolist() == names["metric"].isin(["dwell_time", "interval"]).tolist()
