"""Starting Snakemake, and following its log."""

import io
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from shutil import which
from typing import IO

import hmmfmri
from hmmfmri.cli.options import Request
from hmmfmri.errors import InputError
from hmmfmri.files import write_text
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.planning import PLAN_KEY, ROOT_KEY
from hmmfmri.jobs.transaction import Begun, plan_folder, refusals
from hmmfmri.store.layout import Layout

_PACKAGE = Path(hmmfmri.__file__).parent
# A wheel carries the workflow inside the package; in a clone it lies beside it.
HOME = _PACKAGE if (_PACKAGE / "Snakefile").exists() else _PACKAGE.parent
_PROFILES = HOME / "workflow" / "profiles"
# Needed whatever the profile; the default profile says why.
_ALWAYS = ["--rerun-triggers", "mtime", "--drop-metadata", "--nolock", "--rerun-incomplete"]
# Snakemake's options that show something and run nothing.
_LOOKS = (
    *("dryrun", "lint", "print_compilation", "summary", "detailed_summary"),
    *("dag", "rulegraph", "filegraph", "d3dag", "list_rules", "list_target_rules"),
    *("list_changes", "list_input_changes", "list_params_changes", "list_untracked"),
    "list_conda_envs",
)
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
                self.planned[row[1]] += int(row[2])
        elif done := re.match(r"Finished jobid: \d+ \(Rule: (\w+)\)", line):
            self.finished[done[1]] += 1


def _profile_names() -> list[str]:
    return sorted(path.name for path in _PROFILES.iterdir())


def options(request: Request) -> list[str]:
    """Snakemake's options for a request, after checking that its profile can work."""
    names = _profile_names()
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
    # A flag stands last, so that a target after `--` is not taken for an option's value.
    return ["--profile", str(profile.absolute()), *cores, *_ALWAYS, *request.snakemake_arguments]


def only_looks(request: Request, options: list[str]) -> bool:
    """Whether Snakemake would run nothing, however the user's own options spell that."""
    if not request.snakemake_arguments and request.profile in _profile_names():
        return False

    from snakemake.cli import parse_args

    with redirect_stderr(io.StringIO()) as printed:
        try:
            asked = parse_args(options)[1]
        except SystemExit as stop:
            if stop.code:
                raise _failure(_USAGE_ERROR, printed.getvalue(), Path(), "") from None
            raise  # it has shown its help or its version
    return asked.executor == "dryrun" or any(getattr(asked, name) for name in _LOOKS)


def _arguments(folder: Path, workdir: Path, root: str, options: list[str]) -> list[str]:
    write_text(folder / "config.json", json.dumps({PLAN_KEY: str(folder), ROOT_KEY: root}))
    return [
        *(sys.executable, "-P", "-m", "snakemake", "--configfile", str(folder / "config.json")),
        *("--snakefile", str(HOME / "Snakefile"), "--directory", str(workdir), *options),
    ]


def _environment(workdir: Path) -> dict[str, str]:
    """Snakemake needs a cache that it can write to, and compute nodes may have no such home."""
    return os.environ | {"XDG_CACHE_HOME": str(Layout(workdir).private / "cache")}


def look(command: Command, options: list[str]) -> tuple[Jobs, str]:
    """Run Snakemake outside OUTPUT, where even a look leaves files. Gives the jobs and its log."""
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        command.write(scratch)
        (scratch / "OUTPUT").symlink_to(command.settings.output)
        result = subprocess.run(
            _arguments(scratch, scratch, "OUTPUT", options),
            env=_environment(scratch),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
    if result.returncode:
        raise _failure(result.returncode, result.stdout, scratch, "")
    jobs = Jobs()
    for line in result.stdout.splitlines():
        jobs.read(line)
    return jobs, result.stdout


def run(begun: Begun, options: list[str], log: Path, on_progress: Callable[[Jobs], None]) -> None:
    """Run the workflow to its end.

    Snakemake shares the locks and writes to a file rather than a pipe, so that it stays safe if
    only this process is killed.
    """
    settings = begun.command.settings
    folder, workdir = plan_folder(settings), settings.output
    log.parent.mkdir(exist_ok=True)
    with log.open("w") as sink, log.open(encoding="utf-8", errors="replace") as source:
        process = subprocess.Popen(
            _arguments(folder, workdir, ".", options),
            env=_environment(workdir),
            stdin=subprocess.DEVNULL,
            stderr=sink,
            pass_fds=[lock.fileno() for lock in begun.locks],
        )
        is_main = threading.current_thread() is threading.main_thread()  # no other gets signals
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler) if is_main else None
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
            if is_main:
                signal.signal(signal.SIGTERM, previous)
    if process.returncode:
        if messages := refusals(settings):
            raise InputError("\n".join(messages))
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
