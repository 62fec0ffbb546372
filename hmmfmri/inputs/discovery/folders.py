"""Finding a dataset's files by name, listing each folder once."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hmmfmri.inputs.discovery.names import comparable, identity, parse_name
from hmmfmri.inputs.reading import read_sidecar, reading


class File(NamedTuple):
    """A path as found. Links stay unresolved, as DataLad's targets have no entities."""

    folder: str
    name: str
    entities: dict[str, str]
    suffix: str
    extension: str

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


class _Listing(NamedTuple):
    folders: set[str]
    files: dict[tuple[str, str | None], list[File]]  # by suffix and subject


def raw_dataset(folder: Path) -> Path | None:
    """The dataset in whose `derivatives` this folder lies, which has the events and phenotypes."""
    for parent in folder.absolute().parents[:2]:
        if parent.name == "derivatives":
            return parent.parent
    return None


class Folders:
    """A cache of directory listings and sidecars."""

    def __init__(self) -> None:
        self._listings: dict[str, _Listing] = {}
        self._sidecars: dict[str, dict[str, Any]] = {}

    def _list(self, folder: str) -> _Listing:
        if folder not in self._listings:
            found = _Listing(set(), defaultdict(list))
            with reading(folder), os.scandir(folder) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    if entry.name.startswith("."):
                        continue
                    if "." not in entry.name and os.path.isdir(entry):  # noqa: PTH112
                        found.folders.add(entry.name)
                    else:
                        file = File(folder, entry.name, *parse_name(entry.name))
                        found.files[file.suffix, file.entities.get("sub")].append(file)
            self._listings[folder] = found
        return self._listings[folder]

    def functional(self, folder: str, depth: int = 0) -> Iterator[File]:
        """Subjects' files in `sub-*/[ses-*/]func/[task-*/]`, or anywhere on the way there."""
        found = self._list(folder)
        for (_, subject), files in found.files.items():
            if subject:
                yield from files
        starts = ("ses-", "func", "task-") if depth else ("sub-",)
        for name in sorted(found.folders) if depth < 4 else ():
            if name.startswith(starts):
                yield from self.functional(f"{folder}/{name}", depth + 1)

    def above(self, root: str, file: File) -> list[str]:
        """The folders from `root` down to a file."""
        chain = [file.folder]
        while chain[-1].startswith(f"{root}/"):
            chain.append(chain[-1].rpartition("/")[0])
        return chain[::-1]

    def mirrored(self, root: str, file: File) -> list[str]:
        """The folders down to where another dataset would keep this file's run."""
        chain = [root]
        for name in (f"sub-{file.entities['sub']}", f"ses-{file.entities.get('ses')}", "func"):
            if name in self._list(chain[-1]).folders:
                chain.append(f"{chain[-1]}/{name}")
        return chain

    def _named(self, folder: str, suffix: str, subject: str | None) -> list[File]:
        return self._list(folder).files.get((suffix, subject), [])

    def of_run(self, folders: list[str], file: File, suffix: str) -> list[File]:
        """Files with this suffix that belong to exactly the same run."""
        run = identity(file.entities)
        return [
            other
            for folder in folders
            for other in self._named(folder, suffix, file.entities["sub"])
            if identity(other.entities) == run
        ]

    def inherited(self, folders: list[str], file: File, suffix: str, extension: str) -> list[File]:
        """Files that apply by the BIDS inheritance principle, the most specific last."""
        own = comparable(file.entities).items()
        found: list[File] = []
        for folder in folders:
            near = self._named(folder, suffix, None)
            near = near + self._named(folder, suffix, file.entities["sub"])
            found += sorted(
                (
                    other
                    for other in near
                    if other.extension == extension and comparable(other.entities).items() <= own
                ),
                key=lambda other: len(other.entities),
            )
        return found

    def sidecar(self, path: str) -> dict[str, Any]:
        if path not in self._sidecars:
            # Long lists of numbers, such as slice times, are never needed and add up over a cohort.
            self._sidecars[path] = {
                key: value
                for key, value in read_sidecar(path).items()
                if not (isinstance(value, list) and value and isinstance(value[0], int | float))
            }
        return self._sidecars[path]
