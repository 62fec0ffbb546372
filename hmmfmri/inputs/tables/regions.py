"""Which region each of a table's columns is. Names and labels are matched, or refused."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product, takewhile
from pathlib import Path

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.images.labels import Region
from hmmfmri.inputs.tables.text import is_number, listing
from hmmfmri.inputs.tables.titles import counts_up, label_numbers
from hmmfmri.limits import MAX_REGIONS
from hmmfmri.store.manifest import Columns

_BACKGROUND = 0


def name_key(name: str) -> str:
    """A region's name without letter case; label 7.0 is label 7."""
    if is_number(name):
        return f"{float(name.replace(',', '.')):.12g}"
    return " ".join(name.split()).casefold()


def _words(name: str) -> tuple[str, ...]:
    """A name as it survives R and MATLAB, which change its marks and put X before a digit."""
    words = re.findall(r"[^\W\d_]+|\d+", re.sub(r"^[Xx](?=\d)", "", name).casefold())
    return tuple(word.lstrip("0") or "0" for word in words)


def _shared_start(names: list[tuple[str, ...]]) -> int:
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))


def _trimmed(words: list[tuple[str, ...]]) -> Iterator[list[tuple[str, ...]]]:
    """The names without more and more of the words that all of them begin or end with."""
    starts, ends = _shared_start(words), _shared_start([each[::-1] for each in words])
    for start, end in product(range(starts + 1), range(ends + 1)):
        yield [each[start : len(each) - end] for each in words]


def _by_name(own: list[str], names: list[str]) -> list[int] | None:
    """Each of the table's names' place among the atlas', if some spelling matches them all."""

    def spellings() -> Iterator[tuple[list, list]]:
        yield list(map(name_key, own)), list(map(name_key, names))
        ours, theirs = list(map(_words, own)), list(map(_words, names))
        # One side at a time, or LH_Vis_1 could pass for RH_Vis_1.
        yield from ((trimmed, theirs) for trimmed in _trimmed(ours))
        yield from ((ours, trimmed) for trimmed in _trimmed(theirs))

    for ours, theirs in spellings():
        places = {key: place for place, key in enumerate(theirs)}
        if len(places) == len(theirs) and len(set(ours)) == len(ours) and set(ours) <= set(places):
            return [places[key] for key in ours]
    return None


def _by_number(numbers: list[int], labels: list[int]) -> list[int | None] | None:
    """The same for numbers. A column that is no region, such as the background, has no place."""
    places = {label: place for place, label in enumerate(labels)}
    ordered, first = sorted(numbers), min(numbers)
    is_count = first in (0, 1) and ordered == list(range(first, first + len(numbers)))
    if is_count and len(numbers) == len(labels):
        return [number - first for number in numbers]
    if is_count:  # as fslmeants writes them; fewer would not say which regions are missing
        return list(map(places.get, numbers)) if ordered[-1] == labels[-1] else None
    # With a 0 and without the last label, they may be places, counted from 0.
    if set(numbers) <= {_BACKGROUND, *labels} and (first != _BACKGROUND or labels[-1] in numbers):
        return list(map(places.get, numbers))
    return None


def match_columns(
    headers: list[list[str] | None], sizes: list[int], atlas: dict[int, Region], example: str
) -> tuple[list[str], Columns]:
    """The regions' names, and what the tables call them."""
    own = _shared_names(headers)
    size = len(own) or Counter(sizes).most_common(1)[0][0]
    if size > MAX_REGIONS:
        raise InputError(
            f"{example} has {size:,} regions, past the limit of {MAX_REGIONS:,}. "
            "Check --regions-in."
        )
    orders = {tuple(map(name_key, header)) for header in headers if header}
    order = own if orders <= {tuple(map(name_key, own))} else []
    if not own:
        own = order = [str(number + 1) for number in range(size)]
    if not atlas:
        return own, Columns(own, [], order)
    names, numbers = [region.name for region in atlas.values()], label_numbers(own)
    is_unnamed = names == list(map(str, atlas))
    places: list | None = None if is_unnamed or all(map(is_number, own)) else _by_name(own, names)
    if places is None and numbers:
        places = _by_number(numbers, list(atlas))
    if places is None:
        raise _mismatch(own, atlas, example)
    found = dict(zip(places, own, strict=True))
    unused = [name for name, place in zip(own, places, strict=True) if place is None]
    return names, Columns([found.get(place, "") for place in range(len(names))], unused, order)


def _mismatch(own: list[str], atlas: dict[int, Region], example: str) -> InputError:
    if counts_up(own) and label_numbers(own):
        return InputError(
            f"The atlas has {len(atlas)} regions, but tables such as {example} have {len(own)}. "
            "Give the atlas that they were made with."
        )
    known = {
        name_key(text) for label, region in atlas.items() for text in (str(label), region.name)
    }
    strangers = [name for name in own if name_key(name) not in known] or own
    return InputError(
        f"{example} has regions that the atlas lacks: {listing(strangers, 5)}. Give the atlas that "
        "it was made with, and each label's name as the tables spell it with --atlas-labels."
    )


def _shared_names(headers: list[list[str] | None]) -> list[str]:
    """The commonest header, and after it the regions that only some like it have."""
    counts = Counter(tuple(header) for header in headers if header)
    names: dict[str, str] = {}
    for header, _ in counts.most_common():
        own = {name_key(name): name for name in header if name}
        is_alike = 2 * len(own.keys() & names.keys()) > len(own) and not counts_up(list(header))
        if not names or is_alike:
            names |= {key: name for key, name in own.items() if key not in names}
    if len(counts) > 1 and all(map(is_number, names)):
        return sorted(names, key=float)
    return list(names.values())


def align(
    path: str | Path, values: np.ndarray, names: list[str] | None, columns: Columns
) -> np.ndarray:
    """A table's columns in the cohort's order; NaN for a region that it lacks."""
    if not (names or columns.order):
        raise InputError(
            f"{path} has no header, and the other tables do not agree on the regions' order. "
            "Give it the regions' names."
        )
    width = len(columns.order) or sum(map(bool, columns.names)) + len(columns.unused)
    # Numbers that merely count say nothing about which regions are the missing ones.
    if values.shape[1] != width and (not names or counts_up(names)):
        raise InputError(
            f"{path} has {values.shape[1]} regions, where the cohort has {width}, and no names to "
            "match them by. Check that it has the same atlas and orientation as the others."
        )
    names = names or columns.order
    if names == columns.names:
        return values
    places = {name_key(name): place for place, name in enumerate([*columns.names, *columns.unused])}
    keys = list(map(name_key, names))
    if strangers := [
        name for name, key in zip(names, keys, strict=True) if not key or key not in places
    ]:
        raise InputError(
            f"{path} has regions that the other tables lack: {listing(map(repr, strangers), 5)}. "
            "Check that all were made with one atlas."
        )
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        raise InputError(f"{path} has several regions named {listing(repeated)}. Rename them.")
    aligned = np.full((len(values), len(columns.names) + len(columns.unused)), np.nan)
    aligned[:, [places[key] for key in keys]] = values
    for name, column in zip(columns.unused, aligned.T[len(columns.names) :], strict=True):
        if label_numbers([name]) != [_BACKGROUND] and len(np.unique(column[~np.isnan(column)])) > 1:
            raise InputError(
                f"{path} has a signal for label {name}, which the atlas lacks. Give the atlas that "
                "it was made with."
            )
    return aligned[:, : len(columns.names)]
