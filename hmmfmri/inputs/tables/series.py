"""Region series that other tools wrote: text, `.npy`, `.mat`, NIfTI and CIFTI parcel series."""

from collections.abc import Container
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.reading import reading
from hmmfmri.inputs.tables import titles
from hmmfmri.inputs.tables.sheet import Grid, floats, read_sheet, rises_evenly
from hmmfmri.inputs.tables.text import is_number, listing
from hmmfmri.limits import MAX_FRAMES, MAX_REGIONS, MAX_TABLE_BYTES

_ARRAYS = (".npy", ".mat", ".nii", ".nii.gz")
_ENOUGH_FRAMES = 20  # for no signal to rise evenly, or to equal the others' mean, by chance
_ROUNDING = 1e-3  # of a column's spread; what saving a table as text may cost


class Series(NamedTuple):
    values: np.ndarray  # frames x regions, NaN where missing
    names: list[str] | None  # of the regions
    times: np.ndarray  # the first two of an index of frames, if there is one
    is_seconds: bool  # whether its title says so


def _read_npy(path: str | Path) -> Any:
    with reading(path, ValueError, EOFError, SyntaxError, TokenError, OverflowError, TypeError):
        return np.load(path, mmap_mode="r", allow_pickle=False)


def _read_mat(path: str | Path) -> Any:
    from scipy.io import loadmat, matlab, whosmat

    damage = (ValueError, TypeError, IndexError, matlab.MatReadError)
    with reading(path, *damage), Path(path).open("rb") as file:
        if matlab.matfile_version(file)[0] > 1:
            raise InputError(f"{path} is in MATLAB's format 7.3. Save it with `save -v7`.")
        tables = {
            name: shape for name, shape, _ in whosmat(file) if len(shape) == 2 and min(shape) > 1
        }
        if len(tables) != 1:
            raise InputError(
                f"{path} must hold one table of numbers, and holds {listing(tables) or 'none'}. "
                "Save the series alone."
            )
        ((name, shape),) = tables.items()
        _check_bytes(path, shape)
        return loadmat(file, variable_names=[name])[name]


def _read_nifti(path: str | Path) -> Any:
    """GIFT saves its time courses as an image of two dimensions."""
    import nibabel

    with reading(path, ValueError, EOFError, nibabel.filebasedimages.ImageFileError):
        image: Any = nibabel.load(path)
        if sum(size > 1 for size in image.shape) != 2:
            raise InputError(f"{path} is an image, and not a table. Leave --timeseries out.")
        _check_bytes(path, image.shape)
        return np.squeeze(image.dataobj)


def _check_bytes(path: str | Path, shape: tuple[int, ...]) -> None:
    if 8 * np.prod(shape, dtype=float) > MAX_TABLE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_TABLE_BYTES:,} bytes.")


def _read_array(path: str | Path) -> tuple[Any, Grid]:
    name = str(path).lower()
    if name.endswith(".ptseries.nii"):
        from hmmfmri.inputs.images.cifti import open_cifti

        with open_cifti(path, "ptseries") as (data, _, parcels):
            return np.asarray(data), Grid(data.shape, None, parcels.name.tolist(), "time")
    read = {"npy": _read_npy, "mat": _read_mat}.get(name[-3:], _read_nifti)
    values = read(path)
    if not isinstance(values, np.ndarray) or values.ndim != 2 or values.dtype.kind not in "iuf":
        raise InputError(f"{path} must hold one 2-D array of real numbers.")
    return values, Grid((len(values), values.shape[1]))


def read_grid(
    path: str | Path,
    regions_in: str | None = None,
    regions: Container[str] = (),
    *,
    count_rows: bool,
) -> Grid:
    """A table's layout, without parsing its text. Unless `count_rows`, its top may be enough."""
    if str(path).lower().endswith(_ARRAYS):
        return _read_array(path)[1]
    return read_sheet(path, regions_in, regions, whole=count_rows).grid


