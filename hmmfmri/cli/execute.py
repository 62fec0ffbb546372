"""One command from start to end."""

import os
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from hmmfmri.cli import engine, terminal
from hmmfmri.cli.options import Request
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.jobs import locks
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.folder import check_output, claim_output
from hmmfmri.jobs.ledger import Ledger
from hmmfmri.jobs.outputs import PRIVATE
from hmmfmri.jobs.start import begin, plan_command, plan_folder
from hmmfmri.simulate.design import TRUTH_FILE


def execute(request: Request) -> None:
    options = engine.options(request)
    if request.command == "demo":
        _simulate(request.settings)
    command = plan_command(request.settings)
    terminal.show_plan(command)
    if request.dry_run:
        _rehearse(command, options)
    else:
        _run(command, options)


def _simulate(settings: Settings) -> None:
    check_output(settings)
    if settings.input.exists() and not (settings.output / PRIVATE / "demo").exists():
        raise InputError(f"{settings.input} exists and is not the demo's. Choose another OUTPUT.")
    claim_output(settings.output)
    if (settings.input / TRUTH_FILE).exists():
        return
    (lock,) = locks.acquire(settings.output, None, terminal.show_waiting)
    with lock:
        if not (settings.input / TRUTH_FILE).exists():  # unless the lock's last holder made it
            from hmmfmri.simulate.cohort import simulate_demo

            terminal.say(f"Simulating a cohort in {settings.input}")
            (settings.output / PRIVATE / "demo").touch()
            simulate_demo(settings.input)


def _rehearse(command: Command, options: list[str]) -> None:
    """List the jobs, and leave OUTPUT as it is."""
    output = command.settings.output
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        command.write(scratch)
        if incomplete := Ledger(output).incomplete(command.declared()):
            options = [*options, "--forcerun", *incomplete]
        workdir = output if (output / PRIVATE).exists() else scratch
        terminal.show_jobs(engine.rehearse(scratch, workdir, options))


def _run(command: Command, options: list[str]) -> None:
    settings = command.settings
    command, held = begin(command, terminal.show_waiting)
    with ExitStack() as stack:
        for lock in held:
            stack.enter_context(lock)
        folder = plan_folder(settings)
        log = settings.output / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}_{os.getpid()}.log"
        with terminal.StageProgress() as progress:
            engine.run(folder, settings.output, options, log, held, progress.update)
        shutil.rmtree(folder)
        if not progress.started:
            log.unlink()
        terminal.show_outcome(command, progress.started)
