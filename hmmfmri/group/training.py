"""Which models to fit, and fitting one to some of the cohort's runs, blind to their groups."""

import numpy as np

from hmmfmri.analysis.labels import FrameLabels
from hmmfmri.config import Settings
from hmmfmri.group.labelling import label_names
from hmmfmri.models.fitting import Scope, count_labels
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.models.records import MODELS
from hmmfmri.models.size import check_frames, check_memory
from hmmfmri.signals.prepare import kept_frames
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest


def wanted_fits(settings: Settings, manifest: Manifest) -> list[Fit]:
    """Every model and number of states that the command asks for."""
    found = []
    for model in settings.model:
        record = MODELS[model]
        forms = record.candidates(settings)  # refuses a set-up that the model lacks
        sizes = [len(label_names(settings, manifest))] if record.supervised else settings.states
        check_memory(record.title, max(sizes), forms, len(manifest.regions))
        found += [Fit(model, k) for k in sizes]
    return found


def scope_of(settings: Settings, fit: Fit, cohort: Cohort) -> Scope:
    return Scope(*fit, cohort.regions, cohort.tr, settings.standardise, settings.restarts)


def fit_model(
    settings: Settings, fit: Fit, cohort: Cohort, runs: np.ndarray, labels: FrameLabels | None
) -> PreparedModel:
    """Choose the set-up and learn the model from some runs. `labels` cover the whole cohort."""
    from hmmfmri.models.choice import choose_and_fit

    series, scope = [cohort.series[run] for run in runs], scope_of(settings, fit, cohort)
    record, frames = MODELS[fit.model], sum(int(kept_frames(run).sum()) for run in series)
    candidates = record.candidates(settings)
    check_frames(record.title, fit.k, candidates, len(cohort.regions), frames)
    if labels:
        return count_labels(scope, candidates["plain"], series, labels.subset(runs))
    return choose_and_fit(scope, candidates, series, cohort.subjects(runs)[0], settings.seed)
