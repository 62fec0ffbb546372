"""Writes that a reader sees whole or not at all."""

import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

# Told of each (scratch, path) before it is written, so that a job can record what it made.
observers: list[Callable[[Path, Path], None]] = []


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block ends without an error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Hidden, so that a kill leaves nothing that passes for a result. The suffixes stay because
    # numpy and nibabel choose the format from them.
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{''.join(path.suffixes[-2:])}")
    for observer in observers:
        observer(scratch, path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def copy_file(source: Path, path: Path) -> None:
    """Copy a file's content atomically."""
    with atomic(path) as scratch:
        shutil.copyfile(source, scratch)
