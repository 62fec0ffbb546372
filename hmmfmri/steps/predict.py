"""Cross-validated prediction of who is a patient: one job a fold, and one that gathers them."""

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.study import Study
from hmmfmri.analysis.features import Scans, StateFeatures, static_kernel
from hmmfmri.analysis.prediction.folds import (
    N_FOLDS,
    auc,
    auc_interval,
    covariate_scores,
    held_out_scores,
)
from hmmfmri.config import Settings
from hmmfmri.group.subjects import Labelled, read_study, runs_of
from hmmfmri.group.supervise import frame_labels
from hmmfmri.models.records import MODELS
from hmmfmri.steps.fit import fit_model
from hmmfmri.store.cohort import Cohort, write_arrays
from hmmfmri.store.derivatives import write_json, write_table
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest

_FEATURE_SETS = ("dynamic", "static", "combined")


def fold_features(
    settings: Settings, manifest: Manifest, fit: Fit, ids: np.ndarray, test: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Every subject's state features and static kernel, from a fit without the `test` subjects."""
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
    tables = StateFeatures.fit(scans.take(runs)).of(scans, subjects, cohort.tr)
    return tables, static_kernel(cohort.series, subjects, training)


def predict_fold(settings: Settings, manifest: Manifest, fit: Fit, fold: int) -> None:
    """Fit the preparation, the states and the classifiers without one fold, and score that fold."""
    layout = Layout(settings.output)
    ids, _, labels = Labelled.of(read_study(settings, Cohort.open(layout).runs))
    test = labels.folds(settings.seed) == fold
    scores = dict.fromkeys(_FEATURE_SETS, np.zeros(0))
    if test.any():  # with few sites, some folds are empty
        tables, static = fold_features(settings, manifest, fit, ids, test)
        scores = held_out_scores(tables, static, labels, test, settings.seed)
    write_arrays(layout.fit_work(fit) / f"fold-{fold}.npz", scores)


def _covariates(study: Study, ids: np.ndarray) -> dict[str, np.ndarray]:
    """Each covariate that varies, as columns averaged over each subject's sessions and tasks."""
    named = {name: study.adjustments[name] for name in study.covariates}
    means = {
        name: pd.DataFrame(block).groupby(study.keys["participant_id"]).mean().loc[ids]
        for name, block in (named | study.default_covariates).items()
    }
    return {name: mean.to_numpy() for name, mean in means.items() if mean.nunique().max() > 1}


def predict(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Gather the folds' scores, add those of the covariates alone, and write the four AUCs."""
    layout = Layout(settings.output)
    study = read_study(settings, Cohort.open(layout).runs)
    ids, groups, labels = Labelled.of(study)
    folds = labels.folds(settings.seed)
    gathered = np.zeros((len(_FEATURE_SETS), len(ids)))
    for fold in range(N_FOLDS):
        with np.load(layout.fit_work(fit) / f"fold-{fold}.npz") as saved:
            gathered[:, folds == fold] = [saved[name] for name in _FEATURE_SETS]
    scores = dict(zip(_FEATURE_SETS, gathered, strict=True))
    if covariates := _covariates(study, ids):
        columns = np.hstack(list(covariates.values()))
        scores["covariates"] = covariate_scores(columns, labels, settings.seed)

    areas = {name: auc(values, labels.patient) for name, values in scores.items()}
    intervals = {name: auc_interval(area, labels.patient) for name, area in areas.items()}
    notes = ["This classifier is for research, not for diagnosis."]
    if len(set(groups)) > 2:
        notes.append(f"Every group but {settings.control} counts as patients.")
    if unused := study.keys["participant_id"].nunique() - len(ids):
        notes.append(f"{unused} subjects are left out: their group or site is missing or changes.")
    names = [*_FEATURE_SETS, "covariates"]
    summary = {
        "auc": {name: areas.get(name) for name in names},
        "auc_interval": {name: intervals.get(name) for name in names},
        "n_subjects": len(ids),
        "n_patients": labels.patient.sum(),
        "n_folds": len(set(folds)),
        "folds_by": "site" if labels.by_site else "subject",
        "covariates": list(covariates),
        "notes": notes,
    }
    table = pd.DataFrame({"participant_id": ids, "group": groups, "fold": folds + 1})
    table["score"] = scores["dynamic"]
    table = table.assign(**{f"score_{name}": scores.get(name, np.nan) for name in names[1:]})
    write_table(layout.results(fit) / "prediction.tsv", table)
    write_json(layout.results(fit) / "prediction.json", summary)
