"""A run's table on the scan's own timeline, with every frame in its true place."""

import numpy as np

from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.inputs.tables.confounds import Confounds
from hmmfmri.inputs.tables.regions import align
from hmmfmri.inputs.tables.series import Series, read_series
from hmmfmri.inputs.tables.text import fold
from hmmfmri.inputs.upstream.tools import TOOLS
from hmmfmri.store.manifest import Manifest, Run

_SAME_STEP = 0.02  # relative; times are saved with few digits
_FIRST_STEPS = 1.5  # an index begins at 0 or at 1, or half-way, unless frames are missing


def read_timeline(
    settings: Settings, manifest: Manifest, run: Run, confounds: Confounds | None
) -> tuple[np.ndarray, float]:
    """Frames x the cohort's regions, NaN where a frame is missing, and the first frame's time."""
    path, tool = settings.input / run.source, TOOLS[manifest.tool]
    table = read_series(path, manifest.regions_in, set(map(fold, manifest.regions)))
    names = table.names and list(map(tool.plain_name, table.names))
    values = align(path, table.values, names, manifest.columns)
    return tool.restore(values, run, confounds), _start_time(settings, run, table)


def _start_time(settings: Settings, run: Run, table: Series) -> float:
    if not len(table.times) or not run.tr:
        return run.start_time
    first, step = table.times[0], table.times[1] - table.times[0]
    counts_frames = step == 1
    is_seconds = abs(step / run.tr - 1) < _SAME_STEP and (table.is_seconds or not counts_frames)
    is_milliseconds = abs(step / run.tr / 1000 - 1) < _SAME_STEP
    if table.is_seconds and not (is_seconds or counts_frames or is_milliseconds):
        raise InputError(
            f"The times in {run.source} are {step:g} s apart, but its TR is given as {run.tr:g}. "
            "Correct one of them."
        )
    if first <= _FIRST_STEPS * step or run.frames_cut or settings.frames_cut is not None:
        return run.start_time
    if is_seconds or is_milliseconds:
        return first / 1000 if is_milliseconds else first
    if run.events:
        raise InputError(
            f"The index of {run.source} begins at {first:g}, so frames were cut before it, and its "
            "events cannot be placed. Give their number with --frames-cut."
        )
    return run.start_time
