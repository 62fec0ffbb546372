"""Error rates, intervals and power of the group tests, on simulated six-state chains."""

from collections.abc import Iterator

import numpy as np

from testbed.chains import EFFECTS, HARD_DESIGNS, NULL_DESIGNS, coverage, rates, short_scans_error
from validation import Figure

COHORTS = 1000


def figures() -> Iterator[Figure]:
    for seed, (name, scenario) in enumerate((NULL_DESIGNS | HARD_DESIGNS).items()):
        error, covered = rates(scenario, COHORTS, 6, seed)
        # Where the null is hard to calibrate, the test has only to err on the safe side.
        low, high = (0.03, 0.97) if name in NULL_DESIGNS else (0, 1)
        met = low <= error <= 0.065 and 0.93 <= covered <= high
        target = f"{low}-0.065; 0.93-{high}"
        yield Figure(f"error; coverage: {name}", f"{error:.3f}; {covered:.3f}", target, met)
    for name in list(NULL_DESIGNS)[:2]:
        covered = coverage(NULL_DESIGNS[name], COHORTS, 6, 0)
        met = 0.93 <= covered <= 0.97
        yield Figure(f"coverage of a large effect: {name}", f"{covered:.3f}", "0.93-0.97", met)
    whole, matched = short_scans_error(COHORTS, np.random.default_rng(0))
    name = "error: 15 scans of 50 frames against 85 of 200"
    yield Figure(name, f"{matched:.3f} (on whole scans, {whole:.3f})", "<= 0.065", matched <= 0.065)
    for name, (scenario, contrast) in EFFECTS.items():
        yield Figure(f"power: {name}", f"{rates(scenario, COHORTS // 5, 6, 0, contrast)[0]:.2f}")
