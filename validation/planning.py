"""How the time of a dry run grows with the number of runs."""

import re
import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

from testbed.commands import GROUPS, TABLES, hmmfmri, write_tables
from validation import Figure


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _tables(folder: Path, n_runs: int) -> list:
    return [write_tables(folder, n_runs, n_frames=40), *TABLES]


def _images(folder: Path, n_runs: int) -> list:
    """Many names for one simulated run: planning opens no image."""
    from hmmfmri.simulate.cohort import simulate_demo
    from hmmfmri.simulate.design import ATLAS_FILE

    simulate_demo(folder / "one", n_subjects=1)
    files = list((folder / "one/sub-01/func").iterdir())
    source = write_tables(folder / "many", n_runs, n_frames=1)
    for subject in source.glob("sub-*"):
        (subject / "func").mkdir()
        for file in files:
            (subject / "func" / file.name.replace("sub-01", subject.name)).symlink_to(file)
    return [source, "--atlas", folder / "one" / ATLAS_FILE]


def figures() -> Iterator[Figure]:
    for kind, write in (("tables", _tables), ("images", _images)):
        seconds = []
        for n_runs in (1_000, 10_000):
            with tempfile.TemporaryDirectory() as scratch:
                source, *options = write(Path(scratch, "in"), n_runs)
                before = _cpu_seconds()
                printed = hmmfmri("run", source, f"{scratch}/out", *options, *GROUPS, "--dry-run")
                seconds.append(_cpu_seconds() - before)
            jobs = re.findall(r"Dry run: (\S+) jobs", printed)[0]
            yield Figure(f"planning {n_runs:,} {kind}", f"{seconds[-1]:.1f} CPU s, {jobs} jobs")
        ratio = seconds[1] / seconds[0]
        yield Figure(f"ten times the {kind}", f"{ratio:.1f} times the time", "<= 11", ratio <= 11)
