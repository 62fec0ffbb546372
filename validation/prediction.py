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

SHUFFLES = 200


def _figures(demo: Analysis, fit: Fit) -> Iterator[Figure]:
    settings = demo.settings
    ids, _, labels = Labelled.of(read_study(settings, Cohort.open(demo.layout).runs))
    tests = [labels.folds(settings.seed) == fold for fold in range(N_FOLDS)]
    features = [fold_features(settings, demo.manifest, fit, ids, test) for test in tests]

    def areas(patient: np.ndarray) -> list[float]:
        scores = np.zeros((3, len(ids)))
        for test, (tables, static) in zip(tests, features, strict=True):
            held_out = held_out_scores(tables, static, labels._replace(patient=patient), test, 0)
            scores[:, test] = list(held_out.values())
        return [auc(row, patient) for row in scores]

    dynamic, static, combined = areas(labels.patient)
    low, high = auc_interval(dynamic, labels.patient)
    value = f"{dynamic:.2f} ({low:.2f}-{high:.2f}); static {static:.2f}, both {combined:.2f}"
    yield Figure(f"{fit.model}: AUC on the demo", value, "interval above 0.5", low > 0.5)

    # Labels reach the states only through the folds, so shuffling within folds needs no refit.
    generator, shuffled = np.random.default_rng(0), labels.patient.copy()
    null = np.zeros((SHUFFLES, 3))
    for row in null:
        for test in tests:
            shuffled[test] = generator.permutation(shuffled[test])
        row[:] = areas(shuffled)
    for name, mean in zip(("dynamic", "static", "combined"), null.mean(axis=0), strict=True):
        label = f"{fit.model}: mean {name} AUC of {SHUFFLES} shuffles"
        yield Figure(label, f"{mean:.3f}", "0.45-0.55", abs(mean - 0.5) <= 0.05)
    above = np.mean([auc_interval(area, shuffled)[0] > 0.5 for area in null[:, 0]])
    yield Figure(f"{fit.model}: shuffles whose interval lies above 0.5", f"{above:.3f}")


def figures() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        simulate_demo(Path(folder) / "sourcedata", 0)
        demo = Analysis("demo", folder, "--predict").make("assemble")
        for fit in demo.fits:
            yield from _figures(demo, fit)
