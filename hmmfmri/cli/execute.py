"""One command from start to end."""

import os
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from hmmfmri.cli import engine, terminal
from hmmfmri.cli.options import Request
from hmmfmri.config import Settings
from hmmfmri.jobs import locks
from hmmfmri.jobs.changes import find_changes
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.folder import check_demo_output, claim_output, is_writable
from hmmfmri.jobs.planning import plan_command
from hmmfmri.jobs.transaction import transaction
from hmmfmri.simulate.design import TRUTH_FILE
from hmmfmri.store.layout import Layout


def execute(request: Request) -> None:
    options = engine.options(request)
    is_look = engine.only_looks(request, options)
    with tempfile.TemporaryDirectory() as scratch:
        settings = request.settings
        if request.command == "demo":
            settings = _simulate(settings, Path(scratch) if request.dry_run or is_look else None)
        command = plan_command(settings)
        terminal.show_plan(command)
        if request.dry_run or is_look:
            _look(
                command,
                options if is_look else [*options, "--dry-run", "--quiet", "rules"],
                is_look,
            )
        else:
            _run(request, command, options)


def _simulate(settings: Settings, scratch: Path | None) -> Settings:
    """See that the demo's input exists: in OUTPUT, or for a mere look in `scratch`."""
    check_demo_output(settings)
    if (settings.input / TRUTH_FILE).exists():
        return settings

    from hmmfmri.simulate.cohort import simulate_demo

    if scratch:
        simulate_demo(scratch)
        atlas = (settings.atlas or "").replace(str(settings.input), str(scratch))
        return settings.model_copy(update={"input": scratch, "atlas": atlas})
    claim_output(settings.output)
    (lock,) = locks.acquire(settings.output, None, terminal.say)
    with lock:
        if not (settings.input / TRUTH_FILE).exists():  # unless the lock's last holder made it
            terminal.say(f"Simulating a cohort in {settings.input}")
            Layout(settings.output).demo_mark.touch()
            simulate_demo(settings.input)
    return settings


def _look(command: Command, options: list[str], shows_log: bool) -> None:
    """List the jobs, or whatever Snakemake was asked to show, and leave OUTPUT as it is."""
    changes = find_changes(command)
    if changes.notice:
        terminal.say(changes.notice)
    jobs, log = engine.look(replace(command, to_do=frozenset(changes.to_do)), options)
    if shows_log:
        terminal.write(log)
    if jobs.planned or not shows_log:
        terminal.show_jobs(jobs)


def _run(request: Request, command: Command, options: list[str]) -> None:
    output, changes = command.settings.output, find_changes(command)
    has_work = changes.to_do or changes.unwanted or request.snakemake_arguments
    if not has_work and not (changes.touched and is_writable(output)):
        terminal.show_outcome(command, worked=False)
        return
    with transaction(command, terminal.say, filter(None, [request.config_file])) as begun:
        log = output / "logs" / f"{time.strftime('%Y%m%d-%H%M%S')}_{os.getpid()}.log"
        with terminal.StageProgress() as progress:
            if begun.command.to_do or request.snakemake_arguments:
                engine.run(begun, options, log, progress.update)
        if not progress.started:
            log.unlink(missing_ok=True)
        terminal.show_outcome(command, progress.started)
