"""giga_connectome: scrubbed frames are deleted, and at most counted in the sidecar."""

import re
from itertools import product

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.companions import Companions, Sidecar
from hmmfmri.inputs.discovery.folders import File
from hmmfmri.inputs.tables.confounds import DVARS_THRESHOLD, SHORTEST_STRETCH, Confounds
from hmmfmri.inputs.upstream.base import Facts, Tool, spread
from hmmfmri.limits import MAX_FRAMES, TR_RANGE
from hmmfmri.store.manifest import Run

_FD_THRESHOLDS = (0.2, 0.5)  # of its strategies
# Version 0.5 has the atlas' size in place of "denoise".
_STRATEGY = re.compile(r"^denoise|(Simple|Scrubbing|Acompcor|Icaaroma)[.\d]*(\+?gsr)?$", re.I)


class GigaConnectome(Tool):
    name = "giga_connectome"

    def made(self, file: File, nearby: Companions) -> bool:
        return bool(_STRATEGY.search(file.entities.get("desc", ""))) and "stat" not in file.entities

    def facts(self, file: File, nearby: Companions, sidecar: Sidecar) -> Facts:
        rate = sidecar.number(1 / TR_RANGE[1], 1 / TR_RANGE[0], "SamplingFrequency")
        count = sidecar.number(0, MAX_FRAMES, "NumberOfVolumesDiscardedByMotionScrubbing")
        scrubbed = "scrub" in file.entities["desc"].lower() if count is None else count
        facts = super().facts(file, nearby, sidecar)
        if "NumberOfVolumesDiscardedByNonsteadyStatesDetector" not in sidecar.values:
            facts["frames_cut"] = 0 if facts["confounds"] else None  # `restore` finds them there
        return facts | {"tr": rate and round(1 / rate, 6), "scrubbed": int(scrubbed)}

    def problems(self, runs: list[Run]) -> list[str]:
        fault = (
            "Scrubbed frames were deleted from {}, and nothing says where. Put fMRIPrep's output "
            "beside INPUT, in a folder named fmriprep."
        )
        return [fault.format(run.source) * bool(run.scrubbed and not run.confounds) for run in runs]

    def restore(self, series: np.ndarray, run: Run, confounds: Confounds | None) -> np.ndarray:
        """The frames that it kept are those of whichever of its strategies leaves that many."""
        if confounds is None or confounds.n_frames == len(series):
            return super().restore(series, run, confounds)
        choices = [confounds.kept(None), np.arange(confounds.n_frames) >= (run.frames_cut or 0)]
        if run.scrubbed:
            limits = product(_FD_THRESHOLDS, (None, DVARS_THRESHOLD))
            choices = [confounds.kept(fd, dvars, SHORTEST_STRETCH) for fd, dvars in limits]
        matches = {kept.tobytes(): kept for kept in choices if kept.sum() == len(series)}
        if len(matches) != 1:
            raise InputError(
                f"Frames were deleted from {run.source}, and {run.confounds} does not tell "
                "which. Use tables made without scrubbing, with --fd-threshold."
            )
        return spread(series, *matches.values())
