"""Who the subjects are: the participants table and BIDS sessions files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.folders import raw_dataset
from hmmfmri.inputs.discovery.names import label, loose
from hmmfmri.inputs.tables.text import (
    MISSING,
    MISSING_NUMBER,
    Table,
    is_number,
    listing,
    one_spelling,
    read_columns,
)

_SURE_CODE = re.compile(r"-9{2,}[789]([.,]0*)?")
_LIKELY_CODE = re.compile(r"-[19]|-?(9{2,}[78]?|8{2,}|7{2,}|6{3,})")
_WHOLE = re.compile(r"^(-?\d+)[.,]0$")  # how a column with gaps gets its integers saved
_Unit = tuple[str, str | None]


def participants_file(settings: Settings) -> Path:
    """The table named, or else the input's, or else its raw dataset's."""
    if settings.participants:
        return settings.participants
    own = settings.input / "participants.tsv"
    raw = raw_dataset(settings.input)
    return raw / own.name if raw and not own.exists() and (raw / own.name).exists() else own


def read_participants(settings: Settings, columns: list[str] | None = None) -> pd.DataFrame | None:
    """The columns that the settings name (or just `columns`), or None if they name none.

    There is a row for each subject, with `session` None, or for each of its sessions. Numeric
    columns are floats and categorical ones text; both have NaN where a value is missing.
    """
    columns = settings.named_columns if columns is None else columns
    if not columns:
        return None
    for name in {"participant_id", "session"}.intersection(columns):
        raise InputError(f"The column {name} identifies rows, and cannot be a variable as well.")
    sources = list(_sources(settings))
    values = {name: _column(settings, sources, name) for name in columns}
    units = sorted({unit for _, own in sources for unit in own if unit[0]}, key=str)
    table = pd.DataFrame(
        {
            "participant_id": [f"sub-{subject}" for subject, _ in units],
            "session": pd.Series([session for _, session in units], dtype=object),
        }
    )
    for name, known in values.items():
        cells = [known.get(unit, known.get((unit[0], None), np.nan)) for unit in units]
        is_text = _is_categorical(settings, name) or any(isinstance(x, str) for x in cells)
        table[name] = pd.Series(cells, dtype=object if is_text else float)
    return table


def subject_values(table: pd.DataFrame, units: pd.DataFrame) -> pd.DataFrame:
    """The table's variables for each (participant_id, session) of `units`, under its index.

    An id also matches without its letter case and leading zeros, if that leaves no doubt.
    """
    rows: dict[Any, dict[str | None, int]] = defaultdict(dict)
    for row, (subject, session) in enumerate(table[["participant_id", "session"]].to_numpy()):
        rows[subject][session] = row
    wanted = units["session"] if "session" in units else [None] * len(units)
    subjects = _match(set(units["participant_id"]), set(rows), "sub")
    sessions = _match(set(wanted), set(table["session"]), "ses")

    def find(subject: str, session: str | None) -> int:
        own = rows[subjects.get(subject)]
        if pd.isna(session) and len(own) == 1:  # the table names a session that the files do not
            return next(iter(own.values()))
        return own.get(sessions.get(session), own.get(None, -1))

    found = list(map(find, units["participant_id"], wanted))
    variables = table.drop(columns=["participant_id", "session"]).reset_index(drop=True)
    return variables.reindex(found).set_axis(units.index)


def check_ids(settings: Settings, wanted: set[str], scanned: set[str]) -> list[str]:
    """Refuse ids that match only loosely and only in part. Returns the listed ones with no scan.

    `wanted` are the labels of the subjects that can be analysed, and `scanned` those of all.
    """
    table, units = next(_sources(settings))
    listed = {subject for subject, _ in units if subject}
    matched = _match(scanned, listed, "sub")
    absent, unlisted = sorted(listed - set(matched.values())), sorted(wanted - set(matched))
    loosely = sorted(name for name in wanted if matched.get(name, name) != name)
    if loosely and absent and unlisted:
        raise InputError(
            f"The ids in {table.path} match the scans' only without their zeros or letter case "
            f"({matched[loosely[0]]} for {loosely[0]}), and that leaves over both scans "
            f"({listing(unlisted, 3)}) and rows ({listing(absent, 3)}). They may be numbered in "
            "different ways, as dual_regression counts from 0. Spell the ids as the files do."
        )
    return [f"sub-{subject}" for subject in absent]


def _match(wanted: set[Any], listed: set[Any], entity: str) -> dict[Any, str]:
    sides: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, names in enumerate((wanted - listed, listed - wanted)):
        for name in names:
            if isinstance(name, str):
                sides[loose(label(name, entity))][side].append(name)
    close = {ours[0]: theirs[0] for ours, theirs in sides.values() if len(ours) == len(theirs) == 1}
    return close | {name: name for name in wanted & listed}


def _labels(table: Table, column: int | None, entity: str) -> list[str]:
    cells = [""] * len(table.rows) if column is None else table.text(column)
    return [
        "" if cell.casefold() in MISSING else label(_WHOLE.sub(r"\1", cell), entity)
        for cell in cells
    ]


def _sources(settings: Settings) -> Iterator[tuple[Table, list[_Unit]]]:
    """Each table, with the subject and session of each of its rows."""
    path = participants_file(settings)
    if not path.exists() and not path.is_symlink():
        raise InputError(
            f"{path} does not exist. fMRIPrep leaves the participants table in the raw dataset: "
            "name it with --participants."
        )
    advice = "Name the column of subject ids with --id-column."
    table = read_columns(path, [settings.id_column], advice)
    subjects = _labels(table, table.require(settings.id_column, advice), "sub")
    if not any(subjects):
        raise InputError(f"{path} lists no subject in its column {settings.id_column}. {advice}")
    sessions = _labels(table, table.find("session_id"), "ses")
    yield table, [(one, session or None) for one, session in zip(subjects, sessions, strict=True)]
    for subject in filter(None, dict.fromkeys(subjects)):
        for root in dict.fromkeys((path.parent, settings.input)):
            own = root / f"sub-{subject[:100]}" / f"sub-{subject[:100]}_sessions.tsv"
            if own.exists() or own.is_symlink():
                table = read_columns(own, ["session_id"], "BIDS requires it.")
                sessions = _labels(table, table.find("session_id"), "ses")
                yield table, [(subject, session or None) for session in sessions]
                break


def _is_categorical(settings: Settings, name: str) -> bool:
    roles = settings.group_column, settings.site_column, settings.family_column
    return name in (*roles, *settings.categorical)


def _column(
    settings: Settings, sources: list[tuple[Table, list[_Unit]]], name: str
) -> dict[_Unit, Any]:
    """One variable's known values, from every table that has it."""
    main = sources[0][0]
    parts = [
        (table, units, column, _cells(table, column, settings.na_values))
        for table, units in sources
        if (column := table.find(name)) is not None
    ]
    if not parts:
        main.require(name, "Check the spelling, or name another table with --participants.")
    given = [cell for *_, cells in parts for cell in cells if cell]
    numeric = not _is_categorical(settings, name) and (
        name in (settings.tr_column, settings.fd_column) or _looks_numeric(given)
    )
    spellings = one_spelling(given, settings.control)
    advice = "List words for a missing value in --na-values, or name the column in --categorical."
    known: dict[_Unit, Any] = {}
    for table, units, column, cells in parts:
        values: list[Any] = [_WHOLE.sub(r"\1", spellings[x]) if x else np.nan for x in cells]
        if numeric:
            values = table.parse(cells, [column], advice).tolist()
        for row, (unit, value) in enumerate(zip(units, values, strict=True)):
            if pd.isna(value):
                continue
            if value in (np.inf, -np.inf):
                raise table.fault(row, f"{name} is infinite. {advice}")
            if not unit[0]:
                raise table.fault(row, f"{name} is given, but no subject id. Add one.")
            if known.setdefault(unit, value) != value:
                raise table.fault(
                    row,
                    f"sub-{unit[0]} is listed again with another {name} ({known[unit]}, then "
                    f"{value}). Keep one row, or tell sessions apart with a session_id column.",
                )
    codes = [cell for cell in spellings if _SURE_CODE.fullmatch(cell)]
    if numeric:
        codes = codes + [
            x for x in _stray_codes(set(known.values())) if not _SURE_CODE.fullmatch(x)
        ]
    codes = [code for code in codes if float(code.replace(",", ".")) not in settings.real_values]
    if codes:
        raise InputError(
            f"{parts[0][0].path}: column {name} holds {listing(codes)}, which looks like a code "
            f"for a missing value. If it is, add --na-values {' '.join(codes)}; if not, "
            f"--real-values {' '.join(codes)}."
        )
    return known


