"""HALFpipe: tables without a header, whose scrubbed frames are regressed away."""

import re

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.companions import Companions, Sidecar
from hmmfmri.inputs.discovery.folders import File
from hmmfmri.inputs.tables.confounds import Confounds
from hmmfmri.inputs.upstream.base import Facts, Tool
from hmmfmri.limits import TR_RANGE
from hmmfmri.signals.artefacts import blank_frames
from hmmfmri.store.manifest import Run

_KEEP_DUMMY_SCANS = ("1.2.0", "1.2.1", "1.2.2")  # although their sidecars count them
_SPIKE = re.compile(r"motion_outlier_?\d+")


class Halfpipe(Tool):
    name = "HALFpipe"

    def made(self, file: File, nearby: Companions) -> bool:
        return "feature" in file.entities

    def facts(self, file: File, nearby: Companions, sidecar: Sidecar) -> Facts:
        """Its own confounds, named by a `setting`, are scaled and filtered, and are never read."""
        facts = super().facts(file, nearby, sidecar)
        generator, version = nearby.generator
        if facts["frames_cut"] and not facts["confounds"]:
            if generator.casefold() != "halfpipe" or not version:
                facts["frames_cut"] = None
            elif version.split(".")[:3] in [each.split(".") for each in _KEEP_DUMMY_SCANS]:
                facts |= {"frames_cut": 0, "unsteady": facts["frames_cut"]}
        elif facts["frames_cut"]:
            facts["unsteady"] = facts["frames_cut"]  # whether `restore` finds them there or not
        regressors = map(str, sidecar.values.get("ConfoundRegressors", ((), ""))[0])
        return facts | {
            "tr": sidecar.number(*TR_RANGE, "SamplingFrequency"),  # it holds seconds, not Hz
            "mean_fd": sidecar.number(0, 1e3, "FDMean"),
            "scrubbed": sum(bool(_SPIKE.fullmatch(name)) for name in regressors),
        }

    def restore(self, series: np.ndarray, run: Run, confounds: Confounds | None) -> np.ndarray:
        """A scrubbed frame equals each region's mean, and is then censored as any blank one is."""
        known = np.isfinite(series).all(axis=0)
        if run.scrubbed and (found := blank_frames(series[:, known]).sum()) < run.scrubbed:
            raise InputError(
                f"The sidecar of {run.source} lists {run.scrubbed} scrubbed frames, and only "
                f"{found} can be found. Use tables made without scrubbing, with --fd-threshold."
            )
        return super().restore(series, run, confounds)
