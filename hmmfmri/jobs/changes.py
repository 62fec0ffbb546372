"""How the output folder differs from what a command asks for. Nothing here writes."""

import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from hmmfmri import __version__
from hmmfmri.errors import InputError
from hmmfmri.jobs.command import Command, Job
from hmmfmri.jobs.receipts import Receipt, Receipts
from hmmfmri.jobs.sources import own_digest, shared_digest, source_files
from hmmfmri.rules import APPLY_ASSEMBLE, ASSEMBLE, CLEAN, PARTICIPANT, STEPS
from hmmfmri.store.layout import Layout


@dataclass
class Changes:
    """Jobs, by their names."""

    to_do: set[str] = field(default_factory=set)  # a change, or a lost file, calls for them
    changed: set[str] = field(default_factory=set)  # those of them that will give other results
    unwanted: set[str] = field(default_factory=set)  # not asked for, and no longer true
    touched: dict[str, Receipt] = field(default_factory=dict)  # sources' times moved, not content
    cause: str = ""  # why finished results are superseded, if they are

    @property
    def notice(self) -> str:
        """What a dry run says of the results that the command would replace."""
        fate = "so the earlier results would be replaced, and kept in superseded/."
        return self.cause and f"{self.cause}, {fate}"

    @property
    def reach_others(self) -> bool:
        """Whether they touch more than the selected subjects' own files."""
        return bool(self.cause or self.unwanted)


def find_changes(command: Command) -> Changes:
    """Hold each receipt against the settings and the sources as they are now."""
    survey = _Survey(command)
    survey.check_sources_are_not_results()
    for job in command.jobs:
        survey.add(job)
    survey.add_others()
    survey.changes.cause = survey.cause()
    return survey.changes


class _Survey:
    def __init__(self, command: Command) -> None:
        self.command, self.settings, self.changes = command, command.settings, Changes()
        receipts = Receipts(self.settings.output)
        self.names, self.read = receipts.names(), cache(receipts.read)
        self.shared = {step.name: shared_digest(command, step) for step in command.steps}
        self.true: dict[str, str] = {}  # the fingerprints of the jobs whose results still hold

    def exists(self, name: str) -> bool:
        return os.path.exists(f"{self.settings.output}/{name}")  # noqa: PTH110 - Paths are slow

    def check_sources_are_not_results(self) -> None:
        output = self.settings.output
        for path in self.settings.source_files:
            name = os.path.relpath(path, output)
            if path.is_relative_to(output) and any(
                name in self.read(n).written for n in self.names
            ):
                raise InputError(
                    f"{path} is a result that this command may replace, so it cannot be an input "
                    "too. Copy it out of OUTPUT, and give the copy."
                )

    def _holds(self, name: str, before: list[str], files: list[str]) -> bool:
        """Whether a job read what it would read now, apart from its own settings."""
        receipt = self.read(name)
        basis = receipt.basis
        if basis is None or basis.shared != self.shared.get(name.partition("/")[0]):
            return False
        if basis.before != {each: self.true.get(each) for each in before}:
            return False
        if len(files) != len(basis.seen):
            return False
        pairs = zip(basis.seen, files, strict=True)
        seen = [now for was, file in pairs if (now := was.again(self.settings.input, file))]
        if len(seen) < len(files):
            return False
        if seen != basis.seen:
            self.changes.touched[name] = receipt._replace(basis=basis._replace(seen=seen))
        self.true[name] = basis.fingerprint
        return True

    def add(self, job: Job) -> None:
        command, changes, name = self.command, self.changes, job.name
        written, basis, _ = self.read(name)
        before = [each.name for each in command.before(job)]
        is_same = basis is not None and basis.own == own_digest(command, job)
        if not (is_same and self._holds(name, before, source_files(command, job))):
            changes.changed.add(name)
        follows = not job.step.keeps_model and not changes.to_do.isdisjoint(before)
        if name in changes.changed or follows or not all(map(self.exists, written)):
            changes.to_do.add(name)

    def add_others(self) -> None:
        """Other runs' series and other models stay, as long as the command would make the same."""
        others = set(self.names) - {job.name for job in self.command.jobs}
        by_step: dict[str, list[str]] = {name: [] for name in STEPS}  # in the order that they run
        for name in sorted(others):
            by_step.setdefault(name.partition("/")[0], []).append(name)
        if self.settings.level == "participant":
            self._add_beside_participants(by_step)
            return
        for name in (name for names in by_step.values() for name in names):
            basis = self.read(name).basis
            files = [file.name for file in basis.seen] if basis else []
            if not (basis and self._holds(name, list(basis.before), files)):
                self.changes.unwanted.add(name)

    def _add_beside_participants(self, by_step: dict[str, list[str]]) -> None:
        """This level sees only its own subjects' files, while others' jobs may be running."""
        runs = {step.name: by_step.pop(step.name) for step in PARTICIPANT}
        for step, names in runs.items():
            # All of a folder's runs share their settings, so one speaks for the rest.
            basis = next(filter(None, (self.read(name).basis for name in names)), None)
            if basis and basis.shared != self.shared[step]:
                self.changes.unwanted.update(names)
        if self.changes.changed or self.changes.unwanted:
            self.changes.unwanted.update(*by_step.values())

    def cause(self) -> str:
        """Empty unless a model or series would be replaced, or any result lost for good."""
        going = self.changes.changed | self.changes.unwanted
        lost = list(filter(self._is_irreplaceable, going))
        if not lost:
            return ""
        bases = (self.read(name).basis for name in lost)
        if any(not basis or basis.version != __version__ for basis in bases):
            return "Another version of hmmfmri wrote this folder"
        steps = {name.partition("/")[0] for name in going.intersection(self.names)}
        if steps & {CLEAN.name, ASSEMBLE.name, APPLY_ASSEMBLE.name}:
            return "The runs or their preparation have changed"
        if self.changes.changed.isdisjoint(lost):
            return "Some results are no longer asked for"
        return "A model's settings have changed"

    def _is_irreplaceable(self, name: str) -> bool:
        receipt = self.read(name)
        kinds = "" if name in self.changes.unwanted else ("model.npz", "_timeseries.tsv")
        shown = filter(Layout(Path()).is_for_users, receipt.written)
        found = (file for file in shown if file.endswith(kinds))
        return receipt.is_finished and any(map(self.exists, found))
