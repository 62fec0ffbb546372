"""Real BOLD with known dynamics: a film, a task, and states planted in resting scans.

The film is studyforrest (Hanke et al. 2016), the task is from Woo et al. 2015, and the resting
scans are CNI-TLC 2019 (Schirmer et al. 2021).
"""

from functools import cache
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import signal, stats
from sklearn.metrics import cohen_kappa_score, homogeneity_score

from hmmfmri.hmm.agreement import agreement
from hmmfmri.simulate.sequences import markov_path
from hmmfmri.store.derivatives import read_json, read_table
from testbed import DATA, cni
from testbed.commands import GROUPS
from testbed.driver import Analysis

K_PLANTED, N_NETWORKS = 4, 8
DELAY = 5.0  # seconds from activity to the BOLD signal
AMPLITUDES = {"weak": 0.2, "networks": 0.4}  # of a region's SD
VISIT_SECONDS = {"weak": 15, "networks": 15, "variance": 40}


class Scans(NamedTuple):
    """Runs by name, and the true label of each of their frames where there is one."""

    runs: dict[str, np.ndarray]
    tr: float
    truth: list[np.ndarray] | None = None

    def take(self, places) -> "Scans":
        names = np.array(list(self.runs))[places]
        return Scans({name: self.runs[name] for name in names}, self.tr)

    def changed(self, change, tr=None) -> "Scans":
        runs = {name: stats.zscore(change(run)) for name, run in self.runs.items()}
        return self._replace(runs=runs, tr=tr or self.tr)


def _stored(folder: str) -> dict[str, np.ndarray]:
    files = sorted((DATA / folder).rglob("*_timeseries.npy"))
    return {file.stem.rpartition("_")[0]: np.load(file).astype(float) for file in files}


@cache
def film() -> Scans:
    return Scans(_stored("forrest"), 2.0)


@cache
def task() -> Scans:
    scans, truth = Scans(_stored("pain"), 2.0), []
    for name, run in scans.runs.items():
        events = read_table(DATA / "pain" / name.partition("_")[0] / "func" / f"{name}_events.tsv")
        spans = pd.IntervalIndex.from_arrays(events.onset, events.onset + events.duration, "left")
        current = spans.get_indexer(scans.tr * np.arange(len(run)) - DELAY)
        truth.append(np.where(current < 0, "", events["trial_type"].to_numpy(str)[current]))
    return scans._replace(truth=truth)


@cache
def rest() -> Scans:
    runs = enumerate(cni.regions())
    return Scans({f"sub-{number:03d}_task-rest_run-1": run for number, run in runs}, 2.5)


def as_background(scans: Scans, seconds: float, seed: int) -> Scans:
    """A stretch of each run, from a random start, as a subject of its own."""
    generator, length, runs = np.random.default_rng(seed), round(seconds / scans.tr), {}
    for number, run in enumerate(scans.runs.values()):
        start = generator.integers(max(len(run) - length, 0) + 1)
        runs[f"sub-{number:03d}_task-rest_run-1"] = stats.zscore(run[start : start + length])
    return Scans(runs, scans.tr)


def _patterns(scans: Scans, kind: str, generator: np.random.Generator) -> np.ndarray:
    """States x regions of means or, for "variance", states x regions x 2 of their own networks."""
    _, sizes, axes = np.linalg.svd(np.vstack(list(scans.runs.values())), full_matrices=False)
    used = slice(1, None if kind == "weak" else 1 + N_NETWORKS)  # the first is the global signal
    if kind == "variance":
        networks = stats.ortho_group.rvs(N_NETWORKS, random_state=generator) @ axes[used]
        return networks.reshape(K_PLANTED, 2, -1).mT
    means = generator.normal(0, sizes[used], (K_PLANTED, len(sizes[used]))) @ axes[used]
    return AMPLITUDES[kind] * stats.zscore(means - means.mean(axis=0), axis=None)


