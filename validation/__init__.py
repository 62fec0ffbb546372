"""Checks too slow for CI. Each module's `figures()` yields what it measured."""

from typing import NamedTuple


class Figure(NamedTuple):
    """A measured value beside its target. `met` is None for a figure that has no target."""

    name: str
    value: str
    target: str = ""
    met: bool | None = None
