"""Operating-system locks on the output folder. They vanish with their holder, even on a kill."""

import fcntl
from collections.abc import Callable
from pathlib import Path
from typing import IO

from hmmfmri.errors import InputError
from hmmfmri.store.layout import Layout

_MOST_SUBJECT_LOCKS = 128  # each takes a file descriptor, and some systems allow only 256


def acquire(root: Path, subjects: list[str] | None, say: Callable[[str], None]) -> list[IO[str]]:
    """Lock these subjects, or with None the whole folder. Closing the files releases them."""
    if subjects is None or len(subjects) > _MOST_SUBJECT_LOCKS:
        wanted = [("group", fcntl.LOCK_EX)]
    else:
        # One order for all commands rules out a deadlock.
        wanted = [("group", fcntl.LOCK_SH), *((name, fcntl.LOCK_EX) for name in sorted(subjects))]
    folder = Layout(root).private / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    held: list[IO[str]] = []
    for name, mode in wanted:
        held.append((folder / name).open("a+"))
        try:
            fcntl.flock(held[-1], mode | fcntl.LOCK_NB)
        except BlockingIOError:
            say("Waiting for another hmmfmri command that is writing to this folder.")
            fcntl.flock(held[-1], mode)
        except OSError as error:
            raise InputError(
                f"{root} is on a file system that cannot lock files ({error.strerror}). Choose an "
                "OUTPUT on another one, such as a node's local disk, or have this one mounted with "
                "locks (`-o flock` on Lustre)."
            ) from error
    return held
