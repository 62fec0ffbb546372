"""HMM-ICA on simulation I, and the explicit-duration model on simulation S."""

import numpy as np

from hmmfmri import ICAHMM, GaussianHMM, SegmentHMM
from hmmfmri.simulate.sequences import ICA_CASES, Simulation, independent, segments
from testbed.scoring import amari_error, match, with_truth
from validation import Figure

SEEDS = range(10)


def ica_scores(seed, case, n_frames=20_000):
    """The fit's accuracy, the oracle's, and the Amari error."""
    simulation = independent(seed, case, n_frames)
    model = ICAHMM(3, lags=2, random_state=seed).fit(simulation.runs)
    oracle = with_truth(ICAHMM(3, lags=2), simulation)
    return match(model, simulation)[0], match(oracle, simulation)[0], amari_error(model, simulation)


def segment_scores(seed, n_runs=20):
    """Accuracy less the oracle's, the worst duration error, and the held-out gain a frame."""
    runs, paths, truth = segments(seed, 2 * n_runs)
    simulation, held_out = Simulation(runs[:n_runs], paths[:n_runs], truth), runs[n_runs:]
    model = SegmentHMM(3, random_state=seed).fit(simulation.runs)
    geometric = SegmentHMM(3, duration="geometric", random_state=seed).fit(simulation.runs)
    oracle = with_truth(SegmentHMM(3, max_duration=truth["durations_"].shape[1]), simulation)
    accuracy, order = match(model, simulation)
    return (
        accuracy - match(oracle, simulation)[0],
        np.abs(model.mean_durations_[order] / [8, 15, 25] - 1).max(),
        (model.score(held_out) - geometric.score(held_out)) / sum(map(len, held_out)),
    )


def figures():
    for case in ICA_CASES:
        accuracy, oracle, amari = np.array([ica_scores(seed, case) for seed in SEEDS]).T
        gap = (oracle - accuracy).max()
        yield Figure(
            f"I, {case}: mean accuracy (oracle)", f"{accuracy.mean():.3f} ({oracle.mean():.3f})"
        )
        yield Figure(f"I, {case}: worst shortfall", f"{gap:.4f}", "<= 0.01", gap <= 0.01)
        yield Figure(
            f"I, {case}: worst Amari error", f"{amari.max():.4f}", "<= 0.02", amari.max() <= 0.02
        )
    white = [independent(seed, "white") for seed in SEEDS]
    plain = [match(GaussianHMM(3, random_state=0).fit(each.runs), each)[0] for each in white]
    yield Figure("I, white: mean accuracy of the Gaussian HMM", f"{np.mean(plain):.3f}")

    gap, error, gain = np.array([segment_scores(seed) for seed in SEEDS]).T
    yield Figure("S: worst shortfall", f"{-gap.min():.4f}", "<= 0.01", gap.min() >= -0.01)
    yield Figure("S: worst mean-duration error", f"{error.max():.1%}", "<= 10%", error.max() <= 0.1)
    name = "S: least held-out gain over geometric durations, nats a frame"
    yield Figure(name, f"{gain.min():.4f}", "> 0", gain.min() > 0)
