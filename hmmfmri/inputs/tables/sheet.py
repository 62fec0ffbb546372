"""Which cells of a text table are values, and which are its titles, header and index."""

import re
from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.tables import titles
from hmmfmri.inputs.tables.text import MISSING_NUMBER, Table, fold, is_number, read_rows
from hmmfmri.store.text import from_text

HEAD = 14  # rows that show a table's header and index
_UNDAMAGED = 0.8  # of a header's steps; one wrong cell spoils two
_LONG_RISE = 8  # steps in which whole values of a signal do not all rise by chance


class Grid(NamedTuple):
    """A table's size, and the names along each axis where it has them."""

    shape: tuple[int, int]
    row_names: list[str] | None = None
    column_names: list[str] | None = None
    index_title: str = ""  # of the column with the row names, folded
    has_labels: bool = False  # whether the header marks its numbers as labels, as #10 does
    ignored: tuple[str, ...] = ()  # the titles of the columns and rows that are not signal


class Sheet(NamedTuple):
    body: Table
    columns: list[int]  # those that hold values
    grid: Grid


def floats(cells: list[str]) -> np.ndarray:
    """Cells as the numbers of an index, NaN where they cannot be one."""
    values = np.array([x.replace(",", ".") if is_number(x) else "nan" for x in cells], float)
    return np.where(np.abs(values) < 1e12, values, np.nan)


def rises_evenly(values: np.ndarray) -> bool:
    """Whether values rise by one step, or by several where some are missing."""
    steps = np.diff(values)
    if len(steps) < 2 or not (steps > 0).all():
        return False
    jumps = steps / steps.min()
    return bool(np.median(jumps) < 1.02 and (np.abs(jumps - np.rint(jumps)) < 0.02 * jumps).all())


def _is_word(cell: str) -> bool:
    return not is_number(cell) and cell.casefold() not in MISSING_NUMBER


def _are_words(cells: list[str]) -> bool:
    return 2 * sum(map(_is_word, cells)) > len(cells)


def _is_whole(cell: str) -> bool:
    return re.fullmatch(r"\d+([.,]0)?", cell) is not None


def _are_measured(cells: list[str]) -> bool:
    numbers = [cell.lstrip("-") for cell in cells if is_number(cell)]
    return 2 * sum(map(_is_whole, numbers)) < len(numbers)


def _mostly_counts(cells: list[str]) -> bool:
    """Whether cells number their places, apart from a damaged one."""
    return len(cells) > HEAD and np.mean(np.diff(floats(cells)) == 1) > _UNDAMAGED


def _is_header(cells: list[str], below: list[str]) -> bool:
    # Words above words are a row's own names.
    lead = next((place for place, cell in enumerate(below) if not _is_word(cell)), 0)
    names = [name for name in cells[lead:] if name]
    numbers = [name for name in names if not _is_word(name)]
    if 2 * len(numbers) < len(names):
        return True
    if _mostly_counts(cells[lead:]) and _are_measured(below[:HEAD]):
        return True
    if titles.counts_up(numbers[:HEAD]) and not titles.counts_up(below[:HEAD]):
        return True
    if (
        len(numbers) > HEAD
        and rises_evenly(floats(numbers))
        and not rises_evenly(floats(below[lead:]))
    ):
        return True  # times, of which some may be missing
    # Labels in any order, above values that are plainly not labels.
    distinct = len(set(numbers)) == len(numbers) > 1
    return distinct and all(map(_is_whole, numbers)) and _are_measured(below[:HEAD])


def _is_index(column: list[str], beside: list[str], may_be_labels: bool) -> bool:
    """Whether a column without a telling title holds names, labels, frame numbers or times."""
    if _are_words(column):
        return True
    column = [cell for cell in column if not _is_word(cell)]  # a row of means may end the table
    values = floats(column)
    if not all(map(_is_whole, column)):
        return len(values) > 5 and rises_evenly(values)
    if len(values) < 3 or len(set(column)) < len(column):
        return False
    if _are_measured(beside):
        return may_be_labels or bool((np.diff(values) > 0).all())
    return len(values) > _LONG_RISE + 1 and bool((np.diff(values) > 0).all())


def _filled(cells: list[str]) -> int:
    """The number of cells up to the last that holds something."""
    return next((size for size in range(len(cells), 0, -1) if cells[size - 1]), 0)


