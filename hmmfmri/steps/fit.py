"""Fit one model to the cohort."""

import numpy as np

from hmmfmri.config import Settings
from hmmfmri.group.labelling import frame_labels
from hmmfmri.group.saving import origin
from hmmfmri.group.training import fit_model
from hmmfmri.models.fitting import describe_in_regions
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
    describe_in_regions(model, cohort.series, labels)
    model.atlas_regions, model.origin = list(manifest.regions), origin(settings, manifest, model)
    model.save(layout.results(fit) / "model.npz")
