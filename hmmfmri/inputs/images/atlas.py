"""Atlases: label images, their regions' names, and the template that a file's name states."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.names import label, parse_name
from hmmfmri.inputs.images.cifti import open_cifti
from hmmfmri.inputs.images.nifti import read_volume
from hmmfmri.inputs.reading import read_text
from hmmfmri.inputs.tables.text import MISSING, listing, read_rows
from hmmfmri.limits import MAX_REGIONS

_TEMPLATES = re.compile(
    r"MNI152NLin(6|2009[abc])A?sym|MNI152Lin|FSLMNI152|MNI305|MNIColin27|MNIInfant|MNIPediatricAsym",
    re.IGNORECASE,
)
_INDEX_COLUMNS = ("index", "id", "roi label", "label id", "value", "number")
_NAME_COLUMNS = ("name", "label", "roi name", "label name", "region", "region name")
_INTEGER = re.compile(r"\d{1,12}([.,]0*)?", re.ASCII)


class Region(NamedTuple):
    name: str
    network: str = ""


@dataclass(frozen=True)
class Atlas:
    """A label image. `regions` holds each voxel's place in `labels`, from 1; 0 is background."""

    path: Path
    labels: list[int]
    regions: np.ndarray
    geometry: Any  # a volume's affine, or a dlabel's grayordinates
    own_names: dict[int, Region]  # a dlabel carries them


def is_cifti(path: str | Path) -> bool:
    return str(path).lower().endswith((".dlabel.nii", ".dtseries.nii"))


def atlas_entity(path: Path) -> str:
    """What output names call this atlas."""
    stem = re.sub(r"(\.dlabel)?\.nii(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    return label(parse_name(path.name).entities.get("atlas", stem))


def stated_template(path: Path) -> str | None:
    entities = parse_name(path.name).entities
    known = _TEMPLATES.search(path.name)
    stated = entities.get("space") or entities.get("tpl") or (known[0] if known else None)
    if stated and stated.upper() in ("MNI", "MNI152"):
        return None  # a family of templates
    return "MNI152NLin6Asym" if stated and stated.upper() == "FSLMNI152" else stated


def suits(atlas: Path, space: str | None) -> bool:
    """Whether the atlas' name allows data in this space."""
    stated = None if is_cifti(atlas) else stated_template(atlas)
    return stated is None or stated.casefold() == (space or "").partition(":")[0].casefold()


def check_template(atlas: Path, space: str | None) -> None:
    if not suits(atlas, space):
        raise InputError(
            f"The name of {atlas} says that it is in {stated_template(atlas)}, but the data are in "
            f"{space or 'no named space'}. Use an atlas in the data's space."
        )


def read_atlas(path: Path) -> Atlas:
    names = {}
    if is_cifti(path):
        with open_cifti(path, "dlabel") as (data, maps, geometry):
            values = np.asarray(data[0])
            names = {int(key): Region(name) for key, (name, _) in maps.label[0].items()}
    else:
        values, geometry = read_volume(path)
    flat = values.ravel(order="F")
    voxels = np.flatnonzero(np.abs(flat) > 0.01)  # NaN is background too
    found = flat[voxels].astype(float)
    whole = np.rint(found)
    if len(found) and not (
        0 < whole.min() <= whole.max() < 2**31 and np.allclose(found, whole, 0, 0.01)
    ):
        raise InputError(
            f"{path} is not a label image: it holds values that are negative or not whole. "
            "If it was resampled, do that by nearest neighbour."
        )
    labels, places = np.unique(whole.astype(np.int32), return_inverse=True)
    if not 0 < len(labels) <= MAX_REGIONS:
        raise InputError(f"{path} has {len(labels):,} labels; an atlas needs 1 to {MAX_REGIONS:,}.")
    regions = np.zeros(flat.shape, np.uint16)
    regions[voxels] = places + 1
    return Atlas(path, labels.tolist(), regions.reshape(values.shape, order="F"), geometry, names)


def labels_beside(atlas: Path) -> Path | None:
    """The BIDS table that names an atlas' regions, which may leave out entities such as `res`."""
    same = atlas.with_name(re.sub(r"\.nii(\.gz)?$", "", atlas.name) + ".tsv")
    if same != atlas and same.exists():
        return same
    own = parse_name(atlas.name).entities
    found = {
        path: len(entities)
        for path in sorted(atlas.parent.glob("*_dseg.tsv"))
        if "atlas" in (entities := parse_name(path.name).entities)
        and entities.items() <= own.items()
    }
    return max(found, key=found.__getitem__, default=None)


def read_labels(path: Path) -> dict[int, Region]:
    """Names by label, from a table with or without a header, or from Workbench's label list."""
    lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
    if lines[1:] and all(re.fullmatch(r"\d{1,12}(\s+[\d.]+){4}", line) for line in lines[1::2]):
        pairs = zip(lines[::2], lines[1::2], strict=False)
        return {int(numbers.split()[0]): Region(name) for name, numbers in pairs}
    rows = read_rows(path)
    filled = [row for row in range(len(rows.rows)) if not rows.is_empty(row)]
    table = rows.under(_INDEX_COLUMNS)
    network = None
    if table:
        name = table.find(*_NAME_COLUMNS)
        name = table.require("name", "Rename one.") if name is None else name
        index = table.find(*_INDEX_COLUMNS) or 0
        network = table.find("network", "network label")
    else:
        table = rows.take([row for row in filled if _INTEGER.fullmatch(rows.cells(row)[0])])
        index, name = 0, 1
    networks = [""] * len(table.rows) if network is None else table.text(network)
    regions: dict[int, Region] = {}
    for row, cells in enumerate(zip(table.text(index), table.text(name), networks, strict=True)):
        if not _INTEGER.fullmatch(cells[0]):
            raise table.fault(row, f"'{cells[0][:40]}' is not a label's number. Correct it.")
        region = Region(*("" if cell.casefold() in MISSING else cell for cell in cells[1:]))
        if regions.setdefault(int(re.split("[.,]", cells[0])[0]), region) != region:
            raise table.fault(row, f"label {cells[0]} is named twice. Keep one name.")
    if not any(region.name for region in regions.values()):
        raise InputError(f"{path} names no region. It needs the columns index and name.")
    return regions


def name_regions(atlas: Atlas | None, labels_file: Path | None) -> dict[int, Region]:
    """Distinct names in ascending order of label. A label's number stands in for none."""
    labels_file = labels_file or (labels_beside(atlas.path) if atlas else None)
    named = read_labels(labels_file) if labels_file else atlas.own_names if atlas else {}
    labels = atlas.labels if atlas else sorted(named.keys() - {0})
    if atlas and labels_file and (lacking := sorted(set(labels) - named.keys())):
        raise InputError(
            f"{labels_file} has no name for label {listing(lacking)} of {atlas.path}. "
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
