"""Small helpers for the output's tables."""

from typing import Any

import pandas as pd


def blank_units(table: pd.DataFrame) -> pd.DataFrame:
    """Make a missing session or task empty text, so that it can be grouped and compared."""
    return table.fillna({name: "" for name in ("session", "task") if name in table})


def records(table: pd.DataFrame) -> list[Any]:
    """A table's rows, with its columns as attributes."""
    return list(table.itertuples())


def grid(table: pd.DataFrame, rows: str, columns: str, values: str) -> pd.DataFrame:
    """A long table as a matrix, with its columns in their first order."""
    return table.pivot(index=rows, columns=columns, values=values)[table[columns].unique()]
