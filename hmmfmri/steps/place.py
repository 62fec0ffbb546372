"""Saving the controls and the classifier with a model, and placing new subjects by them."""

import numpy as np
import pandas as pd

from hmmfmri.analysis.features import StateFeatures
from hmmfmri.analysis.metrics import find_units, long_table
from hmmfmri.analysis.prediction.classifier import fit_linear
from hmmfmri.analysis.prediction.reference import Classifier, Reference
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.group.describe import name_states
from hmmfmri.group.subjects import Labelled, decoded_scans, read_study, runs_of, unit_metrics
from hmmfmri.store.cohort import Cohort, Decoded
from hmmfmri.store.derivatives import write_table
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def reference(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write the controls' metrics and, with --predict, a classifier fitted on every subject."""
    layout = Layout(settings.output)
    cohort = Cohort.open(layout)
    study = read_study(settings, cohort.runs)
    classifier = None
    if settings.predict:
        ids, _, labels = Labelled.of(study)
        scans = decoded_scans(layout, cohort, fit)
        features = StateFeatures.fit(scans)
        tables = features.of(scans, runs_of(cohort.runs, ids), cohort.tr)
        linear = fit_linear(tables, labels.patient, labels.inner_folds(settings.seed))
        classifier = Classifier(cohort.regions, features, linear)
    controls = study.groups == (settings.control or "")
    sessions, tasks = study.keys.loc[controls, ["session", "task"]].to_numpy(str).T
    values = unit_metrics(layout, cohort, fit)[controls]
    saved = Reference(settings.control, fit.k, values, sessions, tasks, classifier)
    saved.write(layout.results(fit) / "reference.npz")


def place(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write where each new subject lies among a saved model's controls, and their score."""
    assert settings.model_dir
    layout = Layout(settings.output)
    cohort, results = Cohort.open(layout), layout.results(fit)
    path = settings.model_dir / "reference.npz"
    saved = Reference.read(path)
    if saved.n_states != fit.k or (saved.classifier and saved.classifier.regions != cohort.regions):
        raise InputError(
            f"{path} has other states or regions than the model beside it. Copy both files again "
            "from the output of one run."
        )
    units, values = find_units(cohort.runs)[0], unit_metrics(layout, cohort, fit)
    placed = np.zeros((2, *values.shape))
    for (session, task), cell in units.fillna("").groupby(["session", "task"]):
        placed[:, cell.index] = saved.place(values[cell.index], str(session), str(task))
    table = long_table(units, fit.k, value=values, percentile=placed[0], z=placed[1])
    names = Decoded.open(layout, fit).state_names
    write_table(results / "placement.tsv", name_states(table, names))
    if saved.classifier:
        _, features, linear = saved.classifier
        ids = np.unique(cohort.runs["participant_id"])
        tables = features.of(
            decoded_scans(layout, cohort, fit), runs_of(cohort.runs, ids), cohort.tr
        )
        scores = pd.DataFrame({"participant_id": ids, "score": linear.score(tables)})
        write_table(results / "scores.tsv", scores)
    saved.write(results / "reference.npz")
