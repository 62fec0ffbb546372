"""Atlases: an image of labels, or a stack of maps such as a group ICA's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.cifti2 import Cifti2Image, LabelAxis

from hmmfmri.errors import InputError
from hmmfmri.inputs.discovery.names import label, parse_name
from hmmfmri.inputs.images.cifti import open_cifti
from hmmfmri.inputs.images.labels import Region, labels_beside, name_labels, read_labels
from hmmfmri.inputs.images.nifti import is_image, name_of, open_nifti
from hmmfmri.limits import MAX_REGIONS
from hmmfmri.signals.maps import Maps

_WHOLE = 0.01  # how far a label that was saved as a float may be from its number
_ALIKE = 0.95  # the cosine between two volumes of one scan is higher, and between maps lower


@dataclass(frozen=True)
class Atlas:
    """`regions` holds each voxel's place in `labels`, from 1; 0 is background.

    For maps the labels count from 1, and `regions` says which map is strongest in each voxel.
    """

    path: Path
    labels: list[int]
    regions: np.ndarray
    geometry: Any  # a volume's affine, or a CIFTI file's grayordinates
    own_names: dict[int, Region]  # a CIFTI file carries them
    maps: Maps | None = None


def is_cifti(source: Any) -> bool:
    if is_image(source):
        return isinstance(source, Cifti2Image)
    return str(source).lower().endswith((".dlabel.nii", ".dscalar.nii", ".dtseries.nii"))


def _has_labels(source: Any) -> bool:
    if is_image(source):
        return isinstance(source.header.get_axis(0), LabelAxis)
    return str(source).lower().endswith(".dlabel.nii")


def atlas_entity(path: Path) -> str:
    """What output names call this atlas."""
    stem = re.sub(r"(\.dlabel|\.dscalar)?\.nii(\.gz)?$", "", path.name, flags=re.IGNORECASE)
    return label(parse_name(path.name).entities.get("atlas", stem))


def read_atlas(source: Any) -> Atlas:
    """From a file, or a nibabel image."""
    path = name_of(source)
    if not is_cifti(source):
        with open_nifti(source) as image:
            volumes = map(image.scaled, image.frames())
            if image.n_frames > 1:
                return _of_maps(path, volumes, image.n_frames, image.shape, image.affine, {})
            (values,) = volumes
            # Scaling to bytes moves each label by up to half a step.
            slack = max(_WHOLE, 0.501 * abs(image.slope) * (abs(image.slope) < 0.9))
            return _of_labels(path, values.reshape(image.shape, order="F"), slack, image.affine, {})
    if _has_labels(source):
        with open_cifti(source, "dlabel") as (data, maps, geometry):
            if len(maps) > 1:
                raise InputError(
                    f"{path} holds {len(maps)} parcellations. Keep one, as with `wb_command "
                    "-cifti-merge OUT.dlabel.nii -cifti IN.dlabel.nii -column 1`."
                )
            names = {int(key): Region(name) for key, (name, _) in maps.label[0].items()}
            return _of_labels(path, np.asarray(data[0]), _WHOLE, geometry, names)
    with open_cifti(source, "dscalar") as (data, maps, geometry):
        if len(maps) == 1:
            return _of_labels(path, np.asarray(data[0]), _WHOLE, geometry, {})
        names = {number: Region(name) for number, name in enumerate(maps.name.tolist(), 1)}
        return _of_maps(path, np.asarray(data), len(maps), (len(geometry),), geometry, names)


def _check_count(path: Path, count: int, kind: str) -> None:
    if not 0 < count <= MAX_REGIONS:
        raise InputError(f"{path} has {count:,} {kind}; an atlas needs 1 to {MAX_REGIONS:,}.")


def _of_labels(
    path: Path, values: np.ndarray, slack: float, geometry: Any, names: dict[int, Region]
) -> Atlas:
    flat = values.ravel(order="F")
    voxels = np.flatnonzero(np.abs(flat) > slack)  # NaN is background too
    found = flat[voxels].astype(float)
    whole = np.rint(found)
    if len(found) and not (
        0 < whole.min() <= whole.max() < 2**31 and np.allclose(found, whole, 0, slack)
    ):
        raise InputError(
            f"{path} is not a label image: it holds values that are negative or not whole. "
            "If it was resampled, do that by nearest neighbour."
        )
    labels, places = np.unique(whole.astype(np.int32), return_inverse=True)
    _check_count(path, len(labels), "labels")
    regions = np.zeros(flat.shape, np.uint16)
    regions[voxels] = places + 1
    return Atlas(path, labels.tolist(), regions.reshape(values.shape, order="F"), geometry, names)


def _of_maps(
    path: Path,
    volumes: Iterable[np.ndarray],
    count: int,
    shape: tuple[int, ...],
    geometry: Any,
    names: dict[int, Region],
) -> Atlas:
    _check_count(path, count, "maps")
    maps = Maps.of(volumes, count, int(np.prod(shape)))
    first, last = maps.volume(0), maps.volume(count - 1)
    if np.array_equal(first != 0, last != 0) and not (first % 1).any() and not (last % 1).any():
        raise InputError(
            f"{path} holds {count} volumes of labels, and not probabilistic maps. Keep one of them."
        )
    if np.vdot(first, last) >= _ALIKE * np.linalg.norm(first) * np.linalg.norm(last) > 0:
        raise InputError(
            f"The volumes of {path} are nearly the same, so they are not an atlas' maps."
        )
    regions = maps.strongest().reshape(shape, order="F")
    return Atlas(path, list(range(1, count + 1)), regions, geometry, names, maps)


def name_regions(atlas: Atlas | None, labels_file: Path | None) -> dict[int, Region]:
    """Each label's region, from the given table, or the one beside the atlas, or the atlas."""
    labels_file = labels_file or (labels_beside(atlas.path) if atlas else None)
    labels = atlas.labels if atlas else []
    named = read_labels(labels_file, labels) if labels_file else atlas.own_names if atlas else {}
    return name_labels(labels or sorted(named.keys() - {0}), named, labels_file)
