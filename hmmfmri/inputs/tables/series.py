"""Region time series that other tools wrote: text, `.npy` and CIFTI parcel series."""

import re
from dataclasses import replace
from pathlib import Path
from tokenize import TokenError
from typing import NamedTuple

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.reading import reading
from hmmfmri.inputs.tables.text import MISSING_NUMBER, Table, fold, is_number, read_rows
from hmmfmri.limits import MAX_FRAMES, MAX_REGIONS

_INDEX_TITLES = {"", "unnamed:0", "index", "frame", "volume", "time", "times", "timepoint", "tr"}
_INDEX_TITLES |= {"t", "onset", "seconds", "time(s)"}
_HEAD = 14  # rows that show a table's header and index


class Grid(NamedTuple):
    """A table's size, and the names along each axis where it has them."""

    shape: tuple[int, int]
    row_names: list[str] | None = None
    column_names: list[str] | None = None


def _floats(cells: list[str]) -> np.ndarray:
    """Cells as the numbers of an index, NaN where they cannot be one."""
    values = np.array(
        [cell.replace(",", ".") if is_number(cell) else "nan" for cell in cells], float
    )
    return np.where(np.abs(values) < 1e12, values, np.nan)


def counts_up(names: list[str]) -> bool:
    """Whether names only number their places, as 0, 1, 2 or V1, V2, V3 or 0.0, 2.5, 5.0 do."""
    numbers = [re.sub(r"^(V|X|Var|Column|t) ?(?=\d)", "", name) for name in names]
    values = _floats(numbers)
    steps = np.diff(values)
    return bool(
        len(steps) > 1 and 0 <= values[0] <= 2 * steps[0] and np.ptp(steps) < 0.02 * steps[0]
    )


def _is_word(cell: str) -> bool:
    return not is_number(cell) and cell.casefold() not in MISSING_NUMBER


def _is_whole(cell: str) -> bool:
    return re.fullmatch(r"\d+([.,]0)?", cell) is not None


def _are_measured(cells: list[str]) -> bool:
    numbers = [cell.lstrip("-") for cell in cells if is_number(cell)]
    return 2 * sum(map(_is_whole, numbers)) < len(numbers)


def _is_header(cells: list[str], below: list[str]) -> bool:
    names = cells[1:] if below and _is_word(below[0]) else cells
    names = [name for name in names if name]
    numbers = [name for name in names if not _is_word(name)]
    if 2 * len(numbers) < len(names):
        return True
    if counts_up(numbers[:_HEAD]) and not counts_up(below[:_HEAD]):
        return True
    # Labels in any order, above values that are plainly not labels.
    distinct = len(set(numbers)) == len(numbers) > 1
    return distinct and all(map(_is_whole, numbers)) and _are_measured(below[:_HEAD])


def _is_index(rows: list[list[str]]) -> bool:
    """Whether the first cells of these rows are names, labels, frame numbers or times."""
    column = [cells[0] for cells in rows]
    if 2 * sum(map(_is_word, column)) > len(column):
        return True
    steps = np.diff(_floats(column))
    if len(steps) < 2 or not (steps > 0).all():
        return False
    if all(map(_is_whole, column)):
        return len(steps) > 8 or _are_measured([cell for cells in rows for cell in cells[1:4]])
    return len(steps) > 4 and np.ptp(steps) < 0.02 * steps[0]


def _filled(cells: list[str]) -> int:
    """The number of cells up to the last that holds something."""
    return next((size for size in range(len(cells), 0, -1) if cells[size - 1]), 0)


