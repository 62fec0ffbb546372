"""The one reader of users' tables, however a spreadsheet or a script saved them."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.reading import read_text, reading

MISSING = frozenset({"", "n/a", "nan", "#n/a"})
# Among numbers these mean nothing else; in a text column they may name a group.
MISSING_NUMBER = MISSING | {"na", "none", "null", "."}

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|[+-]?inf", re.ASCII | re.IGNORECASE)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_QUOTED = re.compile(r'"[^"]*"')
_UNIT_SEPARATOR = "\x1f"  # joins cells that may hold the file's own separator
_SAMPLE = 40  # lines that decide the separator


def fold(name: str) -> str:
    """A name without its letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def one_spelling(cells: Iterable[str], preferred: str | None = None) -> dict[str, str]:
    """For each way that a level is typed (`Control`, `control.`), the preferred or commonest."""

    def level(cell: str) -> str:
        return " ".join(unicodedata.normalize("NFKC", cell).casefold().rstrip(".").split())

    counts = Counter(cells)
    ranked = sorted(counts, key=lambda cell: (cell == preferred, counts[cell], -len(cell), cell))
    best = {level(cell): cell for cell in ranked}
    return {cell: best[level(cell)] for cell in counts}


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def listing(names: Iterable[object], limit: int = 12) -> str:
    """Names for a message, cut off where there are many."""
    shown = [str(name)[:80] for name in names]
    rest = f" and {len(shown) - limit} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + rest