def _cells(table: Table, column: int, na_values: list[str]) -> list[str]:
    """A column's text, empty where it is missing. -9999 also stands for -9999.0."""

    def meaning(cell: str) -> str | float:
        return float(cell.replace(",", ".")) if is_number(cell) else cell.casefold()

    missing = MISSING | {meaning(value.strip()) for value in na_values}
    return ["" if meaning(cell) in missing else cell for cell in table.text(column)]


def _looks_numeric(cells: list[str]) -> bool:
    """Whether numbers were meant, so that `89+` or `12 years` is a fault and not a category."""
    cells = [cell for cell in cells if cell.casefold() not in MISSING_NUMBER]
    almost = {cell for cell in cells if re.match(r"\W{0,2}\d", cell)}
    numbers = sum(is_number(re.sub("[ ,.'%]", "", cell)) for cell in cells)
    return len(almost) > 6 or 2 * numbers >= max(len(cells), 1)


def _stray_codes(values: set[float]) -> list[str]:
    """Values such as -9 or 999 that lie where the rest of the column cannot reach."""
    suspects = {value for value in values if _LIKELY_CODE.fullmatch(f"{value:.15g}")}
    rest = values - suspects
    if not rest:
        return []
    low, high = min(rest), max(rest)

    def is_stray(value: float) -> bool:
        if value == -1:  # a real value of contrasts and of handedness
            return low > 1
        if value < 0 <= low:
            return True
        return abs(value) > 3 * max(abs(low), abs(high))

    return [f"{value:.15g}" for value in sorted(suspects) if is_stray(value)]
