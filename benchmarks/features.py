"""Every step on small and large cohorts of region tables, on two cores."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks._timing import cores, isolated, seconds
from hmmfmri import ICAHMM, SegmentHMM
from hmmfmri.signals.reduce import fit_projection
from hmmfmri.simulate.sequences import markov_path
from hmmfmri.store.cohort import Cohort
from hmmfmri.store.layout import Layout
from testbed.commands import GROUPS, hmmfmri
from testbed.driver import step_seconds
from validation import Figure

SIZES = ((20, 100), (20, 400), (2000, 100), (2000, 400))


def write_cohort(folder, n_subjects, n_regions, n_frames=200):
    """Six states of twelve smooth networks. Returns the options that read it."""
    generator = np.random.default_rng(n_subjects + n_regions)
    maps, levels = generator.normal(size=(12, n_regions)), generator.normal(size=(6, 12))
    subjects = [f"sub-{number:04d}" for number in range(n_subjects)]
    for subject in subjects:
        path = markov_path(0.88 * np.eye(6) + 0.02, n_frames + 1, generator)
        networks = 0.7 * levels[path] + generator.normal(size=(n_frames + 1, 12))
        noise = generator.normal(scale=4, size=(n_frames, n_regions))
        (folder / subject).mkdir(parents=True)
        np.save(folder / subject / "series.npy", (networks[1:] + networks[:-1]) @ maps + noise)
    table = {"participant_id": subjects, "group": np.resize(["control", "patient"], n_subjects)}
    pd.DataFrame(table).to_csv(folder / "participants.tsv", sep="\t", index=False)
    return ["--timeseries", "sub-{subject}/series.npy", "--tr", "2", "--regions-in", "columns"]


def lagged_fits(output):
    """Their diagnostics are three or four more fits, so only one is timed."""
    series = Cohort.open(Layout(output)).series
    runs, found = list(map(fit_projection(series).apply, series)), {}
    for name, model in (("ica", ICAHMM(random_state=0)), ("segment", SegmentHMM(random_state=0))):
        found[f"`fit` of {name}, from Python"] = seconds(partial(model.fit, runs), 1)
        found[f"`decode` of {name}, from Python"] = seconds(partial(model.decode, runs), 1)
    return found


def measure(folder, size):
    options = [*write_cohort(folder / "in", *size), *GROUPS, "--cores", "2", "--model"]
    steps = ["run", folder / "in", folder / "steps", *options]
    found = dict(isolated(step_seconds, *steps, "cpd", "gaussian", threads=2))
    found |= isolated(lagged_fits, folder / "steps", threads=2)
    command = partial(hmmfmri, "run", folder / "in", folder / "command", *options, "gaussian")
    with cores(2):
        found["`hmmfmri run --model gaussian`"] = seconds(command, 1)
        found["the same with nothing to do"] = seconds(command, 1)
        found["then adding `--predict`"] = seconds(partial(command, "--predict"), 1)
    return found


def figures():
    columns = []
    for size in SIZES:
        with TemporaryDirectory() as scratch:
            columns.append(measure(Path(scratch), size))
    yield Figure("subjects x regions", " / ".join(f"{size[0]} x {size[1]}" for size in SIZES))
    for step in columns[0]:
        yield Figure(step, " / ".join(f"{column[step]:.1f}" for column in columns) + " s")
    yield Figure("`hmmfmri --help`", f"{seconds(lambda: hmmfmri('--help')):.2f} s")
