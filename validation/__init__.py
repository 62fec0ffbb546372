"""Checks too slow for CI. Each module's `figures()` yields what it measured."""

import pkgutil
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

_VERDICTS = {True: "met", False: "MISSED", None: ""}


class Figure(NamedTuple):
    """A measured value beside its target. `met` is None for a figure that has no target."""

    name: str
    value: str
    target: str = ""
    met: bool | None = None


def print_figures(package: ModuleType, names: list[str]) -> int:
    """Run the package's modules, or those named, as tables. Returns 1 if a target is missed."""
    modules = [module.name for module in pkgutil.iter_modules(package.__path__)]
    missed = False
    for name in names or [module for module in modules if not module.startswith("_")]:
        print(f"\n## {name}\n\n| figure | measured | target | |\n|---|---|---|---|", flush=True)
        for figure in import_module(f"{package.__name__}.{name}").figures():
            met = None if figure.met is None else bool(figure.met)
            print(f"| {' | '.join(figure[:3])} | {_VERDICTS[met]} |", flush=True)
            missed |= met is False
    return int(missed)
