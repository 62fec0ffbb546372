"""Moving earlier results out of a command's way, so that they can be opened or put back."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from hmmfmri.store.layout import Layout


def _duplicate(path: Path, target: Path) -> None:
    """A second name takes no space. It is safe, as results are replaced and never rewritten."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(path)
    except OSError:  # exFAT and some network drives have no hard links
        shutil.copy2(path, target)


def duplicate(root: Path, names: Iterable[str], folder: Path) -> None:
    """Put those of the files that exist into `folder` too, at the same places."""
    for name in dict.fromkeys(names):
        if (root / name).is_file():
            _duplicate(root / name, folder / name)


def supersede(root: Path, names: Iterable[str], scratch: Path) -> Path:
    """Keep these files in a new folder under `superseded/`, which appears whole or not at all."""
    duplicate(root, names, scratch)
    parent = Layout(root).superseded
    parent.mkdir(exist_ok=True)
    while (target := parent / time.strftime("%Y%m%d-%H%M%S")).exists():
        time.sleep(0.1)
    return scratch.rename(target)


def move(source: Path, names: Iterable[str], target: Path) -> None:
    """Move those of the files that exist, in their order."""
    for name in names:
        if (source / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).replace(target / name)
            (source / name).unlink(missing_ok=True)  # a rename onto its own duplicate does nothing


def files_under(folder: Path) -> list[str]:
    found = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sorted(str(path.relative_to(folder)) for path in found)


def prune(root: Path, names: Iterable[str]) -> None:
    """Remove the folders that these files have left empty."""
    folders = {parent for name in names for parent in Path(name).parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # it holds something else
            (root / folder).rmdir()
