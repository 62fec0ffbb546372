"""Opening users' files, and telling their faults from the machine's."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from hmmfmri.errors import InputError
from hmmfmri.limits import MAX_TABLE_BYTES

_FILE_FAULTS = {
    errno.ENOENT,
    errno.EACCES,
    errno.EPERM,
    errno.EISDIR,
    errno.ENOTDIR,
    errno.ELOOP,
    errno.ENAMETOOLONG,
}


@contextmanager
def reading(path: str | Path, *damage: type[Exception]) -> Iterator[None]:
    """Turn a missing or forbidden file, and the `damage` that its parser raises, into InputError.

    Any other error of the operating system, such as EIO, passes through.
    """
    faults: tuple[type[Exception], ...] = (OSError, *damage)
    try:
        yield
    except InputError:
        raise
    except faults as error:
        code = getattr(error, "errno", None)
        if code is None:  # gzip and nibabel report bad content as an OSError without a code
            cause = f"is damaged or cut short ({' '.join(str(error).split())}). Restore the file."
        elif code not in _FILE_FAULTS:
            raise
        elif code == errno.ENOENT and Path(path).is_symlink():
            cause = "is a link to a file that is not there. Fetch it, as with `datalad get`."
        else:
            cause = f"cannot be read ({os.strerror(code)}). Check its path and permissions."
        raise InputError(f"{path} {cause}") from error


def read_text(path: str | Path, max_lines: int | None = None) -> str:
    """A text file, or its first lines, with every kind of line end as `\\n`."""
    with reading(path), Path(path).open(encoding="utf-8-sig") as file:
        if os.fstat(file.fileno()).st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_TABLE_BYTES:,} bytes.")
        try:
            text = file.read() if max_lines is None else "".join(islice(file, max_lines))
        except UnicodeDecodeError:
            text = "\0"
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8).")
    return text


def read_sidecar(path: str | Path) -> dict[str, Any]:
    """The keys and values of a JSON sidecar."""
    with reading(path, ValueError, RecursionError):
        content = json.loads(read_text(path))
    if not isinstance(content, dict):
        raise InputError(f'{path} must hold a JSON object, such as {{"RepetitionTime": 2.0}}.')
    return content
