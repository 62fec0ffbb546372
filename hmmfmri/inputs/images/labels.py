"""Regions' names: BIDS tables, lists of names, and the colour tables of viewers."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.names import parse_name
from hmmfmri.inputs.reading import read_text
from hmmfmri.inputs.tables.text import MISSING, Table, fold, is_number, listing, read_rows

_INDEX_COLUMNS = ("index", "id", "roi label", "label id", "value", "number", "component")
_NAME_COLUMNS = ("name", "label", "roi name", "label name", "region", "region name", "difumo names")
_NETWORK_COLUMNS = ("network", "network label", "yeo networks7")
_BACKGROUND = ("background", "unknown", "none", "clearlabel", "???", "medialwall", "unlabel")
_INTEGER = re.compile(r"\d{1,12}([.,]0*)?", re.ASCII)
_COLOUR, _WITH_ALPHA = 3, 4  # the numbers that give one


class Region(NamedTuple):
    name: str
    network: str = ""


def labels_beside(atlas: Path) -> Path | None:
    """The BIDS table that names an atlas' regions, which may leave out entities such as `res`."""
    same = atlas.with_name(re.sub(r"(\.dlabel|\.dscalar)?\.nii(\.gz)?$", "", atlas.name) + ".tsv")
    if same != atlas and same.exists() and not atlas.name.endswith(".dlabel.nii"):
        return same
    own = parse_name(atlas.name)
    found = {
        path: len(entities)
        for path in sorted(
            atlas.parent.glob(f"*_{'probseg' if own.suffix == 'probseg' else 'dseg'}.tsv")
        )
        if "atlas" in (entities := parse_name(path.name).entities)
        and entities.items() <= own.entities.items()
    }
    return max(found, key=found.__getitem__, default=None)


def _leading_numbers(rows: list[list[str]]) -> int:
    return min(
        next((n for n, cell in enumerate(row) if not is_number(cell)), len(row)) for row in rows
    )


def _names_among(rows: list[list[str]], is_spaced: bool) -> list[str]:
    """The names in what follows each label's number, without the colours before or after them."""
    if (lead := _leading_numbers(rows)) >= _COLOUR:
        rows = [row[lead:] for row in rows]
    if not is_spaced:
        return [row[0] if row else "" for row in rows]
    trailing = _leading_numbers([row[::-1] for row in rows])
    cut = min(trailing, _WITH_ALPHA) if trailing >= _COLOUR else 0
    # A last number is part of the name, unless the names differ without it.
    if trailing and not cut and len({tuple(row[:-1]) for row in rows}) == len(rows) > 1:
        cut = all(len(row) == 2 for row in rows)
    return [" ".join(row[: len(row) - cut]) for row in rows]


def _numbered(table: Table, is_spaced: bool) -> dict[int, Region]:
    if table.header:
        name = table.find(*_NAME_COLUMNS)
        names = table.text(table.require("name", "Rename one.") if name is None else name)
        index, network = table.find(*_INDEX_COLUMNS) or 0, table.find(*_NETWORK_COLUMNS)
    else:
        rows = [list(filter(None, table.cells(row)[1:])) for row in range(len(table.rows))]
        names, index, network = _names_among(rows, is_spaced), 0, None
    networks = [""] * len(table.rows) if network is None else table.text(network)
    regions: dict[int, Region] = {}
    for row, cells in enumerate(zip(table.text(index), names, networks, strict=True)):
        if not _INTEGER.fullmatch(cells[0]):
            raise table.fault(row, f"'{cells[0][:40]}' is not a label's number. Correct it.")
        region = Region(*("" if cell.casefold() in MISSING else cell for cell in cells[1:]))
        if regions.setdefault(int(re.split("[.,]", cells[0])[0]), region) != region:
            raise table.fault(row, f"label {cells[0]} is named twice. Keep one name.")
    if not any(region.name for region in regions.values()):
        raise InputError(f"{table.path} names no region. It needs the columns index and name.")
    return regions


def _listed(path: Path, lines: list[str], labels: list[int]) -> dict[int, Region]:
    """One name a line: for the atlas' labels in their order, or for every number from 1."""
    names = [line.strip(",;\t").strip('"') for line in lines]
    while names and (_is_background(names[0]) or fold(names[0]) in map(fold, _NAME_COLUMNS)):
        del names[0]
    if labels and len(names) not in (len(labels), max(labels)):
        raise InputError(
            f"{path} lists {len(names)} names, and the atlas has {len(labels)} labels. Give a "
            "table with the columns index and name."
        )
    numbers = labels if len(names) == len(labels) else range(1, len(names) + 1)
    return {number: Region(name) for number, name in zip(numbers, names, strict=True)}


def read_labels(path: Path, labels: list[int]) -> dict[int, Region]:
    """Names by label, for an atlas with these labels, or for none."""
    lines = [line.strip() for line in read_text(path).split("\n")]
    lines = [line for line in lines if line.strip(",;\t") and not line.startswith("#")]
    if lines[1:] and all(re.fullmatch(r"\d{1,12}(\s+[\d.]+){4}", line) for line in lines[1::2]):
        pairs = zip(lines[::2], lines[1::2], strict=False)  # Workbench's list
        return {int(numbers.split()[0]): Region(name) for name, numbers in pairs}
    rows = read_rows(path)
    table = rows.under(_INDEX_COLUMNS) if len(lines) > 1 else None
    if table and not table.header[0].startswith("#") and len(table.header) > 1:
        regions = _numbered(table, False)
    elif numbered := [
        row for row in range(len(rows.rows)) if _INTEGER.fullmatch(rows.cells(row)[0])
    ]:
        regions = _numbered(rows.take(numbered), rows.is_spaced)
    else:
        return _listed(path, lines, labels)
    return _from_one(path, regions, labels)


def _from_one(path: Path, regions: dict[int, Region], labels: list[int]) -> dict[int, Region]:
    """Some tables count the regions from 0, where the image keeps that for the background."""
    if (
        not labels
        or sorted(regions) != list(range(len(regions)))
        or _is_background(regions[0].name)
    ):
        return regions
    if labels[-1] == len(regions):
        return {number + 1: region for number, region in regions.items()}
    if labels[-1] < len(regions) != len(labels) + 1:
        raise InputError(
            f"{path} names label 0 {regions[0].name!r}, so it may count the regions from 0. If it "
            "does, add 1 to its numbers; if not, delete that row."
        )
    return regions


def _is_background(name: str) -> bool:
    return not name or fold(name).startswith(_BACKGROUND)


def name_labels(
    labels: list[int], named: dict[int, Region], source: Path | None
) -> dict[int, Region]:
    """Distinct names in ascending order of label. A label's number stands in for none."""
    if source and (lacking := sorted(set(labels) - named.keys())):
        raise InputError(
            f"{source} has no name for label {listing(lacking)} of the atlas. "
            "Give this atlas' own table with --atlas-labels."
        )
    given = [named.get(number, Region("")) for number in labels]
    names = [
        " ".join(region.name.split()) or str(number)
        for number, region in zip(labels, given, strict=True)
    ]
    counts = Counter(name.casefold() for name in names)
    return {
        number: Region(name if counts[name.casefold()] == 1 else f"{name}_{number}", region.network)
        for number, name, region in zip(labels, names, given, strict=True)
    }
