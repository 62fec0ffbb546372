"""Cohorts scanned at two TRs, with the same dynamics in seconds, through the real preparation."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import stats

from hmmfmri.analysis.metrics import count, measure, measure_names
from hmmfmri.config import Settings
from hmmfmri.store.cohort import Cohort
from testbed.cohorts import default_fit
from testbed.driver import Analysis
from validation import Figure

N_STATES, N_REGIONS, HALF = 3, 8, 15
SECONDS, MEAN_VISIT = 480, 12.0


def log_dwell_times(trs: tuple[float, float], seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Each half's subjects' log dwell times, averaged over the states."""
    generator = np.random.default_rng(seed)
    means = generator.normal(0, 0.8, (N_STATES, N_REGIONS))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "input")
        folder.mkdir()
        rows = ["participant_id\ttr"]
        for subject, tr in enumerate(np.repeat(trs, HALF)):
            ends = np.cumsum(generator.exponential(MEAN_VISIT, 200))
            visits = np.cumsum(generator.integers(1, N_STATES, 200)) % N_STATES
            states = visits[np.searchsorted(ends, np.arange(0, SECONDS, tr))]
            np.save(folder / f"{subject:02d}.npy", generator.normal(means[states]))
            rows.append(f"{subject:02d}\t{tr}")
        (folder / "participants.tsv").write_text("\n".join(rows))
        settings = Settings(
            input=folder, output=Path(scratch, "output"), timeseries="{subject}.npy", tr_column="tr"
        )
        cohort = Cohort.open(Analysis(settings).make("assemble").layout)
        model = default_fit("gaussian", N_STATES, cohort.series, cohort.tr, seed)
        pairs = zip(model.predict(cohort.series), cohort.split(cohort.kept), strict=True)
        values = measure([count(path, kept, N_STATES) for path, kept in pairs], cohort.tr)
    dwell = values[:, measure_names(N_STATES)["metric"] == "dwell_time"]
    logs = np.nanmean(np.log(dwell), axis=1)
    return logs[:HALF], logs[HALF:]


def figures() -> Iterator[Figure]:
    n_cohorts = 100
    allowed = stats.binom.ppf(0.975, n_cohorts, 0.05)
    for trs in ((1.0, 2.0), (0.8, 2.0), (2.0, 2.5)):
        halves = [log_dwell_times(trs, seed) for seed in range(n_cohorts)]
        alarms = sum(stats.ttest_ind(*pair, equal_var=False).pvalue < 0.05 for pair in halves)
        ratio = np.exp(np.mean([fast.mean() - slow.mean() for fast, slow in halves]))
        yield Figure(
            f"TR {trs[0]:g} s against {trs[1]:g} s: cohorts whose dwell times differ at p < 0.05",
            f"{alarms} of {n_cohorts} (mean ratio {ratio:.3f})",
            f"<= {allowed:.0f}, as chance allows",
            alarms <= allowed,
        )