def _split_top(table: Table) -> tuple[Table, int, bool]:
    """The rows under the titles and the header, their width, and whether `#` marks the header."""
    filled = [row for row in range(len(table.rows)) if not table.is_empty(row)]
    head = {row: table.cells(row) for row in filled[:HEAD]}
    typical = np.median([len(cells) - cells.count("") for cells in head.values()] or [0])

    def is_title(row: int) -> bool:
        """A few words, where a header would have about as many cells as the rows below."""
        cells = list(filter(None, head[row]))
        return len(cells) < min(0.7 * typical, max(typical - 1, 2)) and any(map(_is_word, cells))

    rows = [row for row in head if not is_title(row)]
    if not rows:
        raise InputError(f"{table.path} holds no table of numbers. Restore the file.")
    width = max(_filled(head[row]) for row in rows)
    # Censored frames say nothing about what the values look like.
    below = next((head[row] for row in rows[1:] if any(map(is_number, head[row][1:]))), [])
    header = head[rows[0]] if _is_header(head[rows[0]], below) else []
    body = table.take(range(rows[0] + bool(header), filled[-1] + 1))
    if not body.rows:
        raise InputError(f"{table.path} has a header but no rows. Restore the file.")
    if header and len(header) == width - 1:
        header = ["", *header]  # R gives its row names no title
    names = [from_text(name.lstrip("#").strip()) for name in header]
    if header and _filled(names) != width:
        raise table.fault(
            rows[0], f"the header has {_filled(names)} cell(s), but rows have {width}."
        )
    return replace(body, header=names[:width]), width, bool(header) and header[width - 1][:1] == "#"


def read_sheet(
    path: str | Path, regions_in: str | None, regions: Container[str], *, whole: bool
) -> Sheet:
    """Lay a table out. `regions` are names, folded, that are signal whatever else they mean.

    Unless `whole`, only its top is read, if that leaves no doubt.
    """
    body, width, has_labels = _split_top(read_rows(path, None if whole else 2 * HEAD))
    filled = body.take([row for row in range(len(body.rows)) if not body.is_empty(row)])
    top = filled.take(range(min(HEAD, len(filled.rows))))
    names: list[Any] = [*map(fold, body.header)] if body.header else [None] * width

    def is_titled(column: int) -> bool:
        name = names[column]
        if name is None or name in regions:
            return False
        if name in titles.SHORT:
            cells = top.text(column)
            return not _are_measured(cells) or rises_evenly(floats(cells))
        return not titles.is_signal(name)

    others = list(filter(is_titled, range(width)))
    for column in range(width - 1):
        if column in others:
            continue
        beside = [cell for place in range(column + 1, column + 4) for cell in top.text(place)]
        is_named = regions_in != "rows" and names[column] in regions
        if is_named or not _is_index(top.text(column), beside, regions_in == "rows"):
            break
        if not whole:  # a slow signal can rise for a while
            return read_sheet(path, regions_in, regions, whole=True)
        if not _is_index(filled.text(column), beside, regions_in == "rows"):
            break
        others.append(column)
    columns = [column for column in range(width) if column not in others]
    if not columns:
        raise InputError(f"{path} has no column of signal. Restore the file.")
    for column in (column for column in others if names[column] in titles.OWNERS):
        if len(set(filled.text(column)) - {""}) > 1:
            raise InputError(
                f"{path} has several values of {body.header[column]}. Save one table for each run."
            )
    index = _choose_index(filled, sorted(others), names)
    ignored = [body.header[column] for column in others if body.header and column != index]
    row_names = None
    if index is not None:
        cells = body.text(index)
        summaries = {x for x in cells if x and fold(x) not in regions and not titles.is_signal(x)}
        body = body.take([row for row, cell in enumerate(cells) if cell not in summaries])
        while body.rows and body.is_empty(len(body.rows) - 1):
            body = body.take(range(len(body.rows) - 1))
        row_names, ignored = body.text(index), [*ignored, *sorted(summaries)]
    column_names = [body.header[column] for column in columns] if body.header else None
    title = names[index] or "" if index is not None else ""
    shape = len(body.rows), len(columns)
    grid = Grid(shape, row_names, column_names, title, has_labels, tuple(filter(None, ignored)))
    return Sheet(body, columns, grid)


def _choose_index(table: Table, columns: list[int], names: list) -> int | None:
    """Of the columns that are not signal, the one that tells the rows apart; time comes first."""

    def merit(column: int) -> tuple[bool, bool]:
        return names[column] in titles.TIME | {"t", "tr"}, _are_words(table.text(column))

    def is_distinct(column: int) -> bool:
        cells = table.text(column)
        is_time, is_words = merit(column)
        is_count = all(_is_whole(x) or _is_word(x) for x in cells) or rises_evenly(floats(cells))
        return is_time or (len(set(cells)) > 0.9 * len(cells) and (is_words or is_count))

    return max(filter(is_distinct, columns), key=merit, default=None)
