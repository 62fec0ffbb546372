"""Which models to fit, and fitting one to some of the cohort's runs, blind to their groups."""

from collections.abc import Sequence

import numpy as np

from hmmfmri.analysis.labels import FrameLabels
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.group.labelling import label_names
from hmmfmri.models.fitting import Scope, count_labels
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.models.records import MODELS
from hmmfmri.signals.prepare import kept_frames
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.layout import Fit
from hmmfmri.store.manifest import Manifest

MIN_FRAMES_PER_STATE = 10


def wanted_fits(settings: Settings, manifest: Manifest) -> list[Fit]:
    """Every model and number of states that the command asks for."""
    found = []
    for model in settings.model:
        record = MODELS[model]
        record.candidates(settings)  # refuses a set-up that the model lacks
        sizes = [len(label_names(settings, manifest))] if record.supervised else settings.states
        found += [Fit(model, k) for k in sizes]
    return found


def scope_of(settings: Settings, fit: Fit, cohort: Cohort) -> Scope:
    return Scope(*fit, cohort.regions, cohort.tr, settings.standardise, settings.restarts)


def _check_size(settings: Settings, fit: Fit, runs: Sequence[np.ndarray]) -> None:
    frames = sum(int(kept_frames(run).sum()) for run in runs)
    if frames < MIN_FRAMES_PER_STATE * fit.k:
        raise InputError(
            f"{settings.input}: {fit.k} states are more than the data can carry. Its {frames} "
            f"usable frames allow at most {frames // MIN_FRAMES_PER_STATE} states, at "
            f"{MIN_FRAMES_PER_STATE} frames a state; lower --states, or add runs"
        )


def fit_model(
    settings: Settings, fit: Fit, cohort: Cohort, runs: np.ndarray, labels: FrameLabels | None
) -> PreparedModel:
    """Choose the set-up and learn the model from some runs. `labels` cover the whole cohort."""
    from hmmfmri.models.choice import choose_and_fit

    series, scope = [cohort.series[run] for run in runs], scope_of(settings, fit, cohort)
    _check_size(settings, fit, series)
    candidates = MODELS[fit.model].candidates(settings)
    if labels:
        return count_labels(scope, candidates["plain"], series, labels.subset(runs))
    return choose_and_fit(scope, candidates, series, cohort.subjects(runs)[0], settings.seed)
