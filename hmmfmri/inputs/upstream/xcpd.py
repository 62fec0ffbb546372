"""XCP-D: denoised tables, with censored frames deleted or interpolated, and dummy scans cut."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.companions import Companions, Sidecar
from hmmfmri.inputs.discovery.folders import File
from hmmfmri.inputs.tables.confounds import Confounds
from hmmfmri.inputs.tables.text import Table, is_number, read_rows
from hmmfmri.inputs.upstream.base import Facts, Tool, spread
from hmmfmri.limits import MAX_FRAMES
from hmmfmri.store.manifest import Run

_HASH = re.compile(r"_hash-[A-Za-z0-9+]+")  # that --output-layout multiverse adds to each column
_FILTERED = "_filtered"
_FLAGS = ("denoising", "framewise_displacement")  # the first that is there has all censored frames


def _rows(path: str | Path) -> Table:
    table = read_rows(path)
    return replace(table, rows=[_HASH.sub("", row) for row in table.rows])


def _kept(path: str) -> np.ndarray:
    rows = _rows(path)
    if table := rows.under(_FLAGS):
        flags = table.numbers([table.find(*_FLAGS) or 0])
    else:
        flags = rows.take(range(not is_number(rows.cells(0)[0]), len(rows.rows))).numbers([0])
    if not np.isin(flags, (0, 1)).all():
        raise InputError(f"{path} must hold 1 for a censored frame and 0 for a kept one.")
    return flags[:, 0] == 0


class Xcpd(Tool):
    name = "XCP-D"
    joins_runs = cuts_companions = True

    def made(self, file: File, nearby: Companions) -> bool:
        is_named = "stat" in file.entities or nearby.generator[0].casefold().startswith("xcp")
        return is_named or any(nearby.beside(file, suffix) for suffix in ("outliers", "motion"))

    def facts(self, file: File, nearby: Companions, sidecar: Sidecar) -> Facts:
        """Dummy scans are gone from all of its files, so only fMRIPrep's can tell their number."""
        motion, outliers = nearby.beside(file, "motion"), nearby.beside(file, "outliers")
        cut = sidecar.number(0, MAX_FRAMES, "DummyScans")
        facts = {
            "confounds": motion,
            "outliers": outliers,
            "frames_cut": None if cut is None else int(cut),
        }
        # Counting rows takes time, and only events need the answer.
        is_needed = cut is None and (motion or outliers) and nearby.events(file)
        if is_needed and (whole := nearby.confounds(file)):
            left = len(_kept(outliers)) if outliers else self.confounds(motion or "", []).n_frames
            cut = Confounds(whole, []).n_frames - left
            facts["frames_cut"] = cut if cut >= 0 else None
        return facts

    def problems(self, runs: list[Run]) -> list[str]:
        censors = any(run.outliers for run in runs)
        fault = "{} has no _outliers.tsv to say which frames are censored. Restore it."
        return [fault.format(run.source) * (censors and not run.outliers) for run in runs]

    def plain_name(self, name: str) -> str:
        return _HASH.sub("", name)

    def confounds(self, path: str | Path, named: list[str]) -> Confounds:
        """Where the motion was filtered, that is what it censored on."""

        def rename(header: list[str]) -> list[str]:
            plain = (name.removesuffix(_FILTERED) for name in header)
            return [
                f"{name}_unfiltered" if name + _FILTERED in header else short
                for name, short in zip(header, plain, strict=True)
            ]

        return Confounds(path, named, _rows(path), rename)

    def restore(self, series: np.ndarray, run: Run, confounds: Confounds | None) -> np.ndarray:
        if not run.outliers:
            return series
        kept = _kept(run.outliers)
        if len(series) == len(kept):  # interpolated frames are not data
            return spread(series[kept], kept)
        if len(series) != kept.sum():
            raise InputError(
                f"{run.source} has {len(series)} frames, but {run.outliers} keeps {kept.sum()} of "
                f"{len(kept)}. Check that both come from one run of XCP-D."
            )
        return spread(series, kept)
