"""One simulated run: hidden states, their haemodynamic signal, and the nuisance on top of it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hmmfmri.simulate.anatomy import REGIONS
from hmmfmri.simulate.design import (
    BACKGROUND,
    COUPLINGS,
    N_FRAMES,
    NETWORKS,
    STATES,
    SUBJECT_SPREAD,
    TR,
)

_MEMBERSHIP = np.array([[region.network == name for region in REGIONS] for name in NETWORKS])
STATE_MAPS = np.array(list(STATES.values())) @ _MEMBERSHIP
_COUPLING_MAPS = np.array([COUPLINGS[state] for state in STATES]) @ _MEMBERSHIP
# What all cohorts have in common besides their states.
_ANATOMY = np.random.default_rng(0)
_GLOBAL_MAP = _ANATOMY.uniform(0.7, 1.3, len(REGIONS))
_SHARED_MAPS = _ANATOMY.standard_normal((4, len(REGIONS)))
_N_OWN_SOURCES = 2

# A gamma-shaped response that peaks 5 s after the activity, with its undershoot.
_TIMES = np.arange(0, 30, TR)
_RESPONSE = np.exp(-_TIMES) * (_TIMES**5 / 120 - _TIMES**15 / (6 * np.prod(np.arange(1.0, 16))))
_RESPONSE /= _RESPONSE.sum()
_RESPONSE_LAG = int(np.searchsorted(np.cumsum(_RESPONSE), 0.5))  # frames until half has come

_SHORTEST_VISIT = 3
_HEAD_RADIUS = 50.0  # mm; turns rotations into displacement
_MOTION_COLUMNS = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]


class SimulatedRun(NamedTuple):
    states: np.ndarray  # the neural state of each frame, from 0
    shown: np.ndarray  # the state that each frame's signal mostly shows, a few seconds later
    regions: np.ndarray  # frames x regions, in percent of the baseline
    confounds: pd.DataFrame


def simulate_run(visit_seconds: np.ndarray, generator: np.random.Generator) -> SimulatedRun:
    """A run whose visits to each state last `visit_seconds` on average."""
    states = _visit_states(visit_seconds / TR, generator)
    signal = _smooth(STATE_MAPS[states] + _background(generator))
    shown = np.pad(states, (_RESPONSE_LAG, 0), mode="edge")[:N_FRAMES]
    signal += generator.laplace(0, 0.24, (N_FRAMES, 1)) * _COUPLING_MAPS[shown]
    signal += generator.normal(0, 0.43, signal.shape)

    confounds, jolts = _head_motion(generator)
    time = np.linspace(-1, 1, N_FRAMES)
    tissue = _smooth(generator.normal(0, 0.6, (N_FRAMES, 2)))
    nuisance = np.column_stack([time, time**2, tissue, 2 * confounds[_MOTION_COLUMNS[:3]]])
    signal += nuisance @ generator.normal(0.3, 0.4, (nuisance.shape[1], len(REGIONS)))
    signal[jolts] += generator.normal(-3, 2, (len(jolts), len(REGIONS)))
    signal[0] += 8  # the magnetisation has not settled

    change = np.sqrt(np.mean(np.diff(signal, axis=0) ** 2, axis=1))
    confounds["std_dvars"] = np.r_[np.nan, np.sqrt(0.5 + 0.5 * (change / np.median(change)) ** 2)]
    for name, percent in (("white_matter", tissue[:, 0]), ("csf", tissue[:, 1])):
        confounds[name] = 1000 + 10 * percent
    confounds["global_signal"] = 1000 + 10 * signal.mean(axis=1)
    return SimulatedRun(states, shown, signal, _expand(confounds))


def _background(generator: np.random.Generator) -> np.ndarray:
    """Frames x regions of activity that has no states, with this subject's own strengths."""
    own = generator.standard_normal((_N_OWN_SOURCES, len(REGIONS)))
    kinds = {
        "global": _GLOBAL_MAP[None],
        "networks": _MEMBERSHIP,
        "shared": _SHARED_MAPS,
        "own": own,
        "local": np.eye(len(REGIONS)),
    }
    maps = np.vstack([BACKGROUND[kind] * each for kind, each in kinds.items()])
    strengths = generator.lognormal(0, SUBJECT_SPREAD, len(maps))
    return generator.normal(0, strengths, (N_FRAMES, len(maps))) @ maps


def _visit_states(mean_frames: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    n_states = len(mean_frames)
    visits = np.cumsum(generator.integers(1, n_states, N_FRAMES)) + generator.integers(n_states)
    visits %= n_states
    extra = generator.poisson(mean_frames[visits] - _SHORTEST_VISIT)
    return np.repeat(visits, _SHORTEST_VISIT + extra)[:N_FRAMES]


def _smooth(activity: np.ndarray) -> np.ndarray:
    padded = np.pad(activity, ((len(_RESPONSE) - 1, 0), (0, 0)), mode="edge")
    windows = np.lib.stride_tricks.sliding_window_view(padded, len(_RESPONSE), axis=0)
    return windows @ _RESPONSE[::-1]


def _head_motion(generator: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Motion parameters with their framewise displacement, and the frames of sudden jolts."""
    jolts = generator.choice(np.arange(5, N_FRAMES), generator.integers(1, 7), replace=False)
    millimetres = np.cumsum(generator.normal(0, 0.003, (N_FRAMES, 6)), axis=0)
    millimetres += generator.normal(0, generator.uniform(0.01, 0.025), millimetres.shape)
    millimetres[jolts] += generator.choice([-1, 1], (len(jolts), 6)) * generator.uniform(0.15, 0.3)
    table = pd.DataFrame(millimetres / np.repeat([1, _HEAD_RADIUS], 3), columns=_MOTION_COLUMNS)
    table["framewise_displacement"] = np.r_[np.nan, np.abs(np.diff(millimetres, axis=0)).sum(1)]
    return table, jolts


def _expand(confounds: pd.DataFrame) -> pd.DataFrame:
    """Add the derived columns that fMRIPrep writes."""
    base = confounds.drop(columns=["framewise_displacement", "std_dvars"])
    slopes = base.diff().add_suffix("_derivative1")
    squares = (pd.concat([base, slopes], axis=1) ** 2).add_suffix("_power2")
    orders = np.arange(1, int(2 * N_FRAMES * TR / 128) + 1)
    cosines = pd.DataFrame(
        np.sqrt(2 / N_FRAMES)
        * np.cos(np.pi * np.outer(np.arange(N_FRAMES) + 0.5, orders) / N_FRAMES),
        columns=[f"cosine{order - 1:02d}" for order in orders],
    )
    table = pd.concat([confounds, slopes, squares, cosines], axis=1)
    return table.assign(non_steady_state_outlier00=(np.arange(N_FRAMES) == 0).astype(int))
