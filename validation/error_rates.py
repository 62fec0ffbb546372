"""The family-wise error of the group tests, on the metrics of simulated six-state chains."""

from collections.abc import Iterator

from testbed.chains import HARD_DESIGNS, NULL_DESIGNS, family_wise_error
from validation import Figure


def figures() -> Iterator[Figure]:
    for seed, (name, scenario) in enumerate((NULL_DESIGNS | HARD_DESIGNS).items()):
        rate = family_wise_error(scenario, 1000, 6, seed)
        # Where the null is hard to calibrate, the test has only to err on the safe side.
        low, target = (0.03, "0.03-0.07") if name in NULL_DESIGNS else (0, "at most 0.07")
        yield Figure(f"family-wise error: {name}", f"{rate:.3f}", target, low <= rate <= 0.07)
