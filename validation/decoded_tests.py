"""The group test through denoising and decoding: censoring, static connectivity, and power."""

from collections.abc import Iterator
from itertools import product

import pandas as pd

from testbed.scans import OVERLAPPING, SEPARATED, Group, drawn_tests, simulate_pool
from validation import Figure

STATES = {"well-separated": SEPARATED, "overlapping": OVERLAPPING}
SIZE = 40


def _censoring() -> Iterator[Figure]:
    for name, separation in STATES.items():
        # The pools are large, so that their own chance differences hardly reach the cohorts.
        pools = [
            simulate_pool(Group(0.08), Group(0.3), separation, 2000, seed) for seed in range(4)
        ]
        rate = pd.concat(drawn_tests(pool, SIZE, 250, 0) for pool in pools)["found"].mean()
        kept = (
            pd.concat(pool.table for pool in pools)
            .groupby("group")[["n_frames_kept", "n_frames"]]
            .sum()
        )
        shares = " against ".join(f"{x:.0%}" for x in 1 - kept["n_frames_kept"] / kept["n_frames"])
        label = f"family-wise error, {shares} censored, {name} states"
        yield Figure(label, f"{rate:.3f}", "0.03-0.07", 0.03 <= rate <= 0.07)


def _outcomes(patients: Group, separation: float) -> tuple[pd.Series, float]:
    pools = [simulate_pool(Group(), patients, separation, 200, seed, 10) for seed in range(8)]
    outcomes = pd.concat(drawn_tests(pool, SIZE, 25, 0) for pool in pools).mean()
    return outcomes, sum(pool.accuracy for pool in pools) / len(pools)


def _static() -> Iterator[Figure]:
    for (name, separation), coupling in product(({"no": 0.0} | STATES).items(), (0.7, 1.3)):
        found, dynamic = _outcomes(Group(coupling=coupling), separation)[0]
        value = f"{dynamic:.3f} (some effect found in {found:.3f})"
        label = f"called dynamic: only a static signal of SD {coupling} differs, {name} states"
        yield Figure(label, value, "at most 0.07", dynamic <= 0.07)


def _power() -> Iterator[Figure]:
    for name, separation in STATES.items():
        for ratio in (1.5, 2):
            (found, dynamic), accuracy = _outcomes(Group(dwell_ratio=ratio), separation)
            label = f"power: dwell time x {ratio}, {name} states ({accuracy:.0%} decoded right)"
            yield Figure(label, f"{found:.2f} (called dynamic in {dynamic:.2f})")


def figures() -> Iterator[Figure]:
    yield from _censoring()
    yield from _static()
    yield from _power()
