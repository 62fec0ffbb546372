"""Real cohorts without their states must not be said to have distinct ones, or dynamic effects."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hmmfmri.analysis.diagnostics.verdict import DISTINCT
from hmmfmri.store.derivatives import read_table
from testbed import bold
from testbed.bold import Fitted
from validation import Figure

COPIES = 7  # of each of the three cohorts
STATIC_SEEDS = range(10)
ALLOWED = 0.05


def _phase_randomised() -> Iterator[Figure]:
    distinct, total = Counter(), 3 * COPIES
    for scans in (bold.film(), bold.task(), bold.rest()):
        for seed in range(COPIES):
            with TemporaryDirectory() as folder:
                copy = bold.phase_randomised(scans, seed)
                fitted = Fitted(Path(folder), copy, (6, 4, 2)[seed % 3], f"--seed {seed}").judged()
                for model in fitted.fits:
                    distinct[model] += fitted.diagnostics(model)["verdict"] == DISTINCT
    for model, count in distinct.items():
        label = f"{model}: phase-randomised cohorts with distinct states"
        yield Figure(label, f"{count} of {total}", "<= 1 in 20", count <= ALLOWED * total)


def _with_static_difference(scans: bold.Scans, seed: int) -> bold.Scans:
    """Give every second subject one network half as strong again, at all times."""
    frames = np.vstack(list(scans.runs.values()))
    leading = np.linalg.svd(frames, full_matrices=False)[2][1 : 1 + bold.N_NETWORKS]
    network = np.random.default_rng(seed).normal(size=len(leading)) @ leading
    boost = 0.5 * np.outer(network, network) / (network @ network)
    runs = enumerate(scans.runs.items())
    return scans._replace(runs={name: run + n % 2 * run @ boost for n, (name, run) in runs})


def _static() -> Iterator[Figure]:
    for kind in (None, "weak", "networks"):
        found = dynamic = 0
        for seed in STATIC_SEEDS:
            scans = _with_static_difference(bold.rest().take(slice(seed % 2, None, 2)), seed)
            scans = bold.planted(scans, kind, seed, ratio=1) if kind else scans
            with TemporaryDirectory() as folder:
                fitted = Fitted(Path(folder), scans, bold.K_PLANTED, f"--seed {seed}").judged()
                tests = [read_table(fitted.file(model, "tests.tsv")) for model in fitted.fits]
            found += any((table["p_study"] < 0.05).any() for table in tests)
            dynamic += any(table["dynamic"].any() for table in tests)
        label = f"only static connectivity differs, {kind or 'no'} states: called dynamic"
        value = f"{dynamic} of {len(STATIC_SEEDS)} (some effect found in {found})"
        yield Figure(label, value, "<= 1", dynamic <= 1)


def figures() -> Iterator[Figure]:
    yield from _static()
    yield from _phase_randomised()
