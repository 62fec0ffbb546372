"""Running the pipeline as users do, in a process of its own."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.optimize import linear_sum_assignment

HMMFMRI = [sys.executable, "-m", "hmmfmri"]
TABLES = ["--timeseries", "sub-{subject}/series.tsv", "--tr", "2"]
QUICK = ["--model", "gaussian", "--states", "2", "--restarts", "1", "--draws", "99"]
GROUPS = ["--group-column", "group", "--control", "control"]


def hmmfmri(*arguments, code=0, **options) -> str:
    """Run the command, check its exit code, and return all that it printed."""
    result = subprocess.run(
        [*HMMFMRI, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        **options,
    )
    assert result.returncode == code, result.stdout
    assert "Traceback" not in result.stdout, result.stdout
    return result.stdout


def planned_rules(*arguments) -> set[str]:
    """The rules that a dry run lists."""
    listed = re.findall(r"jobs? \((.*)\)", hmmfmri(*arguments, "--dry-run"))
    return {rule for rules in listed for rule in rules.split(", ")}


def start(*arguments) -> subprocess.Popen:
    return subprocess.Popen(
        [*HMMFMRI, *map(str, arguments)], stdout=subprocess.DEVNULL, start_new_session=True
    )


def kill(process: subprocess.Popen) -> None:
    """End a started command with all its jobs at once, as a scheduler or a power cut does."""
    with suppress(ProcessLookupError, psutil.NoSuchProcess):
        os.killpg(process.pid, signal.SIGSTOP)
        for child in psutil.Process(process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
    process.kill()
    process.wait()


def write_tables(folder: Path, n_subjects: int = 8, n_frames: int = 120) -> Path:
    """A cohort of region tables that switch between two states, in two groups."""
    generator = np.random.default_rng(0)
    subjects = [f"sub-{number + 1:02d}" for number in range(n_subjects)]
    for subject in subjects:
        states = np.cumsum(generator.random(n_frames) < 0.15) % 2
        series = np.outer(states, [2, 2, -2, -2, 1, -1]) + generator.normal(size=(n_frames, 6))
        (folder / subject).mkdir(parents=True)
        header = "\t".join("ABCDEF")
        np.savetxt(
            folder / subject / "series.tsv", series, "%.5f", "\t", header=header, comments=""
        )
    table = {
        "participant_id": subjects,
        "group": np.resize(["control", "patient"], n_subjects),
        "age": generator.integers(20, 60, n_subjects),
    }
    pd.DataFrame(table).to_csv(folder / "participants.tsv", sep="\t", index=False)
    return folder


def contents(folder: Path, pattern: str = "*.tsv") -> dict[str, bytes]:
    """The matching files by relative path, without the demo's input or hidden folders."""
    return {
        str(name): (folder / name).read_bytes()
        for name in (path.relative_to(folder) for path in folder.rglob(pattern))
        if not name.parts[0].startswith((".", "sourcedata")) and (folder / name).is_file()
    }


def footprint(folder: Path) -> dict[Path, int]:
    """Everything under a folder, hidden or not, with the time of its last change of any kind."""
    return {path: path.lstat().st_ctime_ns for path in (folder, *folder.rglob("*"))}


def demo_recovery(output: Path, fit: str) -> tuple[float, pd.Series]:
    """The share of kept frames in their true state, and the planted difference's test."""
    truth = json.loads((output / "sourcedata/truth.json").read_bytes())
    counts = np.zeros((len(truth["states"]),) * 2)
    for subject, path in truth["paths"].items():
        (file,) = (output / subject / "func").glob(f"*_{fit}_states.tsv")
        kept = pd.read_csv(file, sep="\t").assign(true=path).query("censored == 0")
        np.add.at(counts, (kept["true"], kept["state"] - 1), 1)
    true, found = linear_sum_assignment(counts, maximize=True)
    planted = truth["planted"]
    state = found[truth["states"].index(planted["state"])] + 1
    tests = pd.read_csv(output / "group" / fit / "tests.tsv", sep="\t")
    test = tests[(tests["metric"] == planted["metric"]) & (tests["state"] == state)].squeeze()
    return counts[true, found].sum() / counts.sum(), test
