"""Kill the pipeline at random moments, repeat the command, and compare with an unbroken run."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hmmfmri.simulate.cohort import simulate_demo
from hmmfmri.simulate.design import ATLAS_FILE
from testbed.commands import GROUPS, QUICK, contents, hmmfmri, kill, start
from validation import Figure

N_KILLS = 20


def figures() -> Iterator[Figure]:
    generator = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "in"), Path(scratch, "out")
        simulate_demo(source, n_subjects=8)
        command = ["run", source, output, "--atlas", source / ATLAS_FILE, *QUICK, *GROUPS]
        for _ in range(2):  # the first time may compile
            shutil.rmtree(output, ignore_errors=True)
            started = time.monotonic()
            hmmfmri(*command)
            duration = time.monotonic() - started
        tables, names = contents(output), _results(output)

        kills = same = tidy = 0
        while kills < N_KILLS:
            shutil.rmtree(output)
            process = start(*command)
            try:
                process.wait(duration * (kills + generator.random()) / N_KILLS)
                duration *= 0.9  # it finished first, so that was no kill
            except subprocess.TimeoutExpired:
                kill(process)
                hmmfmri(*command)
                kills += 1
                same += contents(output) == tables
                tidy += _results(output) == names
    target = f"{N_KILLS} of {N_KILLS}"
    for name, count in (("the tables", same), ("no more and no fewer files than those", tidy)):
        label = f"kills that end with {name} of an unbroken run"
        yield Figure(label, f"{count} of {N_KILLS}", target, count == N_KILLS)


def _results(output: Path) -> set[str]:
    return {name for name in contents(output, "*") if not name.startswith("logs/")}
