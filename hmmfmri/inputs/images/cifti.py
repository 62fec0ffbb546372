"""CIFTI files: dense series, parcel series, labels and maps."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
from nibabel import cifti2
from nibabel.arrayproxy import ArrayProxy
from nibabel.filebasedimages import ImageFileError
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from hmmfmri.errors import InputError
from hmmfmri.inputs.images.nifti import is_image, name_of
from hmmfmri.inputs.reading import reading
from hmmfmri.limits import MAX_FRAMES

# nibabel has no one error for a damaged XML extension.
_DAMAGE = (
    *(ImageFileError, HeaderDataError, WrapStructError, ExpatError, cifti2.Cifti2HeaderError),
    *(ValueError, LookupError, TypeError, AttributeError),
)
_AXES = {
    "dtseries": (cifti2.SeriesAxis, cifti2.BrainModelAxis),
    "ptseries": (cifti2.SeriesAxis, cifti2.ParcelsAxis),
    "dscalar": (cifti2.ScalarAxis, cifti2.BrainModelAxis),
    "dlabel": (cifti2.LabelAxis, cifti2.BrainModelAxis),
}


def _open(path: str | Path) -> tuple[Any, Any]:
    """nibabel's loader refuses the voxel sizes of 0 that Glasser's and Gordon's atlases have."""
    with Path(path).open("rb") as file:
        nifti = Nifti2Header.from_fileobj(file, check=False)
    found = [each for each in nifti.extensions if isinstance(each, cifti2.Cifti2Extension)]
    if nifti["magic"] != b"n+2" or not found:
        raise InputError(f"{path} is not a CIFTI-2 file, whatever its name says.")
    slope, intercept = nifti.get_slope_inter()
    shape, offset = nifti.get_data_shape()[4:], nifti.get_data_offset()
    if offset + math.prod(shape) * nifti.get_data_dtype().itemsize > Path(path).stat().st_size:
        raise InputError(f"{path} is cut short: it cannot hold {shape}. Restore it.")
    layout = shape, nifti.get_data_dtype(), offset, slope or 1.0, intercept or 0.0
    return ArrayProxy(str(path), layout, mmap=False), found[0].get_content()


@contextmanager
def open_cifti(source: Any, kind: str) -> Iterator[tuple[Any, Any, Any]]:
    """The unread rows x columns array of a file or an image of this kind, and its two axes."""
    path = name_of(source)
    with reading(path, *_DAMAGE):
        data, header = (source.dataobj, source.header) if is_image(source) else _open(path)
        if data.shape[0] > MAX_FRAMES:
            raise InputError(f"{path} is past the limit of {MAX_FRAMES:,} frames.")
        axes = tuple(header.get_axis(axis) for axis in range(len(data.shape)))
        if tuple(map(type, axes)) != _AXES[kind] or tuple(map(len, axes)) != data.shape:
            raise InputError(f"{path} is not a CIFTI {kind} file, whatever its name says.")
        yield data, axes[0], axes[1]


def match_grayordinates(data: Any, atlas: Any) -> np.ndarray | None:
    """Each grayordinate's place in the atlas (-1 for none), or None if their meshes differ."""
    meshes = data.nvertices.keys() & atlas.nvertices.keys()
    if any(data.nvertices[name] != atlas.nvertices[name] for name in meshes):
        return None
    has_voxels = data.affine is not None and atlas.affine is not None
    if has_voxels and not np.allclose(data.affine, atlas.affine, atol=1e-3):
        return None

    def places(axis: Any) -> Iterator[tuple[Any, ...]]:
        columns = axis.name.tolist(), axis.vertex.tolist(), axis.voxel.tolist()
        for name, vertex, voxel in zip(*columns, strict=True):
            yield (name, vertex) if vertex >= 0 else tuple(voxel)

    known = {place: index for index, place in enumerate(places(atlas))}
    return np.array([known.get(place, -1) for place in places(data)])
