"""The tests of the states' own patterns, with states planted in real resting scans."""

from collections.abc import Iterator

import numpy as np

from hmmfmri import fit_states
from testbed import bold
from testbed.timing import decoded, patterns_of
from validation import Figure

PLANTINGS, COHORTS, GROUP = 10, 100, 30
NETWORKS = [f"network {region % 7}" for region in range(112)]
SHIFT = 0.5  # of a region's SD, in the first true state


def _cohort(generator, size: int) -> np.ndarray:
    """Controls, who have the even places, and then patients."""
    pairs = generator.permutation(size // 2)
    return np.r_[2 * pairs[:GROUP], 2 * pairs[GROUP : 2 * GROUP] + 1]


def figures() -> Iterator[Figure]:
    generator, patient = np.random.default_rng(0), np.arange(2 * GROUP) >= GROUP
    rejected, found = [], []
    for seed in range(PLANTINGS):
        rest = bold.rest().take(generator.permutation(len(bold.rest().runs)))
        scans = bold.planted(rest, ("weak", "networks", "variance")[seed % 3], seed)
        runs = list(scans.runs.values())
        model = fit_states(runs, scans.tr, bold.K_PLANTED)
        pool = decoded(model, runs)
        for draw in range(COHORTS):
            tests = patterns_of(pool.take(_cohort(generator, len(runs))), patient, NETWORKS, draw)
            rejected.append(tests["p_study"].min() <= 0.05)
        for run, path in zip(runs[1::2], scans.truth[1::2], strict=True):
            run[path == 0, 0] += SHIFT
        pool = decoded(model, runs)
        for draw in range(COHORTS // 10):
            tests = patterns_of(pool.take(_cohort(generator, len(runs))), patient, NETWORKS, draw)
            found.append(
                (tests.query("region == '1' and measure == 'activity'")["p_study"] <= 0.05).any()
            )
    rate, name = np.mean(rejected), "family-wise error: patients stay twice as long in one state"
    yield Figure(name, f"{rate:.3f}", "0.03-0.065", 0.03 <= rate <= 0.065)
    yield Figure(f"power: one region is {SHIFT} SD higher in one state", f"{np.mean(found):.2f}")
