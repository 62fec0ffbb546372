"""What happens before the first job: planning, checking, locking and tidying."""

import shutil
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from hmmfmri.config import Settings, validate
from hmmfmri.jobs import locks, outputs
from hmmfmri.jobs.batches import batch_runs, remember
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.folder import check_output, claim_output
from hmmfmri.jobs.ledger import Ledger
from hmmfmri.jobs.stamps import digest, group_stamps

PLAN_KEY = "plan_folder"  # in Snakemake's config, when the command line has done the planning
_held_until_exit: list[IO[str]] = []


def plan_command(settings: Settings) -> Command:
    """Scan the input, and raise every `InputError` that can be known by now. Writes nothing."""
    from hmmfmri.inputs.scan import plan

    check_output(settings)
    manifest = plan(settings)
    command = Command(settings, manifest, batches=batch_runs(settings, manifest))
    if settings.level == "participant":
        return command

    from hmmfmri.analysis.prediction.folds import N_FOLDS
    from hmmfmri.steps.compare import check_design
    from hmmfmri.steps.fit import fits

    check_design(settings, manifest)
    return replace(
        command,
        fits=fits(settings, manifest),
        n_folds=N_FOLDS if settings.predict else 0,
        stamps=group_stamps(settings, manifest),
    )


def plan_folder(settings: Settings) -> Path:
    """Commands with the same settings share a folder, but also their locks, so they take turns."""
    return settings.output / outputs.PRIVATE / "commands" / digest(settings.model_dump())


def begin(command: Command, on_wait: Callable[[], None]) -> tuple[Command, list[IO[str]]]:
    """Take the locks, and leave the plan where jobs find it. Returns that plan and the locks."""
    settings = command.settings
    claim_output(settings.output)
    subjects = command.subjects if settings.level == "participant" else None
    held = locks.acquire(settings.output, subjects, on_wait)
    # The command that held the locks may have cleaned some of these runs meanwhile.
    command = replace(command, batches=batch_runs(settings, command.manifest))
    remember(settings.output, command.batches)
    # Snakemake misses only declared outputs, so a job that lost another loses that one too.
    ledger = Ledger(settings.output)
    ledger.date_memory()
    for output in ledger.incomplete(command.declared()):
        (settings.output / output).unlink()
    shutil.rmtree(plan_folder(settings), ignore_errors=True)
    command.write(plan_folder(settings))
    return command, held


def open_workflow(config: dict[str, Any], is_main_process: bool) -> tuple[Command, Path]:
    """The Snakefile's plan and its folder. Under plain Snakemake, this is where it is made."""
    if PLAN_KEY in config:
        folder = Path(config[PLAN_KEY])
        return Command.read(folder), folder
    settings = validate(config)
    if is_main_process:
        _, held = begin(plan_command(settings), lambda: print("Waiting for another command."))
        _held_until_exit.extend(held)
    return Command.read(plan_folder(settings)), plan_folder(settings)