def read_series(path: str | Path, regions_in: str, regions: Container[str] = ()) -> Series:
    """One run's table. `regions` are names, folded, that are known to be regions'."""
    if str(path).lower().endswith(_ARRAYS):
        array, grid = _read_array(path)
        _check_size(path, grid, regions_in)
        values = np.array(array, float)
    else:
        body, columns, grid = read_sheet(path, regions_in, regions, whole=True)
        _check_size(path, grid, regions_in)
        for row in filter(body.is_empty, range(len(body.rows))):
            raise body.fault(
                row,
                "the row is empty, which may be a spacer or missing data. "
                "Delete it, or fill it with n/a.",
            )
        body.check_width(len(body.header) or columns[-1] + 1, range(len(body.rows)))
        values = body.numbers(columns)
    index, names = grid.row_names, grid.column_names
    if regions_in == "rows":
        values, index, names = values.T, names, index
    _check_is_signal(path, values)
    times = (
        floats(index) if index and len(index) > 1 and all(map(is_number, index)) else np.empty(0)
    )
    first = np.array([times[0], times[0] + np.diff(times).min()]) if len(times) else times
    is_seconds = regions_in == "columns" and grid.index_title in titles.SECONDS
    return Series(_restore_gaps(path, values, times), names, first, is_seconds)


def _check_size(path: str | Path, grid: Grid, regions_in: str) -> None:
    frames, regions = grid.shape[:: -1 if regions_in == "rows" else 1]
    if not (0 < frames <= MAX_FRAMES and 0 < regions <= MAX_REGIONS):
        raise InputError(
            f"{path} has {frames:,} frames and {regions:,} regions; the limits are "
            f"{MAX_FRAMES:,} and {MAX_REGIONS:,}. Check --regions-in."
        )


def _check_is_signal(path: str | Path, values: np.ndarray) -> None:
    """Refuse what no title has given away: connectivity, a clock, or a summary of the regions."""
    frames, regions = values.shape
    values = np.where(np.abs(values) < 1e30, values, np.nan)
    if frames == regions > 2 and np.isfinite(values).any():
        asymmetry = np.abs(values - values.T)
        is_mirrored = not (asymmetry > _ROUNDING * np.nanmax(np.abs(values))).any()
        triangles = (np.nan_to_num(np.triu(each, 1)).any() for each in (values, values.T))
        if is_mirrored or not all(triangles):
            raise InputError(
                f"{path} is a matrix of regions by regions, such as their correlations, and not a "
                "time series. Name the series with --timeseries."
            )
    if frames < _ENOUGH_FRAMES:
        return
    for column in np.flatnonzero((np.diff(values[:_ENOUGH_FRAMES], axis=0) > 0).all(axis=0)):
        if rises_evenly(values[:, column]):
            raise InputError(
                f"Region {column + 1} of {path} rises evenly, as time does. Title that column "
                "`time`, or remove it."
            )
    for edge in (0, regions - 1) if regions > 3 else ():
        if _is_mean(values[:, edge], np.delete(values, edge, axis=1)):
            raise InputError(
                f"Region {edge + 1} of {path} is the mean of the others. Title that column "
                "`mean`, or remove it."
            )


def _is_mean(own: np.ndarray, others: np.ndarray) -> bool:
    """Or their sum. It is not, where all regions move as one, as under a huge spike."""
    rows = np.isfinite(own)
    own, others = own[rows], others[rows][:, np.isfinite(others[rows]).all(axis=0)]
    if min(others.shape) < 3:
        return False
    with np.errstate(all="ignore"):
        likeness = np.corrcoef([own, others.sum(axis=1), others[:, 0]])[0]
    return bool(likeness[1] > 1 - _ROUNDING**2 and likeness[2] < 1 - _ROUNDING)


def _restore_gaps(path: str | Path, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Put back, as censored frames, those that an index of frames or times skips."""
    if not len(times):
        return values
    with np.errstate(all="ignore"):
        steps = np.diff(times)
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
