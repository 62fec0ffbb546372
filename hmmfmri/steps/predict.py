"""Gather the folds' predictions of who is a patient."""

import numpy as np
import pandas as pd

from hmmfmri.analysis.comparison.study import Study
from hmmfmri.analysis.prediction.folds import (
    FEATURE_SETS,
    N_FOLDS,
    auc,
    auc_interval,
    covariate_scores,
)
from hmmfmri.config import Settings
from hmmfmri.group.subjects import Labelled, read_study
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.derivatives import write_json, write_table
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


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
    gathered = np.zeros((len(FEATURE_SETS), len(ids)))
    for fold in range(N_FOLDS):
        with np.load(layout.fit_work(fit) / f"fold-{fold}.npz") as saved:
            gathered[:, folds == fold] = [saved[name] for name in FEATURE_SETS]
    scores = dict(zip(FEATURE_SETS, gathered, strict=True))
    if covariates := _covariates(study, ids):
        columns = np.hstack(list(covariates.values()))
        scores["covariates"] = covariate_scores(columns, labels, settings.seed)

    areas = {name: auc(values, labels.patient) for name, values in scores.items()}
    intervals = {name: auc_interval(area, labels) for name, area in areas.items()}
    notes = ["This classifier is for research, not for diagnosis."]
    if len(set(groups)) > 2:
        notes.append(f"Every group but {settings.control} counts as patients.")
    if unused := study.keys["participant_id"].nunique() - len(ids):
        notes.append(f"{unused} subjects are left out: their group or site is missing or changes.")
    names = [*FEATURE_SETS, "covariates"]
    summary = {
        "auc": {name: areas.get(name) for name in names},
        "auc_interval": {name: intervals.get(name) for name in names},
        "n_subjects": len(ids),
        "n_patients": labels.patient.sum(),
        "n_folds": len(set(folds)),
        "folds_by": "site" if labels.by_site else "family" if settings.family_column else "subject",
        "covariates": list(covariates),
        "notes": notes,
    }
    table = pd.DataFrame({"participant_id": ids, "group": groups, "fold": folds + 1})
    table["score"] = scores["dynamic"]
    table = table.assign(**{f"score_{name}": scores.get(name, np.nan) for name in names[1:]})
    write_table(layout.results(fit) / "prediction.tsv", table)
    write_json(layout.results(fit) / "prediction.json", summary)
