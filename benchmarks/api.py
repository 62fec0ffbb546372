"""Each public Python call on a small and a large input, on two cores."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nibabel as nib
import numpy as np
import pandas as pd

import hmmfmri
from benchmarks._timing import isolated, seconds
from testbed.cohorts import write_networks
from validation import Figure
from validation.parcellate import write_run

SIZES = ((20, 20), (500, 200))  # subjects with 100 regions and 200 frames; volumes of one image
TR, K = 2, 6
QUESTION = {"group_column": "group", "control": "control"}
IMPORT = "from time import perf_counter as now; start = now(); import hmmfmri; print(now() - start)"


class Stopwatch(dict):
    """Seconds by name. A quick call is repeated, so that its imports do not count."""

    def __call__(self, name, function, *arguments, repeats=2, **options):
        results = []
        self[name] = seconds(lambda: results.append(function(*arguments, **options)), repeats)
        return results[-1]


def _estimators(time, runs, folder):
    preparation = hmmfmri.Preparation(tr=TR)
    time("`Preparation.fit`", preparation.fit, runs)
    channels = time("`Preparation.transform`", preparation.transform, runs)
    for kind in (hmmfmri.CoupledCPDHMM, hmmfmri.ICAHMM, hmmfmri.SegmentHMM, hmmfmri.GaussianHMM):
        kind(2, n_restarts=1, max_iter=2).fit(channels[:4])  # loads the compiled code
        model = time(f"`{kind.__name__}.fit`", kind(K, random_state=0).fit, channels, repeats=1)
        time(f"`{kind.__name__}.decode`", model.decode, channels)
    paths = time("`predict`", model.predict, channels)
    posteriors = time("`predict_proba`", model.predict_proba, channels)
    time("`score`", model.score, channels)
    time("`fit_from`", model.fit_from, channels, posteriors)
    time("`sample`", model.sample, sum(map(len, runs)))
    time("`save`", model.save, folder / "model.npz")
    time("`load`", hmmfmri.load, folder / "model.npz")
    table = np.log(np.vstack(posteriors) + 1e-9)
    time("`forward_backward`", hmmfmri.forward_backward, model.startprob_, model.transmat_, table)
    tokens = [(each > 0).astype(int) for each in channels]
    tagger = time("`SupervisedHMM.fit`", hmmfmri.SupervisedHMM().fit, tokens, paths)
    time("`SupervisedHMM.predict`", tagger.predict, tokens)


def _analysis(time, series, people, atlas, folder):
    runs = list(series.values())
    model = time("`fit_states`", hmmfmri.fit_states, runs, TR, K)
    paths = time("its model's `predict`", model.predict, runs)
    time("`state_metrics`", hmmfmri.state_metrics, paths, TR)
    options = {"tr": TR, "participants": people, "model": "gaussian", "cores": 2, **QUESTION}
    time("`run`", hmmfmri.run, series, folder / "out", atlas=atlas, **options, repeats=1)

    def fresh():
        return hmmfmri.Results(folder / "out")["gaussian", K]

    metrics = time("`Results`, with a fit's `metrics`", lambda: fresh().metrics)
    time("`states`", lambda: fresh().states(next(iter(series))))
    time("`figure`", lambda: fresh().figure("metrics"))
    time("`map_image`", lambda: fresh().map_image())
    time("`compare`", hmmfmri.compare, metrics, people, **QUESTION)
    time("`match_states`", hmmfmri.match_states, fresh(), model)


def _images(time, n_volumes, n_regions, folder):
    write_run(folder, n_volumes)
    time("`parcellate`", hmmfmri.parcellate, folder / "bold.nii.gz", folder / "atlas.nii.gz")
    atlas = nib.load(folder / "atlas.nii.gz")
    labels = np.unique(atlas.dataobj, return_inverse=True)[1].reshape(atlas.shape)
    fewer = np.where(labels, labels % n_regions + 1, 0).astype(np.int16)
    nib.save(nib.Nifti1Image(fewer, atlas.affine), folder / "fewer.nii.gz")
    return folder / "fewer.nii.gz"


def measure(folder, n_subjects, n_volumes):
    write_networks(folder / "in", n_subjects, 100)
    series = {file.parent.name: np.load(file) for file in sorted(folder.glob("in/*/*.npy"))}
    people, time = pd.read_csv(folder / "in/participants.tsv", sep="\t"), Stopwatch()
    atlas = _images(time, n_volumes, 100, folder)
    _estimators(time, list(series.values()), folder)
    _analysis(time, series, people, atlas, folder)
    return dict(time)


def figures():
    columns = []
    for size in SIZES:
        with TemporaryDirectory() as scratch:
            columns.append(isolated(measure, Path(scratch), *size, threads=2))
    yield Figure("subjects, volumes", " / ".join(f"{a}, {b}" for a, b in SIZES))
    for call in columns[0]:
        yield Figure(call, " / ".join(f"{column[call]:.3g}" for column in columns) + " s")
    time = min(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(3))
    yield Figure("`import hmmfmri`", f"{time:.3f} s", "< 0.1 s", time < 0.1)
