"""Keeping users' text from being run as a formula."""

import re
from typing import Any

# Spreadsheets run a cell that starts like this as a formula; an apostrophe keeps it text.
_FORMULA = re.compile(r"^(?='*[=+\-@\t\r])")
_GUARD = re.compile(r"^'(?='*[=+\-@\t\r])")


def as_text(cell: Any) -> Any:
    """The cell as it must be written for a spreadsheet to show it, not run it."""
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell


def from_text(cell: Any) -> Any:
    """Undo `as_text`."""
    return _GUARD.sub("", cell) if isinstance(cell, str) else cell
