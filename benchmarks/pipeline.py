"""Whole commands beside a script of the usual tools, and beside their own steps in one process."""

import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks._peers import glhmm_fit
from benchmarks._timing import cores, faster, isolated, seconds
from testbed import cni
from testbed.commands import hmmfmri
from testbed.driver import step_seconds
from validation import Figure
from validation.parcellate import write_run

N_RUNS = 20
MOTION = ["trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z"]


def write_images(folder):
    """Twenty names for one 2 mm run. Each has its own confounds, so the cleaned runs differ."""
    write_run(folder, 200)
    generator = np.random.default_rng(0)
    for number in range(N_RUNS):
        func = folder / f"in/sub-{number:02d}/func"
        func.mkdir(parents=True)
        stem = f"{func}/sub-{number:02d}_task-rest_desc-"
        Path(f"{stem}preproc_bold.nii.gz").hardlink_to(folder / "bold.nii.gz")
        motion = pd.DataFrame(generator.normal(0, 0.001, (200, 6)), columns=MOTION)
        motion.to_csv(f"{stem}confounds_timeseries.tsv", sep="\t", index=False)
    (folder / "in/task-rest_bold.json").write_text('{"RepetitionTime": 2}')


def nilearn_series(bold):
    from nilearn.maskers import NiftiLabelsMasker

    confounds = str(bold).replace("preproc_bold.nii.gz", "confounds_timeseries.tsv")
    masker = NiftiLabelsMasker(bold.parents[3] / "atlas.nii.gz", standardize="zscore_sample")
    return masker.fit_transform(bold, confounds=pd.read_csv(confounds, sep="\t"))


def usual_script(folder):
    from sklearn.decomposition import PCA

    with ProcessPoolExecutor(2) as pool:
        runs = list(pool.map(nilearn_series, sorted(folder.glob("in/*/func/*.nii.gz"))))
    reduction = PCA(8).fit(np.concatenate(runs))
    glhmm_fit([reduction.transform(run) for run in runs], 6)


def subject_page_seconds(folder):
    from tests.report.made_up import large_output, subject_pages

    case = large_output(folder)
    many = seconds(lambda: subject_pages(*case, ["sub-01"] * 11))
    return (many - seconds(lambda: subject_pages(*case, ["sub-01"]))) / 10


def figures():
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        run = ["run", cni.FOLDER, folder / "cni", *cni.OPTIONS, "--cores", "1"]
        jobs = int(re.findall(r"Dry run: (\S+) jobs", hmmfmri(*run, "--dry-run"))[0])
        hmmfmri("demo", folder / "warm", "--model", "cpd", "ica", "gaussian")
        steps = isolated(step_seconds, *run[:2], folder / "steps", *run[3:])
        with cores(1):
            whole = seconds(lambda: hmmfmri(*run), 1)
        extra = (whole - steps.total()) / jobs
        yield Figure("`cni2019` with default models: jobs", str(jobs), "<= 30", jobs <= 30)
        value = f"{extra:.2f} s ({whole:.0f} s against {steps.total():.0f} s)"
        yield Figure("Snakemake's extra time for each job", value, "<= 2 s", extra <= 2)
        page = steps["subject_pages"] / 200
        yield Figure("a subject page of `cni2019`", f"{page:.3f} s", "about 0.1 s", page < 0.15)
        page = isolated(subject_page_seconds, folder / "large")
        name = "a subject page with 12 runs, 400 regions and two 12-state models"
        yield Figure(name, f"{page:.2f} s", "about 0.1 s", page < 0.15)

        write_images(folder)
        run = ["run", folder / "in", folder / "out", "--atlas", folder / "atlas.nii.gz"]
        options = ["--confounds", *MOTION, "--model", "gaussian", "--cores", "2"]
        with cores(2):
            ours = seconds(lambda: hmmfmri(*run, *options), 1)
            theirs = seconds(lambda: isolated(usual_script, folder, threads=2), 1)
        name = f"{N_RUNS} 2 mm runs to the group report, two cores"
        yield faster(name, ours, {"nilearn and glhmm": theirs}, 2)
