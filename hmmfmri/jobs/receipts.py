"""Each job's receipt: what it read, and which files it wrote.

Snakemake cannot keep these. It goes by the times of files, knows no output whose name depends on
the data, and forgets all settings once a folder is copied without `.snakemake`.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from hmmfmri import files
from hmmfmri.jobs.content import Seen, digest
from hmmfmri.store.layout import Layout

_STARTED = "{}"  # the first line of a job that has not finished


class Basis(NamedTuple):
    """What a job's results rest on."""

    version: str
    shared: str  # digests, from `sources.py`
    own: str
    before: dict[str, str]  # the fingerprints of the jobs whose outputs it read, by their names
    seen: list[Seen]

    @property
    def fingerprint(self) -> str:
        return digest([self.shared, self.own, self.before, [file.content for file in self.seen]])


class Receipt(NamedTuple):
    """A file of one line for the basis, and one for each written file, relative to OUTPUT."""

    written: list[str]
    basis: Basis | None = None  # unknown for an unfinished job, and for version 0.1.0's
    is_finished: bool = False


@dataclass(frozen=True)
class Receipts:
    """The receipts of one output folder, by the names of their jobs."""

    root: Path

    @property
    def folder(self) -> Path:
        return Layout(self.root).private / "written"

    def names(self) -> list[str]:
        top = len(str(self.folder)) + 1
        found = ((folder, name) for folder, _, names in os.walk(self.folder) for name in names)
        return [f"{folder}/{name}"[top:] for folder, name in found if not name.startswith(".")]

    def read(self, name: str) -> Receipt:
        try:
            lines = (self.folder / name).read_text(encoding="utf-8").splitlines()
        except FileNotFoundError:
            return Receipt([])
        if not lines or lines[0] == _STARTED:
            return Receipt(lines[1:])
        if not lines[0].startswith("{"):
            return Receipt(lines, is_finished=True)
        basis = json.loads(lines[0])
        basis["seen"] = [Seen(*file) for file in basis["seen"]]
        return Receipt(lines[1:], Basis(**basis), is_finished=True)

    def write(self, name: str, written: list[str], basis: Basis | None) -> None:
        first = json.dumps(basis._asdict()) if basis else _STARTED
        files.write_text(self.folder / name, "\n".join([first, *written, ""]))

    @contextmanager
    def recording(self, name: str, basis: Basis) -> Iterator[None]:
        """List what a job writes. What it wrote last time, and not now, goes when it ends."""
        earlier, written = self.read(name).written, []
        self.write(name, earlier, None)
        with (self.folder / name).open("a", encoding="utf-8") as journal:

            def note(scratch: Path, path: Path) -> None:
                # Noted before the write, so that what a kill leaves is cleared next time.
                names = [str(each.relative_to(self.root)) for each in (scratch, path)]
                print(*names, sep="\n", file=journal, flush=True)
                written.append(names[1])

            files.observers.append(note)
            try:
                yield
            finally:
                files.observers.remove(note)
        for stale in set(earlier) - set(written):
            (self.root / stale).unlink(missing_ok=True)
        self.write(name, written, basis)
