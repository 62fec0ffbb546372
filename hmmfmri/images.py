"""From a BOLD image to region means, in memory that does not grow with the run's length."""

import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from nibabel.dataobj_images import DataobjImage

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.names import parse_name
from hmmfmri.inputs.images.atlas import Atlas, is_cifti, name_regions, read_atlas
from hmmfmri.inputs.images.cifti import match_grayordinates, open_cifti
from hmmfmri.inputs.images.nifti import Nifti, name_of, open_nifti, read_volume
from hmmfmri.inputs.images.templates import check_template, space_of
from hmmfmri.signals.maps import Maps
from hmmfmri.signals.parcellate import RegionSums, nearest_voxels, on_grid

if TYPE_CHECKING:
    import pandas as pd

Image = str | os.PathLike[str] | DataobjImage

_SNAPSHOTS = 16
_SLICES = 5
_SLICE_PIXELS = 60
_BLOCK_VALUES = 4_000_000


class Parcellation(NamedTuple):
    means: np.ndarray  # frames x regions; NaN where a region has no finite voxel
    coverage: np.ndarray  # frames x regions: the fraction of the region behind each mean
    # Mosaics of a few frames. Which of them enter the mean image is known after censoring.
    snapshot_frames: np.ndarray = np.empty(0, int)
    snapshots: np.ndarray = np.empty((0, 0, 0), np.float32)
    label_image: np.ndarray = np.empty((0, 0), np.uint16)


def parcellate(
    bold: Image,
    atlas: Image,
    *,
    mask: Image | None = None,
    labels: str | Path | None = None,
) -> "pd.DataFrame":
    """Average a BOLD run over an atlas' regions, or regress it on its maps, with no denoising.

    Parameters
    ----------
    bold : path or nibabel image
        A 4-D NIfTI image, or a CIFTI `.dtseries.nii`. A path is read in far less memory.
    atlas : path or nibabel image
        Labels or 4-D maps on any grid in the same space, or a `.dlabel.nii` or `.dscalar.nii`.
    mask : path or nibabel image, optional
        A brain mask; voxels outside it are ignored, as are NaN voxels and, for labels, those that
        are always zero.
    labels : path, optional
        The regions' names. By default the BIDS table beside the atlas, or the labels' numbers.

    Returns
    -------
    pandas.DataFrame
        Frames x regions, in ascending order of label. A region with no voxel in the data is NaN.

    Examples
    --------
    >>> import nibabel
    >>> atlas = nibabel.Nifti1Image(np.int16([[[1, 1, 2]]]), np.eye(4))
    >>> bold = nibabel.Nifti1Image(np.arange(1.0, 7).reshape(1, 1, 3, 2), np.eye(4))
    >>> hmmfmri.parcellate(bold, atlas).to_dict("list")
    {'1': [2.0, 3.0], '2': [5.0, 6.0]}
    """
    import pandas as pd

    if "space" in (entities := parse_name(name_of(bold).name).entities) and not is_cifti(atlas):
        check_template(name_of(atlas), space_of(entities))
    image = read_atlas(atlas)
    regions = name_regions(image, Path(labels) if labels else None)
    means = parcellate_image(bold, image, mask).means
    return pd.DataFrame(means, columns=[region.name for region in regions.values()])


def parcellate_image(bold: Image, atlas: Atlas, mask: Image | None) -> Parcellation:
    if is_cifti(bold) != (atlas.regions.ndim == 1):
        raise InputError(
            f"{name_of(bold)} cannot be parcellated with {atlas.path}: a CIFTI series needs a "
            "CIFTI atlas, and a volume needs a volume."
        )
    if is_cifti(bold):
        result = _grayordinates(bold, atlas)
    else:
        with open_nifti(bold) as image:
            result = _volumes(image, atlas, mask)
    if not result.coverage.any():
        raise InputError(
            f"{atlas.path} misses the brain in {name_of(bold)}: no region holds a voxel with data. "
            "Check that both are in the same space."
        )
    return result


def _shares(parts: np.ndarray, wholes: np.ndarray, empty: float) -> np.ndarray:
    return np.divide(parts, wholes, out=np.full(parts.shape, empty), where=wholes > 0)


def _sizes(regions: np.ndarray, atlas: Atlas) -> np.ndarray:
    return np.bincount(regions[regions > 0], minlength=len(atlas.labels) + 1)[1:]


def _volumes(image: Nifti, atlas: Atlas, mask: Image | None) -> Parcellation:
    labelled = on_grid(atlas.regions, atlas.geometry, image.shape, image.affine)
    regions, pixels = labelled.ravel(order="F"), _mosaic(labelled, image.affine)
    inside = np.ones(len(regions), bool)
    if mask is not None:
        values, affine = read_volume(mask)
        inside = on_grid(values > 0, affine, image.shape, image.affine).ravel(order="F")
    shown = np.unique(np.linspace(0, image.n_frames - 1, _SNAPSHOTS).astype(int))
    snapshots = []

    def frames() -> Iterator[np.ndarray]:
        for number, frame in enumerate(image.frames()):
            if number in shown:
                snapshots.append(frame[pixels])
            yield frame

    in_view = _in_view(atlas, image)
    with np.errstate(all="ignore"):
        if atlas.maps:
            maps = _maps_on_grid(atlas, image)
            means, coverage = _regress(maps, inside, frames(), image.stored_zero)
            means, coverage = means * image.slope, coverage * in_view
        else:
            add_up = RegionSums(regions * inside, len(atlas.labels), image.stored_zero)
            sums, counts = map(np.array, zip(*map(add_up, frames()), strict=True))
            sums, counts = sums - add_up.empty() * image.stored_zero, counts - add_up.empty()
            # Scaling is linear, so it can wait until the voxels are averaged.
            means = image.scaled(_shares(sums, counts, np.nan))
            coverage = counts * _shares(in_view, _sizes(regions, atlas), 0.0)
        pictures = image.scaled(np.array(snapshots)).astype(np.float32)
    return Parcellation(means, coverage.astype(np.float32), shown, pictures, regions[pixels])


