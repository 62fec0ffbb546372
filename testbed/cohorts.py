"""Simulated region tables with known faults."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from hmmfmri.config import Settings
from hmmfmri.models.choice import choose_and_fit
from hmmfmri.models.fitting import Scope
from hmmfmri.models.prepared import PreparedModel
from hmmfmri.models.records import MODELS
from hmmfmri.simulate.sequences import markov_path

PATTERN = "sub-{subject}/func/sub-{subject}_task-rest_timeseries.tsv"
RESPONSE = [0.1, 0.37, 0.38, 0.2, 0.05, -0.04, -0.06]  # a haemodynamic response, every 2 s
N_REGIONS = 16
REGIONS = [f"region{letter}" for letter in "ABCDEFGHIJKLMNOP"]


def write_run(folder: Path, number: int, series, tr=2.0, fd=None, events=None) -> None:
    """Write one subject's table, with its sidecar and, if given, its motion and its events."""
    stem = folder / f"sub-{number:02d}" / "func" / f"sub-{number:02d}_task-rest"
    stem.parent.mkdir(parents=True, exist_ok=True)
    tables = {
        "timeseries": series
        if hasattr(series, "columns")
        else pd.DataFrame(series, columns=REGIONS),
        "desc-confounds_timeseries": None if fd is None else {"framewise_displacement": fd},
        "events": events,
    }
    for suffix, table in tables.items():
        if table is not None:
            pd.DataFrame(table).to_csv(f"{stem}_{suffix}.tsv", sep="\t", index=False, na_rep="n/a")
    Path(f"{stem}_timeseries.json").write_text(json.dumps({"RepetitionTime": tr}))


def state_maps(k: int, generator: np.random.Generator, size: float = 0.7) -> np.ndarray:
    return size * generator.standard_normal((k, N_REGIONS))


def sticky_path(k: int, n_frames: int, generator: np.random.Generator, stay=0.9) -> np.ndarray:
    transitions = np.full((k, k), (1 - stay) / (k - 1))
    np.fill_diagonal(transitions, stay)
    return markov_path(transitions, n_frames, generator)


def write_cohort(folder: Path, kind: str, seed: int, k=3, n_subjects=16, n_frames=250) -> list:
    """Write a cohort, and return its true paths.

    `kind` is "sound"; "blurred", with a haemodynamic response and autocorrelated noise; or the
    cohort's fault: "subjects", "motion", "global", "site" or "stationary".
    """
    generator = np.random.default_rng(seed)
    maps = state_maps(k, generator)
    mixing = np.eye(N_REGIONS) + 0.2 * generator.standard_normal((N_REGIONS, N_REGIONS))
    # Standardising within runs removes subjects' means, but not their correlations.
    fingerprints = generator.standard_normal((k, 3, N_REGIONS))
    if kind == "global":
        maps[0] = 1.5
    paths = []
    for subject in range(n_subjects):
        path = sticky_path(k, n_frames, generator)
        if kind == "site" and subject % 2:
            path[(path == 0) & (np.arange(n_frames) > n_frames // 5)] = 1
        noise = generator.standard_normal((n_frames, N_REGIONS))
        series = maps[path] + noise
        if kind == "subjects":
            series = noise + generator.standard_normal((n_frames, 3)) @ fingerprints[subject % k]
            series += 3 * maps[subject % k]
        elif kind == "blurred":
            series = lfilter(RESPONSE, [1], maps[path], axis=0)
            series += lfilter([0.8], [1, -0.3], noise, axis=0)
        elif kind == "stationary":
            series = lfilter([1], [1, -0.7], noise @ mixing, axis=0)
        fd = generator.gamma(4, 0.025, n_frames) + 0.15 * (kind == "motion") * (path == 0)
        write_run(folder, subject + 1, series, fd=fd)
        paths.append(path)
    numbers = np.arange(n_subjects)
    participants = {
        "participant_id": [f"sub-{number + 1:02d}" for number in numbers],
        "site": np.where(numbers % 2, "south", "north"),
        "group": np.where(numbers < n_subjects / 2, "control", "patient"),
    }
    pd.DataFrame(participants).to_csv(folder / "participants.tsv", sep="\t", index=False)
    return paths


def write_networks(folder, n_subjects, n_regions, n_frames=200):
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


def default_fit(model: str, k: int, runs: list, tr: float, seed=0, **settings) -> PreparedModel:
    """What the pipeline fits by default to standardised runs, one a subject."""
    scope = Scope(
        model, k, [str(number + 1) for number in range(runs[0].shape[1])], tr, "run", None
    )
    candidates = MODELS[model].candidates(Settings(input="in", output="out", **settings))
    return choose_and_fit(scope, candidates, runs, np.arange(len(runs)), seed)


def failed(diagnostics: dict) -> set[str]:
    return {check["name"] for check in diagnostics["checks"] if check["passed"] is False}
