"""Static connectivity for each fold of the prediction, which is the same for every model."""

import numpy as np

from hmmfmri.analysis.prediction.tangent import Covariances
from hmmfmri.config import Settings
from hmmfmri.group.subjects import Labelled, read_study, runs_of
from hmmfmri.hmm.parallel import threads
from hmmfmri.store.cohort import Cohort, write_arrays
from hmmfmri.store.layout import Layout
from hmmfmri.store.manifest import Manifest


def tangent(settings: Settings, manifest: Manifest) -> None:
    """Write each fold's subjects x subjects kernel, about a mean that has not seen the fold."""
    layout = Layout(settings.output)
    cohort = Cohort.open(layout)
    ids, _, labels = Labelled.of(read_study(settings, cohort.runs))
    folds = labels.folds(settings.seed)
    with threads():
        covariances = Covariances(cohort.series, runs_of(cohort.runs, ids))
        kernels = {
            str(fold): covariances.kernel(np.flatnonzero(folds != fold)) for fold in set(folds)
        }
    write_arrays(layout.cohort / "tangent.npz", kernels)
