"""Putting back the frames that other tools deleted from their tables."""

from itertools import product

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.tables.confounds import DVARS_THRESHOLD, SHORTEST_STRETCH, Confounds
from hmmfmri.inputs.tables.text import is_number, read_rows
from hmmfmri.store.manifest import Run

_GIGA_FD_THRESHOLDS = (0.2, 0.5)


def restore_timeline(series: np.ndarray, run: Run, confounds: Confounds | None) -> np.ndarray:
    """One row for each acquired frame, NaN where the tool censored it."""
    if run.outliers:
        kept = _read_outliers(run.outliers)
        if len(series) == len(kept):  # interpolated frames are not data
            series = series[kept]
        elif len(series) != kept.sum():
            raise InputError(
                f"{run.source} has {len(series)} frames, but {run.outliers} keeps {kept.sum()} of "
                f"{len(kept)}. Check that both come from one run of XCP-D."
            )
    elif confounds and confounds.n_frames == len(series):
        return series
    elif run.scrubbed:
        kept = _repeat_scrubbing(run, confounds, len(series))
    else:
        kept = np.arange(run.dropped_first + len(series)) >= run.dropped_first
    if kept.all():
        return series
    restored = np.full((len(kept), series.shape[1]), np.nan)
    restored[kept] = series
    return restored


def _read_outliers(path: str) -> np.ndarray:
    rows = read_rows(path)
    table = rows.under(["framewise_displacement"])
    if table:
        flags = table.numbers([table.require("framewise_displacement", "")])
    else:
        flags = rows.take(range(not is_number(rows.cells(0)[0]), len(rows.rows))).numbers([0])
    if not np.isin(flags, (0, 1)).all():
        raise InputError(f"{path} must hold 1 for a censored frame and 0 for a kept one.")
    return flags[:, 0] == 0


def _repeat_scrubbing(run: Run, confounds: Confounds | None, n_kept: int) -> np.ndarray:
    """The frames that giga_connectome kept: whichever of its strategies leaves that many."""
    matches = {}
    for fd, dvars in product(_GIGA_FD_THRESHOLDS, (None, DVARS_THRESHOLD)) if confounds else ():
        kept = confounds.kept(fd, dvars, SHORTEST_STRETCH)  # type: ignore[union-attr]
        if kept.sum() == n_kept:
            matches[kept.tobytes()] = kept
    if len(matches) != 1:
        raise InputError(
            f"Scrubbed frames were deleted from {run.source}, and {run.confounds} does not tell "
            "which. Use tables made without scrubbing, with --fd-threshold."
        )
    return next(iter(matches.values()))
