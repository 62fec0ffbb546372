"""What a model's checks add up to, and what to do next."""

from collections.abc import Iterable, Mapping
from typing import Any

from hmmfmri.analysis.diagnostics.checks import Check

DISTINCT = "distinct states"
PATTERNS = "repeatable patterns that smooth activity would also give"
NOT_REPEATABLE = "not repeatable"
_OF_SIZE = {
    *("convergence", "seed_agreement", "split_half_agreement"),
    *("empty_states", "frames_per_parameter", "stasis"),
}


def verdict(checks: Iterable[Check]) -> tuple[str, str]:
    """One of the three verdicts, and the advice that goes with it."""
    passed = {check.name: check.passed for check in checks}
    if "accuracy" in passed:
        if passed["accuracy"]:
            return DISTINCT, "The labels can be told apart in runs that the model has not seen."
        return NOT_REPEATABLE, "Do not interpret the decoding; check the events and --label-delay."
    if not (passed.get("seed_agreement") and passed.get("split_half_agreement")):
        return NOT_REPEATABLE, (
            "Another sample or seed would give other states. Try fewer states or more data, and "
            "interpret only states whose own agreement is high."
        )
    if passed.get("surrogates"):
        return DISTINCT, (
            "They repeat in another half of the data, and data without states would not give them. "
            "Go on to interpret them, minding any warning."
        )
    return PATTERNS, (
        "Report them as recurring patterns of activity, not as states that the brain switches "
        "between, and read a group effect as one of timing only if it is called dynamic."
    )


def has_too_many_states(diagnostics: Mapping[str, Any]) -> bool:
    """Whether a fit's diagnostics warn of a fault that its number of states could cause."""
    return any(c["passed"] is False and c["name"] in _OF_SIZE for c in diagnostics["checks"])