@dataclass(frozen=True)
class Table:
    """Rows of text, split into cells only on demand, so that numbers can be parsed in bulk."""

    path: str | Path
    rows: list[str]
    lines: list[int]  # each row's line in the file
    separator: str
    comma_is_decimal: bool
    is_spaced: bool  # whether runs of spaces separate the cells, so that a name may be several
    header: list[str] = field(default_factory=list)

    def cells(self, row: int) -> list[str]:
        return [cell.strip() for cell in self.rows[row].split(self.separator)]

    def width(self, row: int) -> int:
        return self.rows[row].count(self.separator) + 1

    def is_empty(self, row: int) -> bool:
        return not self.rows[row].strip(self.separator + " \t")

    def take(self, rows: Sequence[int]) -> Self:
        return replace(
            self, rows=[self.rows[row] for row in rows], lines=[self.lines[row] for row in rows]
        )

    def fault(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")

    def check_width(self, width: int, rows: Iterable[int]) -> None:
        """Refuse rows whose cells cannot be lined up with `width` columns."""
        for row in rows:
            found = self.width(row)
            if found < width or (found > width and any(self.cells(row)[width:])):
                raise self.fault(
                    row,
                    f"{found} cell(s), where the table has {width}. Complete or delete the row, "
                    "and put quotes around any cell that holds the separator.",
                )

    def under(self, names: Iterable[str]) -> Self | None:
        """The rows below the first that holds one of `names`, which becomes the header."""
        wanted = {fold(name) for name in names}
        filled = [row for row in range(len(self.rows)) if not self.is_empty(row)]
        found = [row for row in filled[:_SAMPLE] if wanted & set(map(fold, self.cells(row)))]
        if not found:
            return None
        # A title may be a column's name too; the header is the fuller row.
        top = max(found, key=lambda row: sum(map(bool, self.cells(row))))
        header = self.cells(top)
        while not header[-1]:
            header.pop()
        body = [row for row in filled if row > top and self.rows[row] != self.rows[top]]
        self.check_width(len(header), (row for row in body if self.width(row) > 1))
        return replace(self.take(body), header=header)

    def find(self, *names: str) -> int | None:
        """The column with the first of these names that exists, in any letter case."""
        for name in names:
            found = [i for i, title in enumerate(self.header) if title == name] or [
                i for i, title in enumerate(self.header) if fold(title) == fold(name)
            ]
            if len(found) > 1:
                raise InputError(f"{self.path} has several columns named {name}. Rename them.")
            if found:
                return found[0]
        return None

    def require(self, name: str, advice: str) -> int:
        column = self.find(name)
        if column is None:
            raise InputError(
                f"{self.path} has no column {name}; it has {listing(self.header, 30)}. {advice}"
            )
        return column

    def text(self, column: int) -> list[str]:
        split = (row.split(self.separator, column + 1) for row in self.rows)
        return [cells[column].strip() if column < len(cells) else "" for cells in split]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """Rows x columns of floats, NaN where a value is missing."""
        if not self.rows or not columns:
            return np.empty((len(self.rows), len(columns)))
        try:
            plain = [row.replace("n/a", "nan") for row in self.rows]
            return np.loadtxt(
                plain, delimiter=self.separator, usecols=columns, comments=None, ndmin=2
            )
        except ValueError:
            pass  # decimal commas, other words for missing, or a cell to be named below
        padding = [""] * (max(columns) + 1)
        split = (self.cells(row) + padding for row in range(len(self.rows)))
        cells = [row[column] for row in split for column in columns]
        return self.parse(cells, columns).reshape(len(self.rows), len(columns))

    def parse(self, cells: list[str], columns: Sequence[int], advice: str = "") -> np.ndarray:
        """Floats from the cells of `columns`, given row by row."""

        def fault(cell: str, cause: str) -> InputError:
            row, place = divmod(cells.index(cell), len(columns))
            name = self.header[columns[place]] if self.header else columns[place] + 1
            return self.fault(row, f"'{cell[:40]}' in column {name} {cause}")

        cells = ["nan" if cell.casefold() in MISSING_NUMBER else cell for cell in cells]
        for cell in cells:
            if cell != "nan" and not is_number(cell):
                raise fault(cell, f"is not a number. {advice or 'Correct it, or write n/a.'}")
        if doubtful := _maybe_grouped(cells, self.comma_is_decimal):
            raise fault(
                doubtful,
                "may hold a decimal mark or a thousands separator. "
                "Save the numbers with decimal points and no grouping.",
            )
        return np.array([cell.replace(",", ".") for cell in cells], dtype=float)


def _maybe_grouped(cells: list[str], comma_is_decimal: bool) -> str | None:
    """A number such as 1,234 or 1.234, if the others leave in doubt what its mark means."""
    commas, points = ([cell for cell in cells if mark in cell] for mark in ",.")
    if commas and all(map(_THOUSANDS.fullmatch, commas)) and (points or not comma_is_decimal):
        return commas[0]
    if points and all(map(_THOUSANDS.fullmatch, points)):
        largest = max(map(float, points))
        hundreds = (cell for cell in cells if len(cell) == 3 and cell.isdigit())
        if commas or any(int(cell) > 3 * largest for cell in hundreds):
            return points[0]
    return None


def _separator(lines: list[str]) -> str | None:
    """The mark that most lines hold equally often, or None for runs of spaces."""
    sample = [_QUOTED.sub("", line) if '"' in line else line for line in lines]

    def steadiness(mark: str) -> int:
        counts = Counter(line.count(mark) for line in sample if mark in line)
        return max(counts.values(), default=0)

    best = max("\t;|,", key=steadiness)  # a tie with decimal commas goes to the earlier mark
    return best if 3 * sum(best in line for line in sample) > len(sample) else None


def read_rows(path: str | Path, max_lines: int | None = None) -> Table:
    """Every row of a table but its blank lines, with no header chosen yet."""
    text = unicodedata.normalize("NFC", read_text(path, max_lines))
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")
    rows = list(enumerate(text.split("\n"), 1))
    filled = [row for _, row in rows if row and not row.isspace()]
    # Comments, as at the top of a colour table, say nothing of the separator.
    sample = (list(islice((row for row in filled if row[0] != "#"), _SAMPLE)) or filled)[:_SAMPLE]
    if not sample:
        raise InputError(f"{path} is empty. Restore the file.")
    mark = _separator(sample)
    separator = mark or _UNIT_SEPARATOR
    if '"' in text:
        separator = _UNIT_SEPARATOR
        reader = csv.reader(io.StringIO(text), delimiter=mark or " ", skipinitialspace=True)
        with reading(path, csv.Error):
            rows = [(reader.line_num, separator.join(cells)) for cells in reader]
        # An unclosed quote would silently swallow the rows below it.
        if text.count('"') % 2 and any("\n" in row for _, row in rows) and max_lines is None:
            raise InputError(f'{path} has a quote (") that is never closed. Remove or close it.')
        rows = [(line, row.replace("\n", " ")) for line, row in rows]
    elif mark is None:
        rows = [(line, separator.join(row.split())) for line, row in rows]
    rows = [(line, row) for line, row in rows if separator in row or row.strip()]
    if not rows:
        raise InputError(f"{path} is empty. Restore the file.")
    lines = [line for line, _ in rows]
    return Table(path, [row for _, row in rows], lines, separator, mark == ";", mark is None)


def read_columns(path: str | Path, names: Sequence[str], advice: str) -> Table:
    """A table whose header holds one of `names`. Titles above it and empty rows are skipped."""
    rows = read_rows(path)
    table = rows.under(names)
    if table is None:
        top = max(range(min(len(rows.rows), _SAMPLE)), key=rows.width)
        raise InputError(
            f"{path} has no column {names[0]}; it has {listing(rows.cells(top), 30)}. {advice}"
        )
    return table
