"""What users pass as labelled sequences: lists or tables of tokens, and their tags."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.hmm.runs import check_table, in_order

Symbol = str | int
Tokens = Sequence[Symbol] | np.ndarray
Tags = Sequence[Symbol | None] | np.ndarray


def sorted_symbols(symbols: Iterable[Any]) -> list[Symbol]:
    plain = [each.item() if isinstance(each, np.generic) else each for each in symbols]
    if wrong := [each for each in plain if not isinstance(each, str | int)]:
        raise InputError(f"Tokens and tags must be str or int; got {wrong[0]!r}.")
    return sorted(plain, key=lambda each: (isinstance(each, str), each))


def as_sequences(sequences: Any, has_channels: bool) -> list[Any]:
    """One table is one sequence if that has channels. Otherwise an array's rows are sequences."""
    is_one = hasattr(sequences, "columns") or (has_channels and getattr(sequences, "ndim", 0) == 2)
    return [sequences] if is_one else list(sequences)


def as_tokens(tokens: Any, names: list[str] | None) -> np.ndarray:
    """A list of tokens as objects, or a table as integers with -1 for what is missing."""
    if getattr(tokens, "ndim", 1) == 1:
        if isinstance(tokens, str) or not hasattr(tokens, "__len__") or not len(tokens):
            raise InputError(
                f"Each sequence must be a list of one or more tokens; got {tokens!r}. Reshape your "
                "data to a list of sequences."
            )
        if np.ma.is_masked(tokens):
            raise InputError("Only a frames x channels table of tokens can have missing values.")
        if not np.ndim(next(iter(tokens))):
            return np.array(tokens, object)
    array = check_table(in_order(tokens, names), "A sequence")
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), -1, array)
        if (array % 1).any():
            raise InputError("A sequence with several channels must be frames x channels integers.")
    return array.astype(np.int32)


def _as_tags(tags: Any) -> list[Any]:
    """None for whatever marks a missing value. Such a mark turns whole numbers into floats."""
    import pandas as pd

    cells: Any = np.ma.asarray(tags if np.ma.isMA(tags) else np.asarray(tags, object), object)
    if cells.ndim != 1:
        raise InputError(f"Each sequence needs a list of tags, one a frame; got {tags!r}.")
    known = cells.data.copy()
    known[cells.mask | pd.isna(known)] = None
    return [int(tag) if isinstance(tag, float) and tag.is_integer() else tag for tag in known]


def tagged(sequences: Any, tags: Any) -> tuple[list[Any], list[list[Any]]]:
    """The sequences, and each one's tags. One table may come with one list of tags."""
    if tags is None:
        raise InputError("SupervisedHMM requires y to be passed, but the target y is None.")
    tags = np.asarray(tags) if hasattr(tags, "__array__") and not np.iterable(tags) else tags
    listed = list(tags)
    if len(getattr(sequences, "shape", ())) == 2 and not any(map(np.ndim, listed[:1])):
        return [sequences], [_as_tags(tags if hasattr(tags, "ndim") else listed)]
    return as_sequences(sequences, False), list(map(_as_tags, listed))


def check_pairs(arrays: Sequence[np.ndarray], labels: Sequence[list[Any]]) -> None:
    if len(arrays) != len(labels):
        raise InputError(f"There are {len(arrays)} sequences but {len(labels)} lists of tags.")
    for index, (array, each) in enumerate(zip(arrays, labels, strict=True)):
        if len(array) != len(each):
            raise InputError(f"Sequence {index} has {len(array)} tokens but {len(each)} tags.")
