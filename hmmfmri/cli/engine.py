"""Starting Snakemake, and following its log."""

import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from typing import IO

import hmmfmri
from hmmfmri.cli.options import Request
from hmmfmri.errors import InputError
from hmmfmri.files import write_text
from hmmfmri.jobs.outputs import PRIVATE
from hmmfmri.jobs.start import PLAN_KEY

_PACKAGE = Path(hmmfmri.__file__).parent
# A wheel carries the workflow inside the package; in a clone it lies beside it.
HOME = _PACKAGE if (_PACKAGE / "Snakefile").exists() else _PACKAGE.parent
_PROFILES = HOME / "workflow" / "profiles"
# Needed whatever the profile; the default profile says why.
_ALWAYS = ["--nolock", "--rerun-incomplete", "--max-checksum-file-size", "0"]
_USAGE_ERROR = 2
_LINES_SHOWN = 12


@dataclass
class Jobs:
    """The jobs of each rule, counted from Snakemake's log line by line."""

    planned: Counter[str] = field(default_factory=Counter)
    finished: Counter[str] = field(default_factory=Counter)
    _table: str = "ahead"  # the first table of job counts: ahead, open or read

    def read(self, line: str) -> None:
        if self._table == "ahead" and line.startswith("Job stats:"):
            self._table = "open"
        elif self._table == "open" and (row := re.fullmatch(r"(\w+) +(\d+)\s*", line)):
            if row[1] == "total":
                self._table = "read"
            elif row[1] != "all":
                self.planned[self._rule(row[1])] += int(row[2])
        elif done := re.match(r"Finished jobid: \d+ \(Rule: (\w+)\)", line):
            self.finished[self._rule(done[1])] += 1

    @staticmethod
    def _rule(name: str) -> str:
        return re.sub(r"^(clean|subject_pages)_.*", r"\1", name)  # batches have a rule each


def options(request: Request) -> list[str]:
    """Snakemake's options for a request, after checking that its profile can work."""
    names = sorted(path.name for path in _PROFILES.iterdir())
    profile = _PROFILES / request.profile if request.profile in names else Path(request.profile)
    if not any(profile.glob("*.yaml")):
        raise InputError(
            f"--profile {request.profile} is neither {' nor '.join(names)} nor a folder with a"
            " config.yaml. Give one of those."
        )
    if request.profile == "slurm":
        if find_spec("snakemake_executor_plugin_slurm") is None:
            raise InputError("--profile slurm needs an extra: `pip install '.[slurm]'` in a clone.")
        if which("sbatch") is None:
            raise InputError("--profile slurm needs sbatch. Run it on a cluster's login node.")
    cores = ["--cores", str(request.cores)] if request.cores else []
    return ["--profile", str(profile.absolute()), *_ALWAYS, *cores, *request.snakemake_arguments]


def _arguments(folder: Path, workdir: Path, options: list[str]) -> list[str]:
    write_text(folder / "config.json", json.dumps({PLAN_KEY: str(folder)}))
    return [
        *(sys.executable, "-P", "-m", "snakemake", "--configfile", str(folder / "config.json")),
        *("--snakefile", str(HOME / "Snakefile"), "--directory", str(workdir), *options),
    ]


def _environment(workdir: Path) -> dict[str, str]:
    """Snakemake needs a cache that it can write to, and compute nodes may have no such home."""
    return os.environ | {"XDG_CACHE_HOME": str(workdir / PRIVATE / "cache")}


def rehearse(folder: Path, workdir: Path, options: list[str]) -> Jobs:
    """The jobs that a run would start."""
    result = subprocess.run(
        [*_arguments(folder, workdir, options), "--dry-run", "--quiet", "rules"],
        env=_environment(folder),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    if result.returncode:
        raise _failure(result.returncode, result.stdout, workdir, "")
    jobs = Jobs()
    for line in result.stdout.splitlines():
        jobs.read(line)
    return jobs


def run(
    folder: Path,
    workdir: Path,
    options: list[str],
    log: Path,
    locks: list[IO[str]],
    on_progress: Callable[[Jobs], None],
) -> None:
    """Run the workflow to its end.

    Snakemake shares the locks and writes to a file rather than a pipe, so that it stays safe if
    only this process is killed.
    """
    log.parent.mkdir(exist_ok=True)
    with log.open("w") as sink, log.open(encoding="utf-8", errors="replace") as source:
        process = subprocess.Popen(
            _arguments(folder, workdir, options),
            env=_environment(workdir),
            stdin=subprocess.DEVNULL,
            stderr=sink,
            pass_fds=[lock.fileno() for lock in locks],
        )
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            _follow(process, source, on_progress)
        except KeyboardInterrupt:
            # Ctrl-C has reached it already, and a second one would cut its tidying short.
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)
            process.send_signal(signal.SIGINT)
            process.wait()
            raise
        finally:
            signal.signal(signal.SIGTERM, previous)
    if process.returncode:
        if refusals := sorted(folder.glob("refusal-*.txt")):
            raise InputError("\n".join(path.read_text(encoding="utf-8") for path in refusals))
        text = log.read_text(encoding="utf-8", errors="replace")
        raise _failure(process.returncode, text, workdir, f"\nSnakemake's log is {log}")


def _follow(
    process: subprocess.Popen[bytes], log: IO[str], on_progress: Callable[[Jobs], None]
) -> None:
    jobs, unfinished = Jobs(), ""
    while process.returncode is None:
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
        *lines, unfinished = (unfinished + log.read()).split("\n")
        for line in lines:
            jobs.read(line)
        on_progress(jobs)


def _failure(code: int, text: str, workdir: Path, pointer: str) -> Exception:
    """The error to raise for Snakemake's exit code and log."""
    lines = text.strip().splitlines() or [f"It ended with code {code}."]
    if code == _USAGE_ERROR:
        return InputError(f"Snakemake refused the profile or the arguments after --. {lines[-1]}")
    failed = re.findall(r"Error in rule .*?log: (logs/[^\n]+?\.log)", text, re.DOTALL)
    if failed and (job_log := workdir / failed[-1]).exists():
        lines = job_log.read_text(encoding="utf-8", errors="replace").splitlines()
        cause = lines[-1] if lines else "it was killed, perhaps for lack of memory or time."
        return ChildProcessError(f"a job stopped: {cause}\nIts log is {job_log}{pointer}")
    return ChildProcessError("Snakemake stopped.\n" + "\n".join(lines[-_LINES_SHOWN:]) + pointer)
