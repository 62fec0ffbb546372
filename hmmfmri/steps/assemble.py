"""Choose the cohort's regions and TR, and gather its runs."""

import numpy as np

from hmmfmri.config import Settings
from hmmfmri.group.gathering import (
    Entry,
    bring_to_rate,
    leave_out_sparse,
    still_in,
    survey,
    write_cohort,
)
from hmmfmri.signals.regions import MODELLED_SHARE
from hmmfmri.store.manifest import Manifest

# Of the runs. A run is judged by the regions that so many have, before it can cost the others
# theirs.
_COMMON = 0.5


def _share_usable(entries: list[Entry], size: int) -> np.ndarray:
    included = still_in(entries)
    return sum((entry.usable for entry in included), np.zeros(size)) / max(len(included), 1)


def assemble(settings: Settings, manifest: Manifest) -> None:
    """Write the cohort, and give a reason to each run that cannot join it."""
    entries, names = survey(settings, manifest), manifest.regions
    common = _share_usable(entries, len(names)) >= _COMMON
    leave_out_sparse(entries, common, int(common.sum()) or len(names))
    tr = settings.target_tr or max((entry.tr for entry in still_in(entries)), default=np.nan)
    bring_to_rate(entries, tr, settings.min_frames)
    modelled = _share_usable(entries, len(names)) >= MODELLED_SHARE
    leave_out_sparse(entries, modelled, int(modelled.sum()))
    write_cohort(settings, manifest, entries, np.array(names)[modelled].tolist(), tr)
