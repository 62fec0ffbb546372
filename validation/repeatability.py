"""Agreement between seeds on real BOLD, and each model's own diagnostics, at default settings."""

from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hmmfmri import load
from hmmfmri.hmm.agreement import agreement
from testbed import bold
from testbed.bold import Fitted
from validation import Figure

SEEDS = range(10, 14)
LEAST = 0.9


def _cohort(name: str, scans: bold.Scans, k: int) -> Iterator[Figure]:
    runs = list(scans.runs.values())
    with TemporaryDirectory() as folder:
        fits = [Fitted(Path(folder, str(seed)), scans, k, f"--seed {seed}") for seed in SEEDS]
        for model in fits[0].judged().fits:
            models = (load(fit.file(model, "model.npz")) for fit in fits)
            posteriors = [np.concatenate(each.predict_proba(runs)) for each in models]
            values = [agreement(*pair).overall for pair in combinations(posteriors, 2)]
            value = f"{np.mean(values):.3f} (worst pair {min(values):.3f})"
            label = f"{name}, {model}"
            yield Figure(f"{label}: seed agreement", value, f">= {LEAST}", np.mean(values) >= LEAST)
            found = fits[0].diagnostics(model)
            value = f"{found['setup']}; {found['split_half_agreement']:.2f}; {found['verdict']}"
            yield Figure(f"{label}: set-up; split-half agreement; verdict", value)


def figures() -> Iterator[Figure]:
    yield from _cohort("film", bold.film(), 6)
    yield from _cohort("task", bold.task(), 6)
    yield from _cohort("rest", bold.rest(), 6)
    for kind in bold.VISIT_SECONDS:
        scans = bold.planted(bold.rest().take(slice(None, None, 2)), kind, 0)
        yield from _cohort(kind, scans, bold.K_PLANTED)
