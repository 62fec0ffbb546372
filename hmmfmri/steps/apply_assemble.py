"""Gather new runs in a saved model's regions and at its TR."""

import numpy as np

from hmmfmri.config import Settings
from hmmfmri.group.gathering import bring_to_rate, leave_out_sparse, survey, write_cohort
from hmmfmri.group.trained import Trained
from hmmfmri.store.manifest import Manifest


def apply_assemble(settings: Settings, manifest: Manifest) -> None:
    """Nothing here depends on the other runs, so a subject is decoded alike alone or in a batch."""
    entries, model = survey(settings, manifest), Trained.of(settings).model
    leave_out_sparse(entries, np.isin(manifest.regions, model.regions), len(model.regions))
    bring_to_rate(entries, model.tr, settings.min_frames)
    write_cohort(settings, manifest, entries, model.regions, model.tr)
