"""Fit one model to the cohort."""

import numpy as np

from hmmfmri.analysis.dual import group_parameters
from hmmfmri.config import Settings
from hmmfmri.group.labelling import frame_labels
from hmmfmri.group.saving import origin
from hmmfmri.group.training import fit_model
from hmmfmri.models.records import MODELS
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.layout import Fit, Layout
from hmmfmri.store.manifest import Manifest


def fit(settings: Settings, manifest: Manifest, fit: Fit) -> None:
    """Write `model.npz`."""
    layout = Layout(settings.output)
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
    model.atlas_regions, model.origin = list(manifest.regions), origin(settings, manifest, model)
    model.save(layout.results(fit) / "model.npz")
