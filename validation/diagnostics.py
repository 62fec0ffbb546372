"""Simulated cohorts raise the right warning, and the recommended number of states is true."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from testbed.cohorts import failed, write_cohort
from testbed.driver import Analysis
from validation import Figure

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
            if (model, kind) == ("cpd", "subjects"):
                # Its states differ in means only, so they can be subjects only if those are kept.
                options += " --standardise none"
            if kind in ("subjects", "global"):
                options += " --setup plain"  # The other set-ups are made not to see these.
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


def figures() -> Iterator[Figure]:
    for model in ("cpd", "gaussian", "ica"):
        for kind in EXPECTED:
            yield _warnings(model, kind)
    for model in ("cpd", "gaussian"):
        yield _choice_of_k(model, "sound")
        yield _choice_of_k(model, "blurred")
