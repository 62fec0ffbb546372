"""Files that hold a scan again: runs joined end to end, and other reconstructions."""

from collections import defaultdict
from contextlib import suppress

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.folders import File
from hmmfmri.inputs.discovery.names import identity
from hmmfmri.inputs.tables.series import read_grid
from hmmfmri.inputs.tables.text import listing

_JOINED_OVER = ("run", "dir")
_VARIANTS = ("rec", "proc")  # BIDS' entities for one acquisition, processed in several ways


def _alike_but_for(keys: tuple[str, ...], files: list[File]) -> list[list[File]]:
    groups = defaultdict(list)
    for file in files:
        groups[frozenset(pair for pair in identity(file.entities) if pair[0] not in keys)].append(
            file
        )
    return [group for group in groups.values() if len(group) > 1]


def _adds_up(whole: File, parts: list[File]) -> bool:
    with suppress(InputError):  # the run's own job will give the reason
        shape, *shapes = (read_grid(file.path, count_rows=True).shape for file in (whole, *parts))
        return any(shape[axis] == sum(part[axis] for part in shapes) for axis in (0, 1))
    return False


def joined_tables(files: list[File], by_name: bool) -> list[File]:
    """Tables that lack the `run` or `dir` of others like them, and are as long as those together.

    With `by_name`, the tool is known to join runs, and no table is opened.
    """
    joined = []
    for group in _alike_but_for(_JOINED_OVER, files):
        for file in group:
            own = identity(file.entities)
            parts = {identity(x.entities): x for x in group if own < identity(x.entities)}
            if parts and (by_name or (len(parts) > 1 and _adds_up(file, list(parts.values())))):
                joined.append(file)
    return joined


def check_variants(files: list[File]) -> None:
    for group in _alike_but_for(_VARIANTS, files):
        if len({identity(file.entities) for file in group}) > 1:
            kinds = {
                f"{key}-{x.entities[key]}" for x in group for key in _VARIANTS if key in x.entities
            }
            raise InputError(
                f"{group[0].name} is one of several versions of a scan: {listing(sorted(kinds))}. "
                f"Leave all but one out, as with --exclude {max(kinds)}."
            )
