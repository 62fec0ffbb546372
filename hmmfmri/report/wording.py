"""Numbers, metrics and contrasts in words."""

import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hmmfmri.analysis.character import ACTIVITY, AMPLITUDE, CONNECTIVITY
from hmmfmri.analysis.comparison.terms import Term
from hmmfmri.analysis.labels import NO_EVENT
from hmmfmri.results.folder import Results

METRIC_NAMES = {
    "occupancy": "Occupancy",
    "dwell_time": "Dwell time",
    "interval": "Interval",
    "visit_rate": "Visit rate",
    "transition": "Transition",
    "switch_rate": "Switch rate",
    "entropy": "Entropy",
    "condition_occupancy": "Occupancy in a condition",
    "synchrony": "Synchrony with the controls",
}
METRIC_UNITS = {
    "occupancy": "share",
    "dwell_time": "s",
    "interval": "s",
    "visit_rate": "1/min",
    "transition": "probability",
    "switch_rate": "1/min",
    "entropy": "nats",
    "condition_occupancy": "share",
    "synchrony": "r",
}
PATTERN_LABELS = {
    ACTIVITY: "Activity (z)",
    AMPLITUDE: "Amplitude (%)",
    CONNECTIVITY: "Connectivity (Δr)",
}


def in_shown_units(values: np.ndarray, kind: str) -> np.ndarray:
    """A pattern as `PATTERN_LABELS` has it."""
    return 100 * np.expm1(values) if kind == AMPLITUDE else values


def condition(session: str, task: str) -> str:
    """A session and a task in words; either may be empty."""
    return ", ".join([f"session {session}"] * bool(session) + [f"task {task}"] * bool(task))


def known(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def number(value: float | None, decimals: int | None = None) -> str:
    """A number with this many decimals, or else with three significant digits."""
    if value is None or not known(value):
        return "n/a"
    if decimals is None:
        decimals = max(0, 2 - math.floor(math.log10(abs(value) or 1)))
    return f"{round(value, decimals) + 0.0:.{decimals}f}"


def estimate(value: float, low: float, high: float) -> list[str]:
    """A value and its interval, all rounded to two significant digits of the interval's width."""
    width = abs(high - low)
    decimals = max(0, 1 - math.floor(math.log10(width))) if known(width) and width else None
    return [number(item, decimals) for item in (value, low, high)]


def p_value(value: float) -> str:
    """Three decimals, and four where they matter: near 0.05, and below 0.001."""
    if value < 0.00005:
        return f"{value:.0e}"
    return number(value, 4 if value < 0.001 or 0.049 < value < 0.051 else 3)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[Any]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    *first, last = [str(item) for item in items] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def state(value: float, names: Sequence[str] = ()) -> str:
    """`state 2`, with its name if it has one."""
    name = names[int(value) - 1] if names else ""
    return f"state {value:.0f}" + f" ({name})" * (name not in ("", f"State {value:.0f}"))


def during(label: str) -> str:
    return "between events" if label == NO_EVENT else f"during {label}"


def measured(row: Any, names: Sequence[str], short: bool = False) -> str:
    """What a row of tests measures: as in "the ... is higher", or `short` as a title."""
    when = f" {during(row.condition)}" if isinstance(row.condition, str) else ""
    metric = "occupancy" if when else METRIC_NAMES[row.metric].lower()
    names = () if short else names
    if known(row.to_state):
        goal = (
            "staying in"
            if row.state == row.to_state
            else f"going from {state(row.state, names)} to"
        )
        metric = f"{'' if short else 'probability of '}{goal} {state(row.to_state, names)}"
    elif known(row.state):
        metric += f" of {state(row.state, names)}{when}"
    return metric[0].upper() + metric[1:] if short else metric


def place(row: Any) -> str:
    """Where a row of pattern tests lies."""
    ends = (row.network, row.to_network) if row.level == "network" else (row.region, row.to_region)
    names = list(dict.fromkeys(end for end in ends if isinstance(end, str)))
    kind = "network" if row.level == "network" else "region"
    return f"{kind}{'s' * (len(names) > 1)} {listed(names)}"


class Contrast(NamedTuple):
    """A contrast for a table's cell, and as in "occupancy {change} is higher {clause}"."""

    label: str
    clause: str
    change: str = ""
    baseline: str = ""  # the session or task that a change starts from
    score: str = ""  # the last of its columns


def _term(term: Term, results: Results) -> Contrast:
    column, level, reference = term
    if term.is_omnibus:
        return Contrast(f"any difference by {column}", f"by {column}")
    if not level:
        return Contrast(column, f"for each unit more of {column}", score=column)
    kind = "" if column == results.settings.group_column else f"{column} "
    return Contrast(f"{kind}{level} vs {reference}", f"in {kind}{level} than in {kind}{reference}")


def describe_contrast(name: str, results: Results) -> Contrast:
    """Put one of the contrasts of tests.tsv into words."""
    terms = [Term(*term) for term in results.design.get("terms", {}).get(name, [[name]])]
    change = terms.pop(0) if terms[0].column == results.design.get("within") else None
    if change and not terms:
        return _term(change, results)._replace(baseline=change.reference)
    inner = _term(terms[0], results)
    if terms[1:]:
        other = _term(terms[1], results)
        inner = Contrast(
            f"{inner.label} by {other.label}",
            f"in the interaction of {inner.label} with {other.label}",
        )
    if not change:
        return inner
    label, span = (
        _term(change, results).label,
        f"from {change.column} {change.reference} to {change.level}",
    )
    return inner._replace(label=f"{label}: {inner.label}", change=span, baseline=change.reference)
