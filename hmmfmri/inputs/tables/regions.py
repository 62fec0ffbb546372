"""Which axis of a cohort's tables is the regions, and which region each column is."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.images.atlas import Region
from hmmfmri.inputs.tables.series import Grid, counts_up, read_grid
from hmmfmri.inputs.tables.text import is_number, listing
from hmmfmri.limits import MAX_REGIONS

_AXES = ("rows", "columns")


def name_key(name: str) -> str:
    """A region's name without letter case; label 7.0 is label 7."""
    if is_number(name):
        return f"{float(name.replace(',', '.')):.12g}"
    return " ".join(name.split()).casefold()


def survey(paths: list[str], regions_in: str | None, n_atlas: int) -> tuple[str, list[Grid]]:
    """The axis that holds the regions, and the layout of each table that can be read."""
    grids = _grids(paths, count_rows=regions_in == "rows")
    if regions_in:
        return regions_in, grids
    # Names that do more than count say where the regions are. Sizes need every line read.
    if 2 * sum(_are_names(grid.column_names) for grid in grids) > len(grids):
        return "columns", grids
    grids = _grids(paths, count_rows=True)
    if 2 * sum(_are_names(grid.row_names, words=True) for grid in grids) > len(grids):
        return "rows", grids
    return _axis_by_size(grids, n_atlas, paths[0]), grids


def _grids(paths: list[str], count_rows: bool) -> list[Grid]:
    grids = []
    shared: dict[tuple[str, ...], list[str]] = {}  # one copy of each header
    for path in paths:
        with suppress(InputError):  # the run's own job will give the reason
            shape, *names = read_grid(path, count_rows=count_rows)
            grids.append(Grid(shape, *(n and shared.setdefault(tuple(n), n) for n in names)))
    return grids or [read_grid(paths[0], count_rows=count_rows)]


def _are_names(names: list[str] | None, words: bool = False) -> bool:
    return names is not None and not (counts_up(names[:40]) or (words and is_number(names[0])))


def _axis_by_size(grids: list[Grid], n_atlas: int, example: str) -> str:
    sizes, odd = [], []
    for axis in range(2):
        size, count = Counter(grid.shape[axis] for grid in grids).most_common(1)[0]
        sizes.append(size)
        odd.append(len(grids) - count)
    steadier = int(odd[1] < odd[0])
    matches = [axis for axis in range(2) if sizes[axis] == n_atlas]
    # One odd file may be a damaged one, so there the atlas is the better witness.
    if len(matches) == 1 and odd[matches[0]] <= odd[steadier] + 1:
        return _AXES[matches[0]]
    if odd[1 - steadier] > 2 * odd[steadier] and 4 * odd[steadier] <= len(grids):
        return _AXES[steadier]
    if n_atlas and not matches:
        raise InputError(
            f"The atlas has {n_atlas} regions, but tables such as {example} have {sizes[0]} rows "
            f"and {sizes[1]} columns. Give the atlas that they were made with."
        )
    if all(grid.column_names for grid in grids) and sizes[0] > sizes[1]:
        return "columns"
    raise InputError(
        f"Tables such as {example} have {sizes[0]} rows and {sizes[1]} columns, and nothing says "
        "which are the regions. Add --regions-in rows or --regions-in columns."
    )


def table_regions(
    grids: list[Grid], regions_in: str, atlas: dict[int, Region], example: str
) -> tuple[list[str], list[str]]:
    """The regions' names, and what the tables call them (nothing, if they have no names)."""
    axis = _AXES.index(regions_in)
    own = _shared_names([grid.column_names if axis else grid.row_names for grid in grids])
    size = len(own) or Counter(grid.shape[axis] for grid in grids).most_common(1)[0][0]
    if size > MAX_REGIONS:
        raise InputError(
            f"{example} has {size:,} regions, past the limit of {MAX_REGIONS:,}. "
            "Check --regions-in."
        )
    if not atlas:
        return own or [str(number + 1) for number in range(size)], own
    names = [region.name for region in atlas.values()]
    keys = set(map(name_key, own))
    # Tables may lack regions, if their names say which. A header that only counts does not.
    if own and (size == len(atlas) or not counts_up(own)):
        for known in (names, list(map(str, atlas))):
            if keys <= set(map(name_key, known)):
                return names, known
    strangers = keys - set(map(name_key, names))
    if 2 * len(strangers) < len(keys) and not all(map(is_number, own)):
        raise InputError(
            f"{example} has regions that the atlas lacks: {listing(sorted(strangers))}. "
            "Give the names that the tables use with --atlas-labels."
        )
    if size != len(atlas):
        raise InputError(
            f"The atlas has {len(atlas)} regions, but tables such as {example} have {size}. "
            "Give the atlas that they were made with."
        )
    unnamed = names == list(map(str, atlas))
    return (own if unnamed and own and not counts_up(own) else names), own


def _shared_names(headers: list[list[str] | None]) -> list[str]:
    """The commonest header, and after it the regions that only some like it have."""
    counts = Counter(tuple(header) for header in headers if header)
    names: dict[str, str] = {}
    for header, _ in counts.most_common():
        own = {name_key(name): name for name in header if name}
        if not names or 2 * len(own.keys() & names.keys()) > len(own):
            names |= {key: name for key, name in own.items() if key not in names}
    if all(map(is_number, names)):
        return sorted(names, key=float)
    return list(names.values())


def align(
    path: str | Path, values: np.ndarray, names: list[str] | None, expected: list[str], size: int
) -> np.ndarray:
    """A table's columns in the cohort's order; NaN for a region that it lacks."""
    if names and names != expected and expected:
        places = {name_key(name): place for place, name in enumerate(expected)}
        keys = [name_key(name) for name in names]
        if strangers := [name for name, key in zip(names, keys, strict=True) if key not in places]:
            raise InputError(
                f"{path} has regions that the other tables lack: "
                f"{listing(map(repr, strangers), 5)}. "
                "Check that all were made with one atlas."
            )
        if repeated := [key for key, count in Counter(keys).items() if count > 1]:
            raise InputError(f"{path} has several regions named {listing(repeated)}. Rename them.")
        # Numbers that merely count say nothing about which regions are the missing ones.
        if len(names) == size or not counts_up(names):
            aligned = np.full((len(values), size), np.nan)
            aligned[:, [places[key] for key in keys]] = values
            return aligned
    if values.shape[1] != size:
        raise InputError(
            f"{path} has {values.shape[1]} regions, where the cohort has {size}, and no names to "
            "match them by. Check that it has the same atlas and orientation as the others."
        )
    return values
