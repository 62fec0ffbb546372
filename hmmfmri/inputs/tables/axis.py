"""Which axis of a cohort's tables is the regions."""

from collections import Counter
from collections.abc import Container
from contextlib import suppress

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.tables import titles
from hmmfmri.inputs.tables.series import read_grid
from hmmfmri.inputs.tables.sheet import Grid

AXES = ("rows", "columns")
_SHORTEST_SCAN = 25  # frames; an axis that is shorter in every table is not time
# Some tools drop the regions that a subject lacks, so sizes differ on that axis too, but by less.
_FEW_DROPPED, _MANY_DROPPED = 0.15, 1 / 3
_NEARLY_ALL = 0.85  # of the tables; a few may be damaged, and are then left out


def survey(
    paths: list[str], regions_in: str | None, labels: list[int], regions: Container[str]
) -> tuple[str, list[Grid]]:
    """The axis that holds the regions, and the layout of each table that can be read."""

    def read(axis: str | None, count_rows: bool) -> list[Grid]:
        grids = []
        shared: dict[tuple[str, ...], list[str]] = {}  # one copy of each header
        for path in paths:
            with suppress(InputError):  # the run's own job will give the reason
                grid = read_grid(path, axis, regions, count_rows=count_rows)
                rows, columns = (n and shared.setdefault(tuple(n), n) for n in grid[1:3])
                grids.append(grid._replace(row_names=rows, column_names=columns))
        return grids or [read_grid(paths[0], axis, regions, count_rows=count_rows)]

    if regions_in != "rows":
        grids = read(regions_in, count_rows=False)
        if (regions_in := regions_in or _by_names(grids, labels, paths[0])) == "columns":
            return "columns", grids
    regions_in = regions_in or _by_sizes(read(None, count_rows=True), labels, paths[0])
    return regions_in, read(regions_in, count_rows=regions_in == "rows")


def _by_names(grids: list[Grid], labels: list[int], example: str) -> str | None:
    votes: Counter[str | None] = Counter()
    known: dict[tuple[int, int], str | None] = {}  # by the identity of the shared lists
    for grid in grids:
        key = id(grid.row_names), id(grid.column_names)
        if key not in known:
            known[key] = _stated_axis(grid, labels, example)
        votes[known[key]] += 1
    stated = [axis for axis in AXES if votes[axis]]
    return stated[0] if len(stated) == 1 else max(votes, key=votes.__getitem__)


def _stated_axis(grid: Grid, labels: list[int], example: str) -> str | None:
    rows, columns = titles.meaning(grid.row_names), titles.meaning(grid.column_names)
    if (
        rows == columns == "regions"
        and grid.row_names == (grid.column_names or [])[: grid.shape[0]]
    ):
        raise InputError(
            f"{example} is a matrix of regions by regions, such as their correlations, and not a "
            "time series. Name the series with --timeseries."
        )
    if grid.index_title in titles.TIME or grid.has_labels:
        return "columns"
    says_columns, says_rows = rows == "time" or columns == "regions", columns == "time"
    if says_columns != (says_rows or rows == "regions"):
        return AXES[says_columns]
    header = grid.column_names or []
    numbers = None if titles.counts_up(header) else titles.label_numbers(header)
    return "columns" if numbers and set(numbers) <= set(labels) and not rows else None


def _by_sizes(grids: list[Grid], labels: list[int], example: str) -> str:
    sizes = np.array([grid.shape for grid in grids]).T
    usual = [Counter(own.tolist()).most_common(1)[0][0] for own in sizes]
    if labels:
        # fslmeants has a column for each number up to the largest label.
        fits = [size in (len(labels), max(labels)) for size in usual]
        could = [
            fit or 1 - _FEW_DROPPED < size / len(labels) < 1
            for fit, size in zip(fits, usual, strict=True)
        ]
        if not any(could):
            raise InputError(
                f"The atlas has {len(labels)} regions, but tables such as {example} have "
                f"{usual[0]} rows and {usual[1]} columns. Give the atlas that they were made with."
            )
        if sum(could) == 1 and any(fits):
            return AXES[fits[1]]
    short = int(usual[1] < usual[0])
    shortfalls = 1 - sizes[1 - short] / np.quantile(sizes[1 - short], 0.9, method="higher")
    is_time = (shortfalls > _FEW_DROPPED).sum() >= max(2, len(grids) / 20)
    is_time |= np.mean(shortfalls > _MANY_DROPPED) > 0.25
    is_time |= usual[short] < _SHORTEST_SCAN and (shortfalls > 0).any()
    if is_time and np.mean(sizes[short] == usual[short]) > _NEARLY_ALL:
        return AXES[short]
    raise InputError(
        f"Tables such as {example} have {usual[0]} rows and {usual[1]} columns, and nothing says "
        "which are the regions. Add --regions-in rows or --regions-in columns."
    )
