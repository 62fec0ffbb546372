"""The prepared cohort and its decodings, as the group steps read them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from hmmfmri.files import atomic
from hmmfmri.store.derivatives import read_json
from hmmfmri.store.layout import Fit, Layout


@contextmanager
def float_rows(path: Path, shape: tuple[int, int]) -> Iterator[BinaryIO]:
    """Open a float32 .npy file to be written block by block, so that it is never in memory."""
    with atomic(path) as scratch, scratch.open("wb") as stream:
        header = {"descr": np.dtype(np.float32).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)
        yield stream


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    """Write an .npz file of plain arrays."""
    with atomic(path) as scratch:
        np.savez(scratch, **arrays)


def _mapped(path: Path) -> np.ndarray:
    return np.asarray(np.load(path, mmap_mode="r"))


@dataclass(frozen=True)
class Cohort:
    """The included runs, standardised and at one TR. Frame arrays hold the runs end to end."""

    regions: list[str]
    dropped_regions: list[str]
    tr: float
    notes: list[str]
    runs: pd.DataFrame  # `n_frames` and `n_frames_kept` count modelled frames; `tr` is as acquired
    bounds: np.ndarray
    series: list[np.ndarray]
    kept: np.ndarray
    onsets: np.ndarray
    fd: np.ndarray
    global_signal: np.ndarray

    @classmethod
    def open(cls, layout: Layout) -> "Cohort":
        index = read_json(layout.cohort / "index.json")
        runs = pd.DataFrame(index.pop("runs")).astype({"mean_fd": float})
        bounds = np.concatenate([[0], np.cumsum(runs["n_frames"])])
        series = np.split(_mapped(layout.cohort / "series.npy"), bounds[1:-1])
        with np.load(layout.cohort / "frames.npz") as frames:
            return cls(**index, runs=runs, bounds=bounds, series=series, **frames)

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Cut an array over all frames into one view a run."""
        return np.split(values, self.bounds[1:-1])

    def subjects(self, runs: np.ndarray) -> tuple[np.ndarray, str]:
        """Number the subjects of these runs from 0, or the runs if they have only one subject.

        Also returns which it was: "subject" or "run".
        """
        numbers = pd.factorize(self.runs["participant_id"].iloc[runs], sort=True)[0]
        return (numbers, "subject") if numbers.any() else (np.arange(len(runs)), "run")


@dataclass(frozen=True)
class Decoded:
    """One model's states over all of the cohort's frames."""

    path: np.ndarray  # from 0
    posteriors: np.ndarray
    state_names: list[str] | None

    @classmethod
    def open(cls, layout: Layout, fit: Fit) -> "Decoded":
        folder = layout.fit_work(fit)
        with np.load(folder / "path.npz") as saved:
            names = saved["state_names"].tolist() or None
            return cls(saved["path"].astype(np.intp), _mapped(folder / "posteriors.npy"), names)
