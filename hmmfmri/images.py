"""From a BOLD image to region means, in memory that does not grow with the run's length."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.names import parse_name
from hmmfmri.inputs.images.atlas import Atlas, check_template, is_cifti, name_regions, read_atlas
from hmmfmri.inputs.images.cifti import match_grayordinates, open_cifti
from hmmfmri.inputs.images.nifti import Nifti, open_nifti, read_volume
from hmmfmri.signals.parcellate import RegionSums, nearest_voxels, on_grid

if TYPE_CHECKING:
    import pandas as pd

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
    bold: str | Path,
    atlas: str | Path,
    *,
    mask: str | Path | None = None,
    labels: str | Path | None = None,
) -> "pd.DataFrame":
    """Average a BOLD run over the regions of an atlas, with no denoising.

    Parameters
    ----------
    bold : path
        A 4-D NIfTI image, or a CIFTI `.dtseries.nii`.
    atlas : path
        A label image on any grid in the same space, or a CIFTI `.dlabel.nii`.
    mask : path, optional
        A brain mask; voxels outside it are ignored, as are NaN voxels.
    labels : path, optional
        The regions' names. By default the BIDS table beside the atlas, or the labels' numbers.

    Returns
    -------
    pandas.DataFrame
        Frames x regions, in ascending order of label. A region with no voxel in the data is NaN.
    """
    import pandas as pd

    if space := parse_name(Path(bold).name).entities.get("space"):
        check_template(Path(atlas), space)
    image = read_atlas(Path(atlas))
    regions = name_regions(image, Path(labels) if labels else None)
    means = parcellate_image(bold, image, mask).means
    return pd.DataFrame(means, columns=[region.name for region in regions.values()])


def parcellate_image(bold: str | Path, atlas: Atlas, mask: str | Path | None) -> Parcellation:
    if is_cifti(bold) != is_cifti(atlas.path):
        raise InputError(
            f"{bold} cannot be parcellated with {atlas.path}: a CIFTI series needs a .dlabel.nii "
            "atlas, and a volume needs a volume."
        )
    if is_cifti(bold):
        result = _grayordinates(bold, atlas)
    else:
        with open_nifti(bold) as image:
            result = _volumes(image, atlas, mask)
    if not result.coverage.any():
        raise InputError(
            f"{atlas.path} misses the brain in {bold}: no region holds a voxel with data. "
            "Check that both are in the same space."
        )
    return result


def _shares(parts: np.ndarray, wholes: np.ndarray, empty: float) -> np.ndarray:
    return np.divide(parts, wholes, out=np.full(parts.shape, empty), where=wholes > 0)


def _sizes(regions: np.ndarray, atlas: Atlas) -> np.ndarray:
    return np.bincount(regions[regions > 0], minlength=len(atlas.labels) + 1)[1:]


def _volumes(image: Nifti, atlas: Atlas, mask: str | Path | None) -> Parcellation:
    labelled = on_grid(atlas.regions, atlas.geometry, image.shape, image.affine)
    regions = labelled.ravel(order="F")
    voxel_share = _shares(_in_view(atlas, image), _sizes(regions, atlas), 0.0)
    pixels = _mosaic(labelled, image.affine)
    label_image = regions[pixels]
    if mask is not None:
        values, affine = read_volume(mask)
        regions = regions * on_grid(values > 0, affine, image.shape, image.affine).ravel(order="F")
    add_up = RegionSums(regions, len(atlas.labels))
    shown = np.unique(np.linspace(0, image.n_frames - 1, _SNAPSHOTS).astype(int))
    sums = np.empty((image.n_frames, len(atlas.labels)))
    counts = np.empty(sums.shape, np.int32)
    snapshots = []
    for number, frame in enumerate(image.frames()):
        sums[number], counts[number] = add_up(frame)
        if number in shown:
            snapshots.append(frame[pixels])
    with np.errstate(all="ignore"):
        # Scaling is linear, so it can wait until the voxels are averaged.
        means = _shares(sums, counts, np.nan) * image.slope + image.intercept
        pictures = (np.array(snapshots) * image.slope + image.intercept).astype(np.float32)
    return Parcellation(
        means, (counts * voxel_share).astype(np.float32), shown, pictures, label_image
    )


def _in_view(atlas: Atlas, image: Nifti) -> np.ndarray:
    """The fraction of each region that lies in the image's field of view."""
    mapping = np.linalg.solve(image.affine, atlas.geometry)
    _, inside = nearest_voxels(atlas.regions.shape, mapping, image.shape)
    if inside.all():
        return np.ones(len(atlas.labels))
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


def _grayordinates(bold: str | Path, atlas: Atlas) -> Parcellation:
    with open_cifti(bold, "dtseries") as (data, _, grayordinates):
        places = match_grayordinates(grayordinates, atlas.geometry)
        if places is None:
            raise InputError(
                f"{bold} and {atlas.path} are on different meshes or voxel grids. "
                "Use a dlabel atlas of the data's density."
            )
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
    coverage = counts / _sizes(atlas.regions, atlas)
    return Parcellation(_shares(sums, counts, np.nan), coverage.astype(np.float32))
