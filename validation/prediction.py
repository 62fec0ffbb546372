"""--predict on the demo: its planted difference, and shuffled labels."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hmmfmri.analysis.prediction.folds import N_FOLDS, auc, auc_interval, held_out_scores
from hmmfmri.group.subjects import Labelled, read_study
from hmmfmri.simulate.cohort import simulate_demo
from hmmfmri.steps.fold import fold_features
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.layout import Fit
from testbed.driver import Analysis
from validation import Figure

SHUFFLES = 1000


def _figures(demo: Analysis, fit: Fit) -> Iterator[Figure]:
    settings = demo.settings
    ids, _, labels = Labelled.of(read_study(settings, Cohort.open(demo.layout).runs))
    tests = [labels.folds(settings.seed) == fold for fold in range(N_FOLDS)]
    with np.load(demo.layout.cohort / "tangent.npz") as kernels:
        features = [
            (fold_features(settings, demo.manifest, fit, ids, test), kernels[str(fold)])
            for fold, test in enumerate(tests)
        ]

    def areas(patient: np.ndarray) -> list[float]:
        scores = np.zeros((3, len(ids)))
        for test, (tables, static) in zip(tests, features, strict=True):
            held_out = held_out_scores(tables, static, labels._replace(patient=patient), test, 0)
            scores[:, test] = list(held_out.values())
        return [auc(row, patient) for row in scores]

    dynamic, static, combined = areas(labels.patient)
    low, high = auc_interval(dynamic, labels)
    value = f"{dynamic:.2f} ({low:.2f}-{high:.2f}); static {static:.2f}, both {combined:.2f}"
    yield Figure(f"{fit.model}: AUC on the demo", value, "interval above 0.5", low > 0.5)

    # Labels reach the states only through the folds, so shuffling within folds needs no refit.
    generator, shuffled = np.random.default_rng(0), labels.patient.copy()
    null = np.zeros((SHUFFLES, 3))
    for row in null:
        for test in tests:
            shuffled[test] = generator.permutation(shuffled[test])
        row[:] = areas(shuffled)
    for name, own in zip(("dynamic", "static", "combined"), null.T, strict=True):
        above = np.mean([auc_interval(area, labels)[0] > 0.5 for area in own])
        label = f"{fit.model}, {name}: shuffles' mean AUC; their intervals above 0.5"
        met = abs(own.mean() - 0.5) <= 0.05 and above <= 0.04
        yield Figure(label, f"{own.mean():.3f}; {above:.3f}", "0.45-0.55; <= 0.04", met)


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        simulate_demo(Path(folder) / "sourcedata", 0)
        demo = Analysis("demo", folder, "--predict").make("tangent")
        for fit in demo.fits:
            yield from _figures(demo, fit)
