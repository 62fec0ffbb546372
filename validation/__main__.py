"""Run every validation module, or those named, and print each figure beside its target."""

import pkgutil
import sys
from importlib import import_module

import validation

VERDICTS = {True: "met", False: "MISSED", None: ""}


def main(names: list[str]) -> int:
    modules = [module.name for module in pkgutil.iter_modules(validation.__path__)]
    missed = 0
    for name in names or [module for module in modules if not module.startswith("_")]:
        print(f"\n## {name}\n\n| figure | measured | target | |\n|---|---|---|---|", flush=True)
        for figure in import_module(f"validation.{name}").figures():
            met = None if figure.met is None else bool(figure.met)
            print(f"| {' | '.join(figure[:3])} | {VERDICTS[met]} |", flush=True)
            missed += met is False
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
