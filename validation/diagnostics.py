"""Simulated cohorts raise the right warning, and the recommended number of states is true."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.stats import ttest_ind

from validation import Figure
from validation._cohorts import (
    Analysis,
    dwell_times_by_rate,
    failed,
    write_cohort,
    write_two_rates,
)

SEEDS = 5
EXPECTED = {
    "sound": set(),
    "subjects": {"stasis"},
    "motion": {"motion"},
    "global": {"global_signal"},
    "site": {"site"},
    "stationary": {"no_states_baseline", "surrogates"},
}


def _warnings(model: str, kind: str) -> Figure:
    right = 0
    for seed in range(SEEDS):
        with TemporaryDirectory() as name:
            write_cohort(Path(name, "in"), kind, seed)
            options = f"--model {model} --states 3 --site-column site"
            found = failed(
                Analysis.of_tables(Path(name, "in"), Path(name, "out"), options).diagnostics()
            )
        right += bool(found & EXPECTED[kind]) if EXPECTED[kind] else not found
    warning = " or ".join(sorted(EXPECTED[kind])) or "no warning"
    return Figure(
        f"{model}, {kind} cohort: {warning}", f"{right} of {SEEDS}", "all", right == SEEDS
    )


def _choice_of_k(model: str, kind: str) -> Figure:
    right = 0
    for seed in range(10):
        k = 3 + seed % 3
        with TemporaryDirectory() as name:
            write_cohort(Path(name, "in"), kind, 100 + seed, k, n_subjects=20)
            options = f"--model {model} --states 2 3 4 5 6 7"
            table = Analysis.of_tables(Path(name, "in"), Path(name, "out"), options).selection()
        right += table.query("recommended == 1")["k"].item() == k
    return Figure(
        f"{model}, {kind} cohort: the recommended K is true",
        f"{right} of 10",
        "9 of 10",
        right >= 9,
    )


def _two_rates() -> Iterator[Figure]:
    differences, rejected = [], 0
    for seed in range(20):
        with TemporaryDirectory() as name:
            write_two_rates(Path(name, "in"), seed, 30, (0.8, 2.0))
            options = "--model gaussian --states 3"
            analysis = Analysis.of_tables(Path(name, "in"), Path(name, "out"), options).decode()
            fast, slow = dwell_times_by_rate(analysis)
        differences.append(fast.mean() - slow.mean())
        rejected += ttest_ind(fast, slow).pvalue < 0.05
    mean, error = np.mean(differences), np.std(differences, ddof=1) / np.sqrt(len(differences))
    yield Figure(
        "dwell time at TR 0.8 s over TR 2 s, 20 cohorts",
        f"{np.exp(mean):.3f} (standard error {error:.3f})",
        "1 within 2.5 standard errors",
        abs(mean) <= 2.5 * error,
    )
    yield Figure("of these, differing at p < 0.05", f"{rejected} of 20", "at most 3", rejected <= 3)


def figures() -> Iterator[Figure]:
    for model in ("cpd", "gaussian"):
        for kind in EXPECTED:
            yield _warnings(model, kind)
        yield _choice_of_k(model, "sound")
        yield _choice_of_k(model, "blurred")
    yield from _two_rates()