def _layout(path: str | Path, max_lines: int | None) -> tuple[Table, range, Grid]:
    """The rows and the columns that hold values, apart from titles, header and index."""
    table = read_rows(path, max_lines)
    filled = [row for row in range(len(table.rows)) if not table.is_empty(row)]
    head = {row: table.cells(row) for row in filled[:_HEAD]}
    typical = np.median([len(cells) - cells.count("") for cells in head.values()] or [0])

    def is_title(row: int) -> bool:
        """A few words, where a header would have about as many cells as the rows below."""
        cells = list(filter(None, head[row]))
        return len(cells) < min(0.7 * typical, max(typical - 1, 2)) and any(map(_is_word, cells))

    rows = [row for row in head if not is_title(row)]
    if not rows:
        raise InputError(f"{path} holds no table of numbers. Restore the file.")
    width = max(_filled(head[row]) for row in rows)
    # Censored frames say nothing about what the values look like.
    below = next((head[row] for row in rows[1:] if any(map(is_number, head[row][1:]))), [])
    header = head[rows[0]] if _is_header(head[rows[0]], below) else None
    start = rows[0] + bool(header)
    body = table.take(range(start, filled[-1] + 1))
    if not body.rows:
        raise InputError(f"{path} has a header but no rows. Restore the file.")
    sample = [head[row] for row in rows if row >= start]
    if header and len(header) == width - 1:
        header = ["", *header]  # R gives its row names no title
    if header:
        header = [name.lstrip("#").strip() for name in header]
        if _filled(header) != width:
            raise table.fault(
                rows[0], f"the header has {_filled(header)} cell(s), but rows have {width}."
            )
    first = 0
    while first < min(2, width - 1):  # AFNI leads with the file's name and the volume's number
        titled = header and fold(header[first]) in _INDEX_TITLES
        if not (titled or _is_index([cells[first:] for cells in sample if cells[first:]])):
            break
        first += 1
    names = header[first:width] if header else None
    index = body.text(first - 1) if first else None
    return (
        replace(body, header=header or []),
        range(first, width),
        Grid((len(body.rows), width - first), index, names),
    )


def _load_array(path: str | Path) -> np.ndarray:
    with reading(path, ValueError, EOFError, SyntaxError, TokenError, OverflowError, TypeError):
        values = np.load(path, mmap_mode="r", allow_pickle=False)
    if not isinstance(values, np.ndarray) or values.ndim != 2 or values.dtype.kind not in "iuf":
        raise InputError(f"{path} must hold one 2-D array of real numbers.")
    return values


def read_grid(path: str | Path, *, count_rows: bool) -> Grid:
    """A table's layout, without parsing its values. Unless `count_rows`, only its top is read."""
    if str(path).lower().endswith(".npy"):
        rows, columns = _load_array(path).shape
        return Grid((rows, columns))
    if str(path).lower().endswith(".ptseries.nii"):
        from hmmfmri.inputs.images.cifti import open_cifti

        with open_cifti(path, "ptseries") as (data, _, parcels):
            return Grid(data.shape, None, parcels.name.tolist())
    return _layout(path, None if count_rows else 2 * _HEAD)[2]


def read_region_table(path: str | Path, regions_in: str) -> tuple[np.ndarray, list[str] | None]:
    """Frames x regions, NaN where missing, and the regions' names if the table has them."""
    if str(path).lower().endswith((".npy", ".ptseries.nii")):
        grid = read_grid(path, count_rows=True)
        _check_size(path, grid, regions_in)
        if grid.column_names is None:
            values = np.array(_load_array(path), float)
        else:
            from hmmfmri.inputs.images.cifti import open_cifti

            with open_cifti(path, "ptseries") as (data, _, _):
                values = np.asarray(data, float)
    else:
        body, columns, grid = _layout(path, None)
        _check_size(path, grid, regions_in)
        for row in filter(body.is_empty, range(len(body.rows))):
            raise body.fault(
                row,
                "the row is empty, which may be a spacer or missing data. "
                "Delete it, or fill it with n/a.",
            )
        body.check_width(columns.stop, range(len(body.rows)))
        values = body.numbers(columns)
    if regions_in == "rows":
        return _restore_gaps(path, values.T, grid.column_names), grid.row_names
    return _restore_gaps(path, values, grid.row_names), grid.column_names


def _check_size(path: str | Path, grid: Grid, regions_in: str) -> None:
    frames, regions = grid.shape[:: -1 if regions_in == "rows" else 1]
    if not (0 < frames <= MAX_FRAMES and 0 < regions <= MAX_REGIONS):
        raise InputError(
            f"{path} has {frames:,} frames and {regions:,} regions; the limits are "
            f"{MAX_FRAMES:,} and {MAX_REGIONS:,}. Check --regions-in."
        )


def _restore_gaps(path: str | Path, values: np.ndarray, index: list[str] | None) -> np.ndarray:
    """Put back, as censored frames, those that an index of frames or times skips."""
    if not index or len(index) < 2 or not all(map(is_number, index)):
        return values
    with np.errstate(all="ignore"):
        steps = np.diff(_floats(index))
        jumps = steps / steps.min()
        whole = np.rint(jumps)
        regular = steps.min() > 0 and (np.abs(jumps - whole) < 0.2).all()
    if not regular or whole.sum() >= MAX_FRAMES:
        raise InputError(
            f"{path}: its index of frames does not rise in even steps. "
            "Sort the table by time, with each frame once."
        )
    restored = np.full((int(whole.sum()) + 1, values.shape[1]), np.nan)
    restored[np.cumsum([0, *whole], dtype=int)] = values
    return restored
