"""fMRIPrep's confounds: which columns each strategy takes, in files of any version."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.reading import read_sidecar
from hmmfmri.inputs.tables.text import Table, fold, listing, read_rows
from hmmfmri.signals import denoise

FD_THRESHOLD = 0.5  # mm
DVARS_THRESHOLD = 1.5
SHORTEST_STRETCH = 5  # frames

MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
_TISSUES = ["white_matter", "csf"]
_LANDMARKS = [*MOTION, *_TISSUES, "framewise_displacement", "global_signal", "std_dvars"]
_EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")


def _expanded(names: list[str]) -> list[str]:
    return [name + ending for name in names for ending in _EXPANSIONS]


STRATEGIES = {
    "none": [],
    "simple": _expanded(MOTION) + _TISSUES,
    "scrubbing": _expanded(MOTION + _TISSUES),
    "compcor": _expanded(MOTION),  # and the components that each file has
}


class Confounds:
    """One run's confounds table. `named` are columns that the user asked for.

    A tool that writes its table otherwise gives its `rows`, and a way to `rename` the header.
    """

    def __init__(
        self,
        path: str | Path,
        named: list[str],
        rows: Table | None = None,
        rename: Callable[[list[str]], list[str]] = list,
    ) -> None:
        table = (rows or read_rows(path)).under([*_LANDMARKS, *named])
        if table is None:
            raise InputError(
                f"{path} has no header with a known column ({listing([*named, *_LANDMARKS], 4)}). "
                "Give it fMRIPrep's column names."
            )
        if not table.rows:
            raise InputError(f"{path} has a header but no rows. Restore the file.")
        table.check_width(len(table.header), range(len(table.rows)))
        table = replace(table, header=rename(table.header))
        self.path, self.n_frames, self._table = path, len(table.rows), table
        self._folded = [fold(name) for name in table.header]
        self._values: dict[int, np.ndarray] = {}

    def _place(self, name: str) -> int | None:
        folded = fold(name)
        if self._folded.count(folded) > 1:
            return self._table.find(name)
        return self._folded.index(folded) if folded in self._folded else None

    def _load(self, names: list[str]) -> None:
        """Parse columns in one pass over the rows."""
        places = sorted({p for name in names if (p := self._place(name)) is not None})
        places = [place for place in places if place not in self._values]
        values = self._table.numbers(places)
        values[~(np.abs(values) < 1e30)] = np.nan  # so that a square cannot overflow
        self._values.update(zip(places, values.T, strict=True))

    def get(self, name: str) -> np.ndarray | None:
        """A column, worked out from others if the file lacks it; None if it cannot be had."""
        place = self._place(name)
        if place is not None:
            if place not in self._values:
                self._load([name])
            if not np.isnan(self._values[place]).all():
                return self._values[place]
        stem, _, ending = name.casefold().rpartition("_")
        if ending in ("power2", "derivative1") and (base := self.get(stem)) is not None:
            return base**2 if ending == "power2" else denoise.backward_difference(base)
        if fold(name) == "framewisedisplacement":
            motion = [column for axis in MOTION if (column := self.get(axis)) is not None]
            if len(motion) == len(MOTION):
                return denoise.framewise_displacement(np.column_stack(motion))
        return None

    def numbered(self, stem: str) -> list[str]:
        """Columns such as cosine00 and cosine01."""
        pattern = re.compile(fold(stem) + r"\d+")
        pairs = zip(self._table.header, self._folded, strict=True)
        return [name for name, folded in pairs if pattern.fullmatch(folded)]

    def columns(self, names: list[str]) -> np.ndarray:
        """Frames x names. A column that cannot be had is an error."""
        self._load(names)
        found = [column for name in names if (column := self.get(name)) is not None]
        if len(found) < len(names):
            lacking = [name for name in names if self.get(name) is None]
            raise InputError(
                f"{self.path} has no values for {listing(lacking, 4)}; its columns are "
                f"{listing(self._table.header)}. Name those to regress out with --confounds, "
                "or use --denoise none."
            )
        return np.column_stack(found) if found else np.empty((self.n_frames, 0))

    def regressors(self, strategy: str, named: list[str]) -> list[str]:
        """The names to regress out, cosines aside."""
        if named:
            return named
        return STRATEGIES[strategy] + (self._components() if strategy == "compcor" else [])

    def _components(self) -> list[str]:
        """Anatomical CompCor from the combined white-matter and CSF mask."""
        names = self.numbered("a_comp_cor")
        sidecar = Path(self.path).with_suffix(".json")
        # From 21.0 the other masks have their own names; the earliest versions had just these six.
        if len(names) > 6 and not self.numbered("c_comp_cor"):
            about = {fold(name): entry for name, entry in read_sidecar(sidecar).items()}
            names = [
                name
                for name in names
                if isinstance(entry := about.get(fold(name)), dict)
                and entry.get("Mask") == "combined"
            ]
        if not names:
            raise InputError(
                f"{self.path} has no CompCor components of the combined mask. "
                "Choose another --denoise."
            )
        return names

    def kept(self, fd: float | None, dvars: float | None = None, shortest: int = 0) -> np.ndarray:
        """The frames that are steady and within the thresholds that are given."""
        kept = np.ones(self.n_frames, bool)
        for name, threshold in (("framewise_displacement", fd), ("std_dvars", dvars)):
            if threshold is not None and (values := self.get(name)) is not None:
                kept &= ~(values > threshold)
        flags = self.columns(self.numbered("non_steady_state_outlier"))
        return denoise.drop_short_stretches(kept, shortest) & ~(flags > 0).any(axis=1)
