"""Fit one model to the cohort, blind to the subjects' groups.

The workflow imports this module to learn which fits there are, so pandas and the estimators are
imported only where they are used.
"""

import shutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hmmfmri.analysis.dual import group_parameters
from hmmfmri.analysis.labels import FrameLabels
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.files import atomic
from hmmfmri.group.trained import inherited_settings, model_file, origin, saved_fit
from hmmfmri.limits import MAX_STATES
from hmmfmri.models.fitting import Scope, count_labels
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.models.records import MODELS
from hmmfmri.signals.prepare import kept_frames
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest

if TYPE_CHECKING:
    from hmmfmri.store.cohort import Cohort

__all__ = ["fit", "fit_model", "fits", "inherited_settings", "scope_of"]

MIN_FRAMES_PER_STATE = 10


def fits(settings: Settings, manifest: Manifest) -> list[Fit]:
    """Every model and number of states that the command asks for."""
    if settings.model_dir:
        return [saved_fit(settings, manifest, settings.model_dir)]
    found = []
    for model in dict.fromkeys(settings.model):
        sizes = sorted(set(settings.states))
        MODELS[model].candidates(settings)  # refuses a set-up that the model lacks
        if MODELS[model].supervised:
            from hmmfmri.group.supervise import label_names

            sizes = [len(label_names(settings, manifest))]
        elif sizes[-1] > MAX_STATES:
            raise InputError(f"--states {sizes[-1]} is past the limit of {MAX_STATES} states")
        found += [Fit(model, k) for k in sizes]
    return found


def scope_of(settings: Settings, fit: Fit, cohort: "Cohort") -> Scope:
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
    settings: Settings, fit: Fit, cohort: "Cohort", runs: np.ndarray, labels: FrameLabels | None
) -> PreparedModel:
    """Choose the set-up and learn the model from some runs. `labels` cover the whole cohort."""
    from hmmfmri.models.choice import choose_and_fit

    series, scope = [cohort.series[run] for run in runs], scope_of(settings, fit, cohort)
    _check_size(settings, fit, series)
    candidates = MODELS[fit.model].candidates(settings)
    if labels:
        return count_labels(scope, candidates["plain"], series, labels.subset(runs))
    return choose_and_fit(scope, candidates, series, cohort.subjects(runs)[0], settings.seed)


def fit(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write `model.npz`: a new fit, or for `apply` the saved model."""
    from hmmfmri.group.supervise import frame_labels
    from hmmfmri.store.cohort import Cohort

    layout = Layout(settings.output)
    target = layout.results(fit) / "model.npz"
    if settings.model_dir:
        with atomic(target) as scratch:
            shutil.copyfile(model_file(settings.model_dir), scratch)
        return
    cohort = Cohort.open(layout)
    labels = frame_labels(settings, manifest, cohort) if MODELS[fit.model].supervised else None
    model = fit_model(settings, fit, cohort, np.arange(len(cohort.series)), labels)
    if labels is None:
        paths, weights = [], []
        for decoding in model.decode_prepared(cohort.series):
            paths.append(decoding.path)
            weights.append(decoding.posteriors.astype(np.float32))
    else:
        paths = labels.frames
        weights = [path[:, None] == np.arange(fit.k) for path in paths]
    model.group = group_parameters(cohort.series, weights, paths)
    model.atlas_regions, model.origin = list(manifest.regions), origin(settings, manifest)
    model.save(target)
