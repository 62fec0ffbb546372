"""The saved-model file: plain arrays and a JSON header in one `.npz`, never pickle."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hmmfmri import __version__
from hmmfmri.errors import InputError
from hmmfmri.files import atomic

FORMAT_VERSION = 2


def write_archive(path: Path | str, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Save `arrays` and a JSON `header` at exactly `path`."""
    text = json.dumps({**header, "written_by": __version__}, default=lambda value: value.tolist())
    with atomic(Path(path)) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, header=text, **arrays)


def read_archive(path: Path | str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Read back the header, with the file's `format_version` in it, and the arrays."""
    try:
        content = Path(path).read_bytes()
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path} cannot be opened ({error.strerror}).") from error
    try:
        with np.load(io.BytesIO(content), allow_pickle=False) as file:
            arrays = dict(file)
        version = arrays.pop("format_version").item()
        header = dict(json.loads(arrays.pop("header").item()))
    except MemoryError:
        raise
    except Exception as error:  # the bytes are in memory, so whatever zipfile raises is damage
        raise InputError(
            f"{path} is damaged, or was not written by hmmfmri. Copy it again, or fit again."
        ) from error
    if version not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            f"{path} has format version {version}, and hmmfmri {__version__} reads versions "
            f"up to {FORMAT_VERSION}. Upgrade hmmfmri to open it."
        )
    return header | {"format_version": version}, arrays
