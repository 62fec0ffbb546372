"""Small datasets on disk, and the participant level run on them in one process."""

import json

import nibabel as nib
import numpy as np
import pandas as pd

from hmmfmri.config import Settings
from hmmfmri.inputs.scan import scan
from hmmfmri.store.cleaned import read_cleaned
from hmmfmri.store.layout import Layout
from testbed.driver import Analysis

MNI = "MNI152NLin2009cAsym"
AFFINE = np.diag([2.0, 2.0, 2.0, 1.0])
LABELS = np.broadcast_to(np.array([0, 2, 2, 5, 5, 9, 9, 200])[:, None, None], (8, 5, 4))
MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
N_FRAMES = 80


def write(path, content=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, dict):
        content = json.dumps(content)
    elif isinstance(content, pd.DataFrame):
        content = content.to_csv(sep="\t", index=False, na_rep="n/a")
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def save(path, values, affine=AFFINE, dtype=np.float32):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(np.asarray(values, dtype), affine), path)
    return path


def volumes(seed=0, n_frames=N_FRAMES):
    return np.random.default_rng(seed).normal(500, 20, (*LABELS.shape, n_frames)).astype(np.float32)


def confounds(seed=0, spikes=()):
    generator = np.random.default_rng(seed + 1000)
    table = pd.DataFrame(generator.normal(0, 5e-4, (N_FRAMES, 6)), columns=MOTION)
    for name in ("white_matter", "csf", "global_signal"):
        table[name] = generator.normal(500, 3, N_FRAMES)
    table["framewise_displacement"] = generator.uniform(0.05, 0.15, N_FRAMES)
    table["std_dvars"] = generator.uniform(0.9, 1.1, N_FRAMES)
    table.loc[list(spikes), "framewise_displacement"] = 0.9
    table.loc[0, ["framewise_displacement", "std_dvars"]] = np.nan
    return table


class Dataset:
    def __init__(self, folder):
        self.root, self.output = folder / "input", folder / "output"
        self.atlas = save(folder / "atlas-Toy_dseg.nii.gz", LABELS)

    def func(self, name):
        folders = sorted((p for p in name.split("_") if p[:4] in ("sub-", "ses-")), reverse=True)
        return self.root.joinpath(*folders, "func", name)

    def add(self, run="sub-01_task-rest", space=f"_space-{MNI}", values=None, table=None, seed=0):
        """One fMRIPrep run with its sidecar and confounds; returns the image's path."""
        write(self.func(f"{run}{space}_desc-preproc_bold.json"), {"RepetitionTime": 2.0})
        table = confounds(seed) if table is None else table
        write(self.func(f"{run}_desc-confounds_timeseries.tsv"), table)
        path = self.func(f"{run}{space}_desc-preproc_bold.nii.gz")
        return save(path, volumes(seed) if values is None else values)

    def touch(self, *names):
        write(self.root / "bold.json", {"RepetitionTime": 2.0})
        for name in names:
            write(self.func(name))

    def settings(self, **options):
        atlas = None if "timeseries" in options else str(self.atlas)
        return Settings(**{"input": self.root, "output": self.output, "atlas": atlas} | options)

    def plan(self, **options):
        return scan(self.settings(**options))

    def clean(self, **options):
        """Each run's result, in the order of their keys."""
        analysis = Analysis(self.settings(level="participant", **options)).make()
        self.manifest = manifest = analysis.manifest
        return [read_cleaned(Layout(self.output).cleaned(run.key)) for run in manifest.runs]


def censored(cleaned):
    return np.flatnonzero(np.isnan(cleaned.series).all(axis=1)).tolist()
