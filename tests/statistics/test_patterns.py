"""The tests of the states' own activity and connectivity."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from hmmfmri.analysis.features import Scans
from hmmfmri.signals.prepare import standardise
from testbed.cohorts import sticky_path
from testbed.timing import patterns_of

N, REGIONS = 60, 8
PATIENT = np.arange(N) % 2 == 1
NETWORKS = ["a"] * 4 + ["b"] * 4
MAPS = np.array([[1, 1, 1, 1, 0, 0, 0, 0], [0, 0, 0, 0, 1, 1, 1, 1], [-1] * 8])


def cohort(seed, change=None):
    """Patients spend far longer in the first state, which centring turns into other means."""
    generator, series, paths = np.random.default_rng(seed), [], []
    for is_patient in PATIENT:
        path = sticky_path(3, 240, generator, 0.8)
        path[: 50 * is_patient] = 0
        run = MAPS[path] + generator.normal(size=(240, REGIONS))
        if change and is_patient:
            change(run, path == 1)
        series.append(standardise(run))
        paths.append(path)
    return Scans(series, [np.eye(3)[path] for path in paths], paths)


def test_occupancy_alone_does_not_pass_for_a_pattern():
    scans = cohort(0)
    means = np.array([run[path == 0, 0].mean() for run, path in zip(*scans[::2], strict=True)])
    assert sm.OLS(means, sm.add_constant(1.0 * PATIENT)).fit().tvalues[1] < -4
    smallest = [patterns_of(cohort(seed), PATIENT, NETWORKS)["p_study"].min() for seed in range(20)]
    assert sum(p <= 0.05 for p in smallest) <= 3


def test_a_planted_region_and_edge_are_found_where_they_are():
    def change(run, during):
        run[during, 2] += 1
        run[during, 5] += run[during, 6]

    found = patterns_of(cohort(0, change), PATIENT, NETWORKS).query("state == 2 and p_study < 0.05")
    edges, regions = found.query("level == 'edge'"), found.query("level == 'region' and effect > 0")
    assert edges[["region", "to_region", "network"]].values.tolist() == [["6", "7", "b"]]
    assert "3" in set(regions["region"])
    assert (
        len(found.query("measure == 'connectivity' and level == 'network' and network == 'b'")) == 1
    )


def test_estimates_equal_statsmodels_also_with_a_missing_region():
    scans = cohort(1)
    scans.series[3][:, 1] = np.nan
    rows = []
    for run, path in zip(scans.series, scans.paths, strict=True):
        own, frames = run[path == 2], (path == 2).sum()
        exits = ((path[:-1] == 2) & (path[1:] != 2)).sum()
        z = np.arctanh(np.corrcoef(own[:, 0], own[:, 1])[0, 1])
        rows.append([z, np.mean(path == 0), np.mean(path == 1), 1 / frames, exits / frames])
    table = pd.DataFrame(rows).assign(patient=1.0 * PATIENT, one=1.0).dropna()
    expected = sm.OLS(table[0], table.drop(columns=0)).fit(cov_type="HC3")
    (row,) = (
        patterns_of(scans, PATIENT, [])
        .query("state == 3 and region == '1' and to_region == '2'")
        .itertuples()
    )
    assert (row.n, row.effect, row.t) == pytest.approx(
        (N - 1, expected.params["patient"], expected.tvalues["patient"]), rel=1e-3
    )
