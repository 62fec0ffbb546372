"""Numbers, metrics and contrasts in words."""

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from hmmfmri.report.results import Results

METRIC_NAMES = {
    "occupancy": "Occupancy",
    "dwell_time": "Dwell time",
    "interval": "Interval",
    "visit_rate": "Visit rate",
    "transition": "Transition",
    "switch_rate": "Switch rate",
    "entropy": "Entropy",
}
METRIC_UNITS = {
    "occupancy": "share",
    "dwell_time": "s",
    "interval": "s",
    "visit_rate": "1/min",
    "transition": "probability",
    "switch_rate": "1/min",
    "entropy": "nats",
}
_CHANGE = re.compile(r"(session|task)\[([^]]+)\]-\1\[([^]]+)\](?::(.*))?", re.DOTALL)


def known(value: Any) -> bool:
    return value is not None and math.isfinite(value)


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
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Iterable[Any]) -> str:
    """`a`, `a and b`, `a, b and c`."""
    *first, last = [str(item) for item in items] or [""]
    return f"{', '.join(first)} and {last}" if first else last


class Contrast(NamedTuple):
    """A contrast for a table's cell, and as in "occupancy {change} is higher {clause}"."""

    label: str
    clause: str
    change: str = ""
    baseline: str = ""  # the session or task that a change starts from


def describe_contrast(name: str, results: Results) -> Contrast:
    """Put one of the contrasts of tests.tsv into words."""
    column, control = results.settings.group_column, results.design["control"]
    for group in results.design["groups"]:
        if name == f"{column}[{group}]-{column}[{control}]":
            return Contrast(f"{group} vs {control}", f"in {group} than in {control}")
    if match := _CHANGE.fullmatch(name):
        kind, after, before, between = match.groups()
        label = f"{kind} {after} vs {before}"
        if not between:
            return Contrast(label, f"in {kind} {after} than in {kind} {before}", baseline=before)
        inner = describe_contrast(between, results)
        change = f"from {kind} {before} to {after}"
        return Contrast(f"{label}: {inner.label}", inner.clause, change, before)
    return Contrast(name, f"for each unit more of {name}")
