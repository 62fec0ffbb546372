"""Score one fold's subjects as patient or control, by models that have not seen them."""

import numpy as np

from hmmfmri.analysis.features import Scans, StateFeatures
from hmmfmri.analysis.prediction.folds import (
    FEATURE_SETS,
    held_out_scores,
)
from hmmfmri.config import Settings
from hmmfmri.group.labelling import frame_labels
from hmmfmri.group.subjects import Labelled, read_study, runs_of
from hmmfmri.group.training import fit_model
from hmmfmri.models.records import MODELS
from hmmfmri.store.cohort import Cohort, write_arrays
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def fold_features(
    settings: Settings, manifest: Manifest, fit: Fit, ids: np.ndarray, test: np.ndarray
) -> list[np.ndarray]:
    """Every subject's state features, from a fit without the `test` subjects."""
    cohort = Cohort.open(Layout(settings.output))
    subjects, training = runs_of(cohort.runs, ids), np.flatnonzero(~test)
    runs = np.concatenate([subjects[subject] for subject in training])
    labels = frame_labels(settings, manifest, cohort) if MODELS[fit.model].supervised else None
    model = fit_model(settings, fit, cohort, runs, labels)
    paths, posteriors = [], []
    for decoding in model.decode_prepared(cohort.series):
        paths.append(decoding.path)
        posteriors.append(decoding.posteriors.astype(np.float32))
    scans = Scans(cohort.series, posteriors, paths)
    return StateFeatures.fit(scans.take(runs)).of(scans, subjects, cohort.tr)


def fold(settings: Settings, manifest: Manifest, fit: Fit, number: int) -> None:
    """Fit the preparation, the states and the classifiers without one fold, and score that fold."""
    layout = Layout(settings.output)
    ids, _, labels = Labelled.of(read_study(settings, Cohort.open(layout).runs))
    test = labels.folds(settings.seed) == number
    scores = dict.fromkeys(FEATURE_SETS, np.zeros(0))
    if test.any():  # with few sites, some folds are empty
        tables = fold_features(settings, manifest, fit, ids, test)
        with np.load(layout.cohort / "tangent.npz") as kernels:
            static = kernels[str(number)]
        scores = held_out_scores(tables, static, labels, test, settings.seed)
    write_arrays(layout.fit_work(fit) / f"fold-{number}.npz", scores)
