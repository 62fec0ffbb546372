"""What a tool's reader answers, and the answers for tables that no known tool wrote."""

from pathlib import Path
from typing import Any

import numpy as np

from hmmfmri.inputs.discovery.companions import Companions, Sidecar
from hmmfmri.inputs.discovery.folders import File
from hmmfmri.inputs.tables.confounds import Confounds
from hmmfmri.limits import MAX_FRAMES
from hmmfmri.store.manifest import Run

Facts = dict[str, Any]  # fields of a `Run`


def is_bids_table(file: File) -> bool:
    """Whether a file is named as BIDS tools name the mean series of an atlas' regions."""
    return (
        file.suffix == "timeseries"
        and file.extension in (".tsv", ".1d", ".ptseries.nii")
        and bool(file.entities.keys() & {"atlas", "seg"})
        and file.entities.get("stat", "mean") == "mean"
    )


class Tool:
    """Each tool overrides what it does otherwise."""

    name = ""  # as a methods section has it
    joins_runs = False  # whether a table without a run, beside tables with one, is those joined
    cuts_companions = False  # whether the first frames that it cuts are gone from all its files

    def made(self, file: File, nearby: Companions) -> bool:
        return True

    def facts(self, file: File, nearby: Companions, sidecar: Sidecar) -> Facts:
        """Where a run's motion and censored frames are, and what is stated of its timing.

        `frames_cut` is None where the tool may have cut first frames without saying how many.
        """
        cut = ("NumberOfVolumesDiscardedByNonsteadyStatesDetector", "DummyScans")
        return {
            "confounds": nearby.confounds(file),
            "frames_cut": int(sidecar.number(0, MAX_FRAMES, *cut) or 0),
            "mean_fd": sidecar.number(0, 1e3, "MeanFramewiseDisplacement"),
        }

    def problems(self, runs: list[Run]) -> list[str]:
        """For each run, why it cannot be used, as far as planning can tell; "" if it can."""
        return [""] * len(runs)

    def plain_name(self, name: str) -> str:
        """A column's name, without what the tool adds to it."""
        return name

    def confounds(self, path: str | Path, named: list[str]) -> Confounds:
        """The confounds, with the motion that the tool went by under fMRIPrep's names, in mm."""
        return Confounds(path, named)

    def restore(self, series: np.ndarray, run: Run, confounds: Confounds | None) -> np.ndarray:
        """One row for each frame that the confounds have, NaN where the tool censored it."""
        if confounds and confounds.n_frames == len(series):
            return series
        cut = run.frames_cut or 0
        return spread(series, np.arange(cut + len(series)) >= cut)


def spread(series: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The rows in the places of the kept frames."""
    if kept.all():
        return series
    restored = np.full((len(kept), series.shape[1]), np.nan)
    restored[kept] = series
    return restored