def _maps_on_grid(atlas: Atlas, image: Nifti) -> Maps:
    """By linear interpolation."""
    maps, shape = atlas.maps, atlas.regions.shape
    assert maps is not None
    if shape == image.shape and np.allclose(atlas.geometry, image.affine, atol=1e-4):
        return maps

    from scipy.ndimage import affine_transform

    mapping = np.linalg.solve(atlas.geometry, image.affine).round(9)
    volumes = (maps.volume(number).reshape(shape, order="F") for number in range(len(maps.weights)))
    moved = (affine_transform(each, mapping, output_shape=image.shape, order=1) for each in volumes)
    return Maps.of(
        (each.ravel(order="F") for each in moved), len(maps.weights), math.prod(image.shape)
    )


def _regress(
    maps: Maps, inside: np.ndarray, frames: Iterable[np.ndarray], zero: float
) -> tuple[np.ndarray, np.ndarray]:
    """Frames x maps weights, and the share of each map's sum of squares that has data."""
    used = maps.within(inside)
    products, has_data = used.products(frames, zero)
    weights = used.solve(products - zero * used.weights.sum(axis=1, dtype=float))
    coverage = _shares(used.energy(has_data), maps.energy(), 0.0)
    return np.where(coverage > 0, weights, np.nan), np.tile(coverage, (len(weights), 1))


def _in_view(atlas: Atlas, image: Nifti) -> np.ndarray:
    """The fraction of each region that lies in the image's field of view."""
    mapping = np.linalg.solve(image.affine, atlas.geometry)
    _, inside = nearest_voxels(atlas.regions.shape, mapping, image.shape)
    if inside.all():
        return np.ones(len(atlas.labels))
    if maps := atlas.maps:
        seen = np.broadcast_to(inside, atlas.regions.shape).ravel(order="F")[maps.voxels]
        return _shares(maps.energy(seen), maps.energy(), 0.0)
    return _sizes(atlas.regions * inside, atlas) / _sizes(atlas.regions, atlas)


def _mosaic(regions: np.ndarray, affine: np.ndarray) -> np.ndarray:
    """Flat indices of axial slices through the atlas, side by side; left is left, front is up."""
    from nibabel.orientations import io_orientation

    strides = np.cumprod([1, *regions.shape[:2]])
    lines = {}
    for axis, (direction, sense) in enumerate(io_orientation(affine)):
        line = np.arange(regions.shape[axis])
        if direction == 2:
            filled = np.flatnonzero(regions.any(axis=tuple({0, 1, 2} - {axis})))
            low, high = filled[[0, -1]] if len(filled) else line[[0, -1]]
            line = np.unique(np.linspace(low, high, _SLICES + 2)[1:-1].round().astype(int))
        else:
            line = line[:: -(-max(regions.shape) // _SLICE_PIXELS)]
        lines[direction] = line[:: -1 if sense < 0 else 1] * strides[axis]
    right, front, up = (lines.get(direction, np.zeros(1, int)) for direction in range(3))
    return front[::-1, None] + (up[:, None] + right).ravel()


def _grayordinates(bold: Image, atlas: Atlas) -> Parcellation:
    with open_cifti(bold, "dtseries") as (data, _, grayordinates):
        places = match_grayordinates(grayordinates, atlas.geometry)
        if places is None:
            raise InputError(
                f"{name_of(bold)} and {atlas.path} are on different meshes or voxel grids. "
                "Use an atlas of the data's density."
            )
        if atlas.maps:
            return _grayordinate_maps(data, places, atlas.maps)
        regions = np.where(places >= 0, atlas.regions[places], 0)
        sums = np.zeros((data.shape[0], len(atlas.labels)))
        counts = np.zeros(sums.shape)
        # CIFTI stores each grayordinate's series in one piece, so it is read in blocks of those.
        step = max(_BLOCK_VALUES // data.shape[0], 1)
        for start in range(0, len(regions), step):
            add_up = RegionSums(regions[start : start + step], len(atlas.labels))
            for number, frame in enumerate(np.array(data[:, start : start + step], order="C")):
                block_sums, block_counts = add_up(frame)
                sums[number] += block_sums
                counts[number] += block_counts
            counts -= add_up.empty()
    coverage = counts / _sizes(atlas.regions, atlas)
    return Parcellation(_shares(sums, counts, np.nan), coverage.astype(np.float32))


def _grayordinate_maps(data: Any, places: np.ndarray, maps: Maps) -> Parcellation:
    """The regression adds up over blocks of grayordinates, as that is how they are stored."""
    count, step = len(maps.weights), max(_BLOCK_VALUES // data.shape[0], 1)
    volumes = (np.where(places >= 0, maps.volume(number)[places], 0) for number in range(count))
    used = Maps.of(volumes, count, len(places))
    products, energy = np.zeros((data.shape[0], count)), np.zeros(count)
    for start in range(0, len(places), step):
        part = used.between(start, start + step)
        own, has_data = part.products(np.array(data[:, start : start + step], order="C"), 0.0)
        products, energy = products + own, energy + part.energy(has_data)
    coverage = _shares(energy, maps.energy(), 0.0)
    weights = np.where(coverage > 0, used.solve(products), np.nan)
    return Parcellation(weights, np.tile(coverage, (len(weights), 1)).astype(np.float32))
