"""The only code that takes results away: before a command's first job, and to undo a command."""

import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.jobs import locks, shelving
from hmmfmri.jobs.changes import Changes, find_changes
from hmmfmri.jobs.command import Command
from hmmfmri.jobs.content import digest
from hmmfmri.jobs.folder import ABOUT_THE_FOLDER, claim_output, describe_output
from hmmfmri.jobs.receipts import Receipts
from hmmfmri.rules import PARCELLATE
from hmmfmri.store.layout import Layout

_HERE = Layout(Path())


class Begun(NamedTuple):
    """A command whose jobs may start."""

    command: Command  # with what is left to do, now that it has the locks
    locks: list[IO[str]]


def plan_folder(settings: Settings) -> Path:
    """Commands with the same settings share a folder, but also their locks, so they take turns."""
    return Layout(settings.output).private / "commands" / digest(settings.model_dump())


def refusals(settings: Settings) -> list[str]:
    """What jobs found wrong with the input. They leave files, as Snakemake hides exit codes."""
    paths = sorted(plan_folder(settings).glob("refusal-*.txt"))
    return [path.read_text(encoding="utf-8") for path in paths]


@contextmanager
def transaction(
    command: Command, say: Callable[[str], None], config_files: Iterable[Path] = ()
) -> Iterator[Begun]:
    """Lock OUTPUT, and clear it of all that the command outdates, so that it never holds a mix.

    The earlier results come back if the command is refused, or ends before a job has finished.
    `config_files` are never taken away.
    """
    claim_output(command.settings.output)
    with ExitStack() as stack:
        changes, held, is_alone = _lock(command, say, stack)
        command = replace(command, to_do=frozenset(changes.to_do))
        folder = plan_folder(command.settings)
        # With no other command at work, all other plans are those of killed ones.
        shutil.rmtree(folder.parent if is_alone else folder, ignore_errors=True)
        command.write(folder)
        shelf = _Shelf(command, changes, is_alone)
        is_refused = False
        try:
            shelf.clear({path.resolve() for path in config_files})
            if shelf.superseded:
                say(f"{changes.cause}, so the earlier results move to {shelf.superseded}")
            yield Begun(command, held)
        except InputError:
            is_refused = True
            raise
        finally:
            if shelf.is_in_use and (is_refused or refusals(command.settings) or shelf.is_idle()):
                shelf.restore()
                say("The earlier results are back, as they were.")
            shutil.rmtree(folder)


def _lock(
    command: Command, say: Callable[[str], None], stack: ExitStack
) -> tuple[Changes, list[IO[str]], bool]:
    """Lock the selected subjects, or the whole folder if the changes go beyond them."""
    is_group = is_alone = command.settings.level == "group"

    while True:
        held = locks.acquire(command.settings.output, None if is_alone else command.subjects, say)
        for lock in held:
            stack.enter_context(lock)
        changes = find_changes(command)  # the locks' last holder may have done some of the work
        if is_alone == (is_group or changes.reach_others):
            return changes, held, is_alone
        stack.close()
        is_alone = not is_alone


class _Shelf:
    """Where the outdated results wait until the command has ended."""

    def __init__(self, command: Command, changes: Changes, is_alone: bool) -> None:
        self.command, self.changes, self.is_alone = command, changes, is_alone
        self.root, self.receipts = command.settings.output, Receipts(command.settings.output)
        self.folder = plan_folder(command.settings) / "earlier"
        self.superseded: Path | None = None
        self.is_in_use = False

    def _receipt(self, job: str) -> str:
        return str((self.receipts.folder / job).relative_to(self.root))

    def clear(self, spared: set[Path]) -> None:
        root, changes, read = self.root, self.changes, self.receipts.read
        config = str(_HERE.config)
        for name, receipt in changes.touched.items():
            self.receipts.write(name, receipt.written, receipt.basis)
        going = sorted(changes.to_do | changes.unwanted)
        self.is_in_use = any(read(job).written for job in going)
        if self.is_in_use and self.is_alone:
            shelving.duplicate(root, [*ABOUT_THE_FOLDER, config, str(_HERE.demo_mark)], self.folder)
        if changes.cause:
            written = [file for job in self.receipts.names() for file in read(job).written]
            shown = [file for file in written if _HERE.is_for_users(file)]
            scratch = self.folder.with_name("superseded")
            self.superseded = shelving.supersede(root, [*shown, *ABOUT_THE_FOLDER, config], scratch)
        # Receipts go last, so that a kill leaves no file that none of them lists.
        files = [file for job in going for file in read(job).written if file != config]
        if changes.cause and (root / config).resolve() not in spared:
            files.append(config)
        shelving.move(root, [*files, *map(self._receipt, going)], self.folder)
        if self.is_alone:
            shelving.prune(root, [*files, *map(self._receipt, going)])
        describe_output(self.command.settings)

    def is_idle(self) -> bool:
        """Whether there was work to do, and none of it is done."""
        to_do = self.changes.to_do
        return bool(to_do) and not any(self.receipts.read(job).is_finished for job in to_do)

    def restore(self) -> None:
        """Take back what the command wrote. New images stay parcellated, as that took long."""
        removed = []
        for job in self.changes.to_do:
            is_new = not (self.folder / self._receipt(job)).exists()
            if not (is_new and job.startswith(f"{PARCELLATE.name}/")):
                removed += [*self.receipts.read(job).written, self._receipt(job)]
        shelving.move(self.root, removed, self.folder.with_name("undone"))
        if self.is_alone:
            shelving.prune(self.root, removed)
        # The receipts lie in a hidden folder, so they come first.
        shelving.move(self.folder, shelving.files_under(self.folder), self.root)
        if self.superseded:
            self.superseded.rename(self.folder.with_name("superseded"))
            shelving.prune(self.root, [str(self.superseded.relative_to(self.root))])
