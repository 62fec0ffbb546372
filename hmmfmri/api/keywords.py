"""From Python's keywords to the command's settings."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from hmmfmri.config import Settings


def _as_typed(value: Any) -> Any:
    """As it would stand on the command line, so that group 0 is the group "0"."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, Real):
        return str(value) if isinstance(value, Integral) else str(float(value)).removesuffix(".0")
    if (
        isinstance(value, Iterable)
        and not isinstance(value, Mapping)
        and not hasattr(value, "columns")
    ):
        return list(map(_as_typed, value))
    return value


def as_values(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """What `validate` takes. None leaves a setting at its default."""
    return {
        name: _as_typed(value)
        for name, value in keywords.items()
        if value is not None or name not in Settings.model_fields
    }
