"""The CNI-TLC 2019 training cohort (Schirmer et al. 2021), prepared as the pipeline does."""

import numpy as np

from hmmfmri.signals.prepare import standardise
from hmmfmri.signals.reduce import fit_projection
from testbed import DATA

FOLDER, TR = DATA / "cni2019", 2.5
OPTIONS = [
    *("--timeseries", "sub-{subject}/timeseries_ho.csv", "--tr", str(TR)),
    *("--atlas", str(FOLDER / "ho_atlas_2mm.nii.gz")),
    *("--participants", str(FOLDER / "phenotypic_training.csv"), "--id-column", "Subj"),
    *("--group-column", "DX", "--control", "Control", "--covariates", "Age", "Sex"),
]


def regions(regress_global=False):
    runs = [np.loadtxt(path, delimiter=",").T for path in sorted(FOLDER.glob("sub-*/*.csv"))]
    if regress_global:
        designs = [np.column_stack([np.ones(len(run)), run.mean(axis=1)]) for run in runs]
        runs = [run - x @ np.linalg.lstsq(x, run)[0] for run, x in zip(runs, designs, strict=True)]
    return [standardise(run.astype(np.float32), "run") for run in runs]


def components(runs, fitted_to=None):
    projection = fit_projection(fitted_to or runs)
    return [projection.apply(run) for run in runs]
