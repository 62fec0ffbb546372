"""What users pass as runs: arrays, masked arrays, DataFrames, or one table with its lengths."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hmmfmri.errors import InputError

_LISTED = 5  # names in a message


class NotNumbersError(InputError, TypeError):
    """scikit-learn's tools expect a TypeError of a table that holds other things."""


def _dimensions(array: Any) -> int:
    return array.ndim if hasattr(array, "ndim") else np.asarray(array).ndim


def _is_table(runs: Any) -> bool:
    """Whether this is one run: anything of two dimensions, or a list of rows of numbers."""
    if isinstance(runs, list | tuple):
        return bool(runs) and isinstance(runs[0], list) and all(map(np.isscalar, runs[0]))
    return (hasattr(runs, "__array__") and _dimensions(runs) == 2) or hasattr(runs, "tocsr")


def as_list(runs: Any, lengths: Any = None) -> list[Any]:
    """One item a run. One table counts as one run, unless `lengths` cuts it as in hmmlearn."""
    if isinstance(runs, Mapping) and not _is_table(runs):
        raise InputError("runs must be a list, so that results have an order; give its values.")
    is_table = _is_table(runs)
    if lengths is None:
        if not is_table and (isinstance(runs, str) or not np.iterable(runs)):
            raise InputError(f"runs must be a list of frames x channels arrays; got {runs!r}.")
        return [runs] if is_table else list(runs)
    sizes, table = np.asarray(lengths), getattr(runs, "iloc", runs)
    if not (is_table and _are_lengths(sizes, np.shape(runs)[0])):
        raise InputError(
            "lengths must be whole numbers that add up to the rows of one frames x channels table. "
            "Otherwise give a list with one array for each run, and no lengths."
        )
    ends = np.cumsum(sizes, dtype=int)
    return [table[end - int(size) : end] for size, end in zip(sizes, ends, strict=True)]


def _are_lengths(sizes: np.ndarray, total: int) -> bool:
    is_numbers = sizes.ndim == 1 and sizes.dtype.kind in "iuf"
    return is_numbers and bool((sizes > 0).all() and not (sizes % 1).any() and sizes.sum() == total)


def without_targets(runs: Any, y: Any, lengths: Any) -> list[Any]:
    """As `as_list`, where `y` may be scikit-learn's targets or hmmlearn's lengths."""
    runs = runs if _is_table(runs) else as_list(runs)
    size = (
        runs.shape[0]
        if hasattr(runs, "shape")
        else len(runs if isinstance(runs, list) else np.asarray(runs))
    )
    is_target = y is None or np.asarray(y, object).shape[:1] == (size,)
    return as_list(runs, lengths if is_target else y)


def column_names(run: Any) -> list[str] | None:
    """A DataFrame's columns as text."""
    if not hasattr(run, "columns"):
        return None
    names = [str(name) for name in run.columns]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The column {repeated[0]!r} appears twice; give each its own name.")
    return names


def first_names(runs: Sequence[Any]) -> list[str] | None:
    """The columns of the first run that has any."""
    return next(filter(None, map(column_names, runs)), None)


def in_order(run: Any, names: Sequence[str] | None) -> Any:
    """A DataFrame with its columns in the order of `names`. An array is taken as it is."""
    own = column_names(run)
    if own is None or names is None or own == list(names):
        return run
    if set(own) != set(names):
        new, absent = (sorted(set(a) - set(b))[:_LISTED] for a, b in ((own, names), (names, own)))
        raise InputError(
            "The feature names should match those that were passed during fit: a run has the "
            f"unknown columns {new} and lacks {absent}. Rename them, or fill missing ones with NaN."
        )
    places = {name: place for place, name in enumerate(own)}
    return run.iloc[:, [places[name] for name in names]]


def _as_numbers(run: Any) -> np.ndarray:
    if hasattr(run, "tocsr"):
        raise TypeError("sparse input is not supported")
    array = np.asarray(run)
    if array.dtype.kind in "cmM":
        raise TypeError("Complex data not supported, and neither are dates")
    if array.dtype == object:
        import pandas as pd

        array = np.where(pd.isna(array), np.nan, array)
    if np.ma.is_masked(run):
        array = np.where(run.mask, np.nan, array)
    is_kept = array.dtype.kind in "iu" or array.dtype == np.float32
    return array if is_kept else array.astype(float, copy=False)


def check_table(run: Any, name: str) -> np.ndarray:
    """Frames x channels of integers or floats, with NaN for what is masked, None or `pd.NA`."""
    try:
        array = _as_numbers(run)
    except (TypeError, ValueError) as error:
        raise NotNumbersError(f"{name} is not an array of numbers: {error}") from error
    if array.ndim != 2:
        raise InputError(
            f"{name} has shape {array.shape}, not frames x channels. Reshape your data to a list "
            "with one such array for each run."
        )
    if not array.size:
        lacking = "feature(s)" if len(array) else "sample(s)"
        raise InputError(
            f"{name} has 0 {lacking} (shape={array.shape}) while a minimum of 1 is required."
        )
    if np.isinf(array).any():
        raise InputError(f"{name} holds infinite values; mark missing ones with NaN.")
    return array


def check_width(array: np.ndarray, n_channels: int, name: str, owner: str) -> None:
    if (width := array.shape[1]) != n_channels:
        raise InputError(
            f"{name} has {width} channels, not {n_channels}: X has {width} features, but {owner} "
            f"is expecting {n_channels} features as input."
        )


def check_runs(
    runs: Iterable[Any],
    n_channels: int | None = None,
    names: Sequence[str] | None = None,
    owner: str = "the model",
) -> list[np.ndarray]:
    """The runs as arrays of frames x channels. DataFrames follow `names`, or else the first one."""
    if not (runs := as_list(runs)):
        raise InputError("runs is empty; give a list of frames x channels arrays.")
    names, checked = first_names(runs) if names is None else names, []
    for index, run in enumerate(runs):
        checked.append(check_table(in_order(run, names), f"Run {index}"))
        check_width(checked[-1], n_channels or checked[0].shape[1], f"Run {index}", owner)
    return checked