def planted(scans: Scans, kind: str, seed: int, ratio: float = 2.0) -> Scans:
    """Add four states. Every second subject stays `ratio` times as long in the first.

    "weak" states are faint and lie in all directions, "networks" in the eight leading ones, and a
    "variance" state triples the amplitude of two networks.
    """
    generator = np.random.default_rng(seed)
    patterns, times = _patterns(scans, kind, generator), np.arange(0, 32, scans.tr)
    response = stats.gamma(6).pdf(times) - stats.gamma(16).pdf(times) / 6
    runs, truth, lag = {}, [], round(DELAY / scans.tr)
    for number, (name, run) in enumerate(scans.runs.items()):
        leave = np.full((K_PLANTED, 1), scans.tr / VISIT_SECONDS[kind])
        leave[0] /= ratio if number % 2 else 1
        steps = np.where(np.eye(K_PLANTED), 1 - leave, leave / (K_PLANTED - 1))
        path = markov_path(steps, len(times) + len(run), generator)
        active = signal.lfilter(response, response.sum(), np.eye(K_PLANTED)[path], axis=0)
        active = active[len(times) :]
        if kind == "variance":
            added = 2 * np.einsum("tk,ktr->tr", active, run @ patterns @ patterns.mT)
        else:
            added = active @ patterns
        runs[name] = stats.zscore(run + added)
        truth.append(path[len(times) - lag : len(path) - lag])
    return Scans(runs, scans.tr, truth)


def phase_randomised(scans: Scans, seed: int) -> Scans:
    """Each run with its cross-spectrum, and nothing else."""
    generator = np.random.default_rng(seed)

    def turn(run):
        spectrum = np.fft.rfft(run, axis=0)
        spectrum *= np.exp(2j * np.pi * generator.random((len(spectrum), 1)))
        return np.fft.irfft(spectrum, len(run), axis=0)

    return scans.changed(turn)._replace(truth=None)


class Fitted:
    """The group steps on some scans, at default settings but for `options`."""

    def __init__(self, folder: Path, scans: Scans, k: int, options: str = "") -> None:
        source, self.scans = folder / "in", scans
        source.mkdir(parents=True)
        for name, run in scans.runs.items():
            np.save(source / f"{name}.npy", run.astype(np.float32))
        subjects = list(dict.fromkeys(name.partition("_")[0] for name in scans.runs))
        groups = np.resize(["control", "patient"], len(subjects))
        table = pd.DataFrame({"participant_id": subjects, "group": groups})
        table.to_csv(source / "participants.tsv", sep="\t", index=False)
        self.analysis = Analysis(
            *("run", source, folder / "out", "--tr", scans.tr, "--states", k, *GROUPS),
            *("--timeseries", "sub-{subject}_task-{task}_run-{run}.npy", "--regions-in", "columns"),
            *options.split(),
        ).decode()
        self.fits = {fit.model: fit for fit in self.analysis.fits}

    def judged(self) -> "Fitted":
        self.analysis.make("diagnose", "compare")
        return self

    def file(self, model: str, name: str) -> Path:
        return self.analysis.results(self.fits[model]) / name

    def diagnostics(self, model: str) -> dict:
        return read_json(self.file(model, "diagnostics.json"))

    def paths(self, model: str) -> list[np.ndarray]:
        files = (self.analysis.layout.states(name, self.fits[model]) for name in self.scans.runs)
        return [read_table(file)["state"].to_numpy() - 1 for file in files]

    def synchrony(self, model: str) -> float:
        """The mean of Cohen's kappa between two subjects' paths through the same scene."""
        scenes = (name.partition("_")[2] for name in self.scans.runs)
        pairs = combinations(zip(scenes, self.paths(model), strict=True), 2)
        return np.mean([cohen_kappa_score(a, b) for (one, a), (other, b) in pairs if one == other])

    def information(self, model: str) -> float:
        """The share of the labels' entropy that the state explains."""
        return homogeneity_score(*map(np.concatenate, (self.scans.truth, self.paths(model))))

    def match(self, model: str) -> tuple[float, int]:
        """The share of frames in their true state, and the number (from 1) of the first state."""
        true, found = map(np.concatenate, (self.scans.truth, self.paths(model)))
        result = agreement(np.eye(K_PLANTED)[true], np.eye(K_PLANTED)[found])
        return result.overall, result.order[0] + 1

    def test(self, model: str, metric: str) -> pd.Series:
        """The group test of the first true state."""
        tests = read_table(self.file(model, "tests.tsv"))
        return tests[(tests["metric"] == metric) & (tests["state"] == self.match(model)[1])].iloc[0]

    def effect_recovered(self, model: str) -> float:
        shares = np.array([np.mean(path == 0) for path in self.scans.truth])
        return self.test(model, "occupancy")["effect"] / (shares[1::2].mean() - shares[::2].mean())
