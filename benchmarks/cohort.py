"""The default command on 900 runs of real resting BOLD, beside release 0.1.0, on two cores."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks._timing import cores, faster, seconds
from testbed import cni
from testbed.commands import GROUPS

ROOT = Path(__file__).resolve().parents[1]
RELEASE = "75366bf"
N_RUNS, STRETCH = 900, 100


def write_cohort(folder, n_runs=N_RUNS):
    """Each run joins stretches of two `cni2019` scans, so that no two runs are the same."""
    generator, scans = np.random.default_rng(0), cni.regions()
    subjects = [f"sub-{number:03d}" for number in range(n_runs)]
    for subject in subjects:
        pair = [scans[place] for place in generator.choice(len(scans), 2, replace=False)]
        parts = [scan[generator.integers(len(scan) - STRETCH + 1) :][:STRETCH] for scan in pair]
        (folder / subject).mkdir(parents=True)
        np.save(folder / subject / "series.npy", np.vstack(parts))
    table = {"participant_id": subjects, "group": np.resize(["control", "patient"], n_runs)}
    pd.DataFrame(table).to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder


def command_seconds(source, cohort, output):
    options = ["--timeseries", "sub-{subject}/series.npy", "--tr", "2.5", "--regions-in", "columns"]
    command = [sys.executable, "-m", "hmmfmri", "run", cohort, output, *options, *GROUPS]
    where = {"cwd": source, "env": os.environ | {"PYTHONPATH": str(source)}}
    with cores(2):
        return seconds(lambda: subprocess.check_output([*command, "--cores", "2"], **where), 1)


def figures():
    with TemporaryDirectory() as scratch:
        folder, times = Path(scratch), []
        archive = subprocess.check_output(["git", "archive", "--prefix=old/", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        small, large = write_cohort(folder / "small", 6), write_cohort(folder / "large")
        for number, source in enumerate((ROOT, folder / "old")):
            command_seconds(source, small, folder / f"compiled-{number}")
            times.append(command_seconds(source, large, folder / f"out-{number}"))
    yield faster("the default command on 900 runs", times[0], {"0.1.0": times[1]}, 6)
