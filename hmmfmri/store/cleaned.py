"""The work file that holds one run after denoising, or the reason why it was left out."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from hmmfmri.archive import read_archive, write_archive


def _nothing() -> np.ndarray:
    return np.empty(0, np.float32)


@dataclass
class Cleaned:
    """One run, ready for the cohort. A run that is left out keeps whatever was known by then."""

    reason: str = ""  # empty if the run is included
    # Acquired frames x the manifest's regions; NaN is a censored frame or an unusable region.
    series: np.ndarray = field(default_factory=lambda: np.empty((0, 0), np.float32))
    fd: np.ndarray = field(default_factory=_nothing)  # mm a frame; NaN if unknown
    global_signal: np.ndarray = field(default_factory=_nothing)  # before it is regressed out
    coverage: np.ndarray = field(default_factory=_nothing)  # a fraction a region; NaN if unknown
    mean_fd: float = math.nan
    tr: float = math.nan
    start_time: float = 0.0
    n_frames: int = 0
    n_frames_kept: int = 0
    n_frames_blank: int = 0  # censored because a tool had zeroed them or regressed them away
    n_frames_wild: int = 0  # censored as spikes, or as unsteady
    notes: list[str] = field(default_factory=list)
    regressors: list[str] = field(default_factory=list)
    mean_image: np.ndarray = field(default_factory=_nothing)  # axial slices side by side
    label_image: np.ndarray = field(default_factory=_nothing)  # regions from 1, on the same


def write_cleaned(path: Path, cleaned: Cleaned) -> None:
    arrays = {name: item for name, item in vars(cleaned).items() if isinstance(item, np.ndarray)}
    header = {
        name: item
        for name, item in vars(cleaned).items()
        if name not in arrays and not (isinstance(item, float) and math.isnan(item))
    }
    write_archive(path, {"run": header}, arrays)


def read_cleaned(path: Path) -> Cleaned:
    header, arrays = read_archive(path)
    return Cleaned(**header["run"] | arrays)
