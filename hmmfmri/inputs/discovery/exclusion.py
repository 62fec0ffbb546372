"""The runs that `--exclude` names."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.folders import File
from hmmfmri.inputs.discovery.names import label, loose
from hmmfmri.inputs.tables.text import fold, listing, read_rows

REASON = "named by --exclude"
_ID_TITLES = ("participant_id", "subject", "source", "run")


def _patterns(entries: list[str]) -> Iterator[str]:
    """A file has one pattern a line. What follows it there, such as a reason, is not read."""
    for entry in entries:
        if not Path(entry).is_absolute():
            yield entry
            continue
        rows = read_rows(entry)
        table = rows.under(_ID_TITLES[:3])
        if table and any(fold(title) in ("run", "session", "sessionid") for title in table.header):
            raise InputError(
                f"{entry} has columns for runs or sessions, which --exclude does not read. Give "
                "one pattern a line, such as sub-07_ses-a_run-2."
            )
        cells = table.text(table.find(*_ID_TITLES) or 0) if table else rows.text(0)
        yield from (cell.split()[0] for cell in cells if cell and not cell.startswith("#"))


def _entities(pattern: str) -> dict[str, str]:
    """A bare label is a subject's. Of a whole file name, the pairs count."""
    parts = [part.partition("-") for part in Path(pattern).name.split("_")]
    pairs = {key.casefold(): value for key, _, value in parts if value}
    is_bids = bool(parts[0][2]) and parts[0][0].isalpha()
    return pairs if is_bids else {"sub": pattern}


def _matches(wanted: str, value: str, values: set[str]) -> bool:
    if "*" in wanted:
        return fnmatchcase(value.casefold(), wanted.casefold())
    name = label(wanted)
    return value == name if name in values else loose(value) == loose(name)


def excluded(entries: list[str], files: list[File]) -> set[str]:
    """The paths of the files that match. A pattern that matches none is a slip, and is refused."""
    paths: set[str] = set()
    for pattern in _patterns(entries):
        found = files
        for key, wanted in _entities(pattern).items():
            found = [file for file in found if key in file.entities]
            values = {label(file.entities[key]) for file in found}
            found = [file for file in found if _matches(wanted, label(file.entities[key]), values)]
        if not found:
            subjects = sorted({f"sub-{label(file.entities['sub'])}" for file in files})
            raise InputError(
                f"--exclude {pattern} matches no run. Give entities of their names, such as "
                f"sub-07_run-2, or a file of those. The subjects are: {listing(subjects)}."
            )
        paths.update(file.path for file in found)
    return paths
