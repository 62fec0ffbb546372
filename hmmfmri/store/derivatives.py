"""The tables and JSON files that the pipeline writes, and reading them back."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.files import atomic, write_text
from hmmfmri.store.text import as_text, from_text

# Columns whose values may look like numbers (session 01) and are not.
_TEXT_COLUMNS = (
    *("participant_id", "session", "task", "source", "reason", "group", "site"),
    *("contrast", "region", "label", "state_name", "to_state_name"),
    *("condition", "run", "name", "network", "to_network", "to_region", "variable", "level"),
)


def _substitute(table: pd.DataFrame, change: Callable[[Any], Any]) -> pd.DataFrame:
    table = table.rename(columns=change)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        changes = {old: new for old in table[name].dropna().unique() if (new := change(old)) != old}
        if changes:
            table[name] = table[name].astype(object).replace(changes)
    return table


def write_table(path: Path, table: pd.DataFrame) -> None:
    """Write a BIDS table: tabs, `n/a` for what is missing, and text that stays text."""
    with atomic(path) as scratch:
        _substitute(table, as_text).to_csv(
            scratch, sep="\t", index=False, na_rep="n/a", float_format="%.9g", lineterminator="\n"
        )


def read_table(path: Path) -> pd.DataFrame:
    """Read a table that `write_table` wrote."""
    text = dict.fromkeys(_TEXT_COLUMNS, str)
    table = pd.read_csv(path, sep="\t", dtype=text, keep_default_na=False, na_values=["n/a"])
    return _substitute(table, from_text)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write strict JSON: numpy values become plain ones, and NaN becomes null."""
    write_text(path, json.dumps(_plain(content), indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """Read a file that `write_json` wrote."""
    return json.loads(path.read_bytes())
