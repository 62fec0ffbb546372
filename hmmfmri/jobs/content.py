"""Knowing files by their content, without reading again those that nothing has touched."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any, NamedTuple, Self

_DIGITS = 32  # of a digest; far too many to agree by chance
_UNREADABLE = ""


def digest(value: Any) -> str:
    """A short text that differs for different plain values."""
    text = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:_DIGITS]


def file_digest(path: str | Path | None) -> str:
    """The same for a file's bytes. The job that reads it reports one that cannot be read."""
    try:
        with Path(path or "").open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]
    except OSError:
        return _UNREADABLE


def _status(path: str) -> list[int]:
    """The last of these moves with any change at all, also of the name or the permissions."""
    try:
        status = os.stat(path)  # noqa: PTH116 - making 50,000 Paths takes longer than this
    except OSError:
        return []
    return [status.st_size, status.st_mtime_ns, status.st_ino, status.st_ctime_ns]


class Seen(NamedTuple):
    """A source file as a job found it."""

    name: str  # relative to INPUT
    status: list[int]
    content: str

    @classmethod
    def of(cls, root: Path, name: str) -> Self:
        path = os.path.normpath(f"{root}/{name}")
        return cls(name, _status(path), file_digest(path))

    def again(self, root: Path, name: str) -> Self | None:
        """The file of this name as it is now, or None if its content is not the one seen."""
        status = _status(os.path.normpath(f"{root}/{name}"))
        if status == self.status and (self.content != _UNREADABLE or not status):
            return self._replace(name=name)
        if status[:1] != self.status[:1]:
            return None
        now = self.of(root, name)
        if now.content == _UNREADABLE and status[:-1] == self.status[:-1]:
            return self  # only its permissions have changed
        return now if now.content == self.content else None
