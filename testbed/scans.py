"""Simulated scans taken through denoising, decoding and surrogates, and cohorts drawn from them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.comparison.inference import Measured, run_tests
from hmmfmri.analysis.features import Scans, within_state_connectivity
from hmmfmri.analysis.metrics import count, measure, measure_names
from hmmfmri.models.evidence import surrogate_metrics
from hmmfmri.signals import denoise
from hmmfmri.signals.prepare import kept_frames, standardise
from testbed.chains import GROUPS, TR, Generator, labels, random_jumps, simulate_paths, study_of
from testbed.cohorts import default_fit

K, N_REGIONS, N_FRAMES = 4, 16, 240
SEPARATED, OVERLAPPING = 1.0, 0.4  # the SD of the states' means; that of the noise is 1


class Group(NamedTuple):
    """What sets a simulated group apart."""

    censored: float = 0.08
    dwell_ratio: float = 1.0  # of the first state
    coupling: float = 0.0  # the strength of a signal that half of the regions share at all times


class Pool(NamedTuple):
    """Many decoded subjects of two groups."""

    table: pd.DataFrame
    values: np.ndarray
    surrogates: np.ndarray
    connectivity: np.ndarray
    accuracy: float


def _denoised(
    signal: np.ndarray, censored: float, generator: Generator
) -> tuple[np.ndarray, float]:
    """Add jolts and their artefacts, then scrub. Returns the standardised run and its mean FD."""
    # A jolt costs 2.5 frames on average: itself, the return, and stretches that become too short.
    rate = min(generator.gamma(3, censored / 3), 0.55) / 2.5
    jolts = generator.random(N_FRAMES) < rate
    millimetres = generator.normal(0, 0.015, (N_FRAMES, 6)) + 0.2 * jolts[:, None]
    fd = denoise.framewise_displacement(millimetres / np.repeat([1, 50], 3))
    kept = denoise.drop_short_stretches(~(fd > 0.5), 5)
    motion = np.hstack([millimetres, np.nan_to_num(denoise.backward_difference(millimetres))])
    signal = signal + millimetres @ generator.normal(0, 3, (6, N_REGIONS))
    regressors = np.hstack([denoise.cosines(N_FRAMES, TR), motion, motion**2])
    run = np.full(signal.shape, np.nan)
    run[kept] = denoise.regress(signal[kept], denoise.span(regressors[kept]))
    return standardise(run), float(np.nanmean(fd))


def simulate_pool(
    controls: Group,
    patients: Group,
    separation: float,
    size: int,
    seed: int,
    surrogates: int = 0,
    setup: str = "auto",
) -> Pool:
    """Simulate `size` subjects a group, and decode them by a `cpd` model fitted to 100 of them."""
    generator = np.random.default_rng(seed)
    means, jumps = generator.normal(0, separation, (K, N_REGIONS)), random_jumps(K, generator)
    jumps = (jumps + (1 - np.eye(K)) / (K - 1)) / 2  # so that no state is hardly visited
    groups = [controls, patients] * size
    leave = 0.15 * np.exp(generator.normal(0, 0.2, (len(groups), K)))
    leave[:, 0] /= [group.dwell_ratio for group in groups]
    truth = simulate_paths(leave, jumps, N_FRAMES, generator)
    runs, fds = [], []
    for group, path in zip(groups, truth, strict=True):
        noise = generator.normal(size=(N_FRAMES, N_REGIONS))
        noise[:, ::2] += group.coupling * generator.normal(size=(N_FRAMES, 1))
        noise = lfilter([np.sqrt(1 - 0.3**2)], [1, -0.3], noise, axis=0)
        run, fd = _denoised(means[path] + noise, group.censored, generator)
        runs.append(run)
        fds.append(fd)
    kept = [kept_frames(run) for run in runs]
    model = default_fit("cpd", K, runs[:100], TR, seed, setup=setup)

    paths, posteriors, _ = zip(*model.decode_prepared(runs), strict=True)
    scans = Scans(runs, posteriors, paths)
    connectivity = within_state_connectivity(scans, np.arange(len(runs))[:, None])
    copies = surrogate_metrics(model, runs, np.arange(len(runs)), surrogates, seed)
    confusion = np.bincount((truth * K + paths)[np.array(kept)], minlength=K * K).reshape(K, K)
    table = pd.DataFrame({"group": labels(np.arange(len(runs)) % 2), "mean_fd": fds})
    table = table.assign(n_frames=N_FRAMES, n_frames_kept=np.sum(kept, axis=1))
    accuracy = confusion.max(axis=0).sum() / confusion.sum()
    values = measure([count(path, mask, K) for path, mask in zip(paths, kept, strict=True)], TR)
    return Pool(table, values, copies, connectivity, accuracy)


def drawn_tests(pool: Pool, size: int, cohorts: int, seed: int) -> pd.DataFrame:
    """For cohorts of `size` subjects a group: was any effect found, and was any called dynamic?"""
    generator = np.random.default_rng(seed)
    outcomes = []
    for _ in range(cohorts):
        pairs = [generator.choice(len(pool.table) // 2, size, replace=False) for _ in range(2)]
        rows = np.concatenate([2 * pairs[0], 2 * pairs[1] + 1])
        study = study_of(pool.table.iloc[rows].reset_index(drop=True), **GROUPS)
        copies = [copy[rows] for copy in pool.surrogates]
        model = Measured(measure_names(K), pool.values[rows], copies, pool.connectivity[rows])
        contrasts = design_comparison(study).contrasts
        (table,) = run_tests(contrasts, [model], 499, generator.integers(2**31))
        outcomes.append((table["p_study"].min() <= 0.05, table["dynamic"].any()))
    return pd.DataFrame(outcomes, columns=["found", "dynamic"])
