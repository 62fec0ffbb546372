"""Matching the regions of new data to those that a model was fitted to."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from hmmfmri.errors import InputError

MODELLED_SHARE = 0.9  # of the runs have to have a region, for it to be modelled
_SLACK_MM = 5.0


def check_same_atlas(names: Sequence[str], atlas: Sequence[str]) -> None:
    """Refuse region names that come from another atlas than the one that `atlas` lists."""
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"region {repeated[0]!r} appears twice; give each region one column")
    absent, unknown = sorted(set(atlas) - set(names)), sorted(set(names) - set(atlas))
    # A few named regions may be lost or added. Mere numbers mean something else in a longer list.
    slack = 0 if all(name.isdigit() for name in atlas) else len(atlas) // 10
    if len(absent) + len(unknown) > slack:
        details = [
            f"{len(found)} {what}, such as {found[0]!r}"
            for found, what in ((absent, "of the model's are missing"), (unknown, "are new to it"))
            if found
        ]
        raise InputError(
            f"the data's {len(names)} regions are not the {len(atlas)} of the model's atlas "
            f"({'; '.join(details)}); use the atlas and region names that it was fitted with"
        )


def check_enough_regions(found: int, size: int) -> None:
    """Refuse a run that lacks most of the regions: its states would be guesses."""
    if 2 * found < size:
        raise InputError(f"only {found} of {size} regions have a signal that varies")


def take_regions(run: np.ndarray, names: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """The columns of `run`, which are called `names`, in the order of `wanted`; NaN if absent."""
    places = {name: place for place, name in enumerate(names)}
    columns = np.array([places.get(name, -1) for name in wanted])
    taken = run[:, columns]
    taken[:, columns < 0] = np.nan
    return taken


def region_centres(regions: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Regions x 3, in millimetres, from a volume that numbers its regions 1, 2, ..."""
    voxels = np.nonzero(regions)
    numbers = regions[voxels] - 1
    sums = np.array([np.bincount(numbers, axis) for axis in voxels])
    with np.errstate(invalid="ignore"):
        return (sums / np.bincount(numbers)).T @ affine[:3, :3].T + affine[:3, 3]


def same_places(
    first: Mapping[str, Sequence[float]], second: Mapping[str, Sequence[float]]
) -> bool:
    """Whether nine in ten regions lie nearer to their namesake than to any other region.

    That holds for one atlas on another grid or template, and for no other atlas.
    """
    names = [name for name in first if name in second]
    if not names:
        return False
    one, other = (np.array([atlas[name] for name in names]) for atlas in (first, second))
    one, other = one - one.mean(axis=0), other - other.mean(axis=0)
    distances = np.square(other).sum(axis=1) - 2 * one @ other.T  # squared, less a row's constant
    # Regions that span both hemispheres all have their centre near the midline, hence the slack.
    return bool(np.mean(np.diag(distances) <= distances.min(axis=1) + _SLACK_MM**2) >= 0.9)
