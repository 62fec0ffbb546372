"""Every step on small and large cohorts of region tables, on two cores."""

from collections import Counter
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks._timing import cores, isolated, seconds
from testbed.cohorts import write_networks
from testbed.commands import GROUPS, hmmfmri
from testbed.driver import step_seconds
from validation import Figure

SIZES = ((20, 100), (20, 400), (2000, 100), (2000, 400))


def measure(folder, size):
    options = [*write_networks(folder / "in", *size), *GROUPS, "--cores", "2"]
    found = Counter()
    steps = isolated(step_seconds, "run", folder / "in", folder / "steps", *options, threads=2)
    for name, time in steps.items():
        found[name if name.startswith("fit") else name.split()[0]] += time
    options += ["--model", "gaussian"]
    command = partial(hmmfmri, "run", folder / "in", folder / "command", *options)
    with cores(2):
        found["`hmmfmri run --model gaussian`"] = seconds(command, 1)
        found["the same with nothing to do"] = seconds(command, 1)
        found["then adding `--predict`"] = seconds(partial(command, "--predict"), 1)
    return found


def figures():
    columns = []
    for size in SIZES:
        with TemporaryDirectory() as scratch:
            columns.append(measure(Path(scratch), size))
    yield Figure("subjects x regions", " / ".join(f"{size[0]} x {size[1]}" for size in SIZES))
    for step in columns[0]:
        yield Figure(step, " / ".join(f"{column[step]:.1f}" for column in columns) + " s")
    yield Figure("`hmmfmri --help`", f"{seconds(lambda: hmmfmri('--help')):.2f} s")
