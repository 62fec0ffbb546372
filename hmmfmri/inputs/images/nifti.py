"""NIfTI files read one volume at a time, with their headers checked before memory is taken."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from isal import igzip, isal_zlib
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError

from hmmfmri.errors import InputError
from hmmfmri.inputs.reading import reading
from hmmfmri.limits import MAX_FRAMES, MAX_VOXELS

_GZIP_MAGIC = b"\x1f\x8b"
_BEST_COMPRESSION = 1032  # of deflate
_FRAMES_AT_ONCE = 16  # of an array whose time axis is fastest, they fill a cache line
_DAMAGE: tuple[Any, ...] = (EOFError, isal_zlib.error, HeaderDataError)


class Nifti:
    """An open image: `shape` and `affine` of its grid, and `n_frames` volumes."""

    def __init__(self, path: str | Path, file: IO[bytes], capacity: int) -> None:
        self.path, self._file = path, file
        header = self._read_header()
        dimensions = [int(size) for size in header["dim"][1 : 1 + max(header["dim"][0], 0)]]
        sizes = " x ".join(map(str, dimensions))
        if len(dimensions) < 3 or min(dimensions) < 1 or math.prod(dimensions[4:]) > 1:
            raise InputError(f"{path} is not a 3-D or 4-D image: its header says {sizes}.")
        self.shape = tuple(dimensions[:3])
        self.n_frames = math.prod(dimensions[3:])
        if math.prod(self.shape) > MAX_VOXELS or self.n_frames > MAX_FRAMES:
            raise InputError(
                f"{path} claims to be {sizes}, past the limits of {MAX_VOXELS:,} voxels and "
                f"{MAX_FRAMES:,} frames. Check that its header is not damaged."
            )
        with reading(path, KeyError, ValueError, OverflowError, HeaderDataError):
            self._dtype = header.get_data_dtype()
            self._offset = max(header.get_data_offset(), header.single_vox_offset)
            self.affine = header.get_best_affine()
            slope, intercept = header.get_slope_inter()
        self.slope, self.intercept = slope or 1.0, intercept or 0.0
        if self._dtype.kind not in "iuf":
            raise InputError(f"{path} does not hold real numbers. Convert it to float32.")
        if self._offset + math.prod(dimensions) * self._dtype.itemsize > capacity:
            raise InputError(f"{path} is cut short: it cannot hold {sizes}. Restore the file.")
        is_placed = header["sform_code"] > 0 or header["qform_code"] > 0
        if not (is_placed and np.isfinite(self.affine).all() and np.linalg.det(self.affine)):
            raise InputError(
                f"{path} has no valid orientation in its header, so left and right are unknown. "
                "Restore the file, or copy the header of the image that it was drawn on."
            )

    def _read_header(self) -> Any:
        block = self._file.read(Nifti1Header.sizeof_hdr)
        if block[344:347] == b"n+1" and len(block) == Nifti1Header.sizeof_hdr:
            return Nifti1Header(block, check=False)
        block += self._file.read(Nifti2Header.sizeof_hdr - len(block))
        if block[4:7] == b"n+2" and len(block) == Nifti2Header.sizeof_hdr:
            return Nifti2Header(block, check=False)
        raise InputError(
            f"{self.path} is {'not a NIfTI image' if block else 'empty'}. Restore the file."
        )

    @property
    def stored_zero(self) -> float:
        """The stored value that stands for 0."""
        exact = -self.intercept / self.slope
        return exact if self._dtype.kind == "f" else round(exact)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        if (self.slope, self.intercept) == (1.0, 0.0):
            return values
        return values * self.slope + self.intercept

    def frames(self) -> Iterator[np.ndarray]:
        """Each volume as stored: flat, first axis fastest, unscaled and read-only."""
        self._file.seek(self._offset)
        size = math.prod(self.shape) * self._dtype.itemsize
        for number in range(self.n_frames):
            content = self._file.read(size)  # isal's readinto would read and then copy
            if len(content) != size:
                raise EOFError(f"it ends in volume {number + 1} of {self.n_frames}")
            yield np.frombuffer(content, self._dtype)
        self._file.read(1)  # reaching the end has gzip verify its checksum


class _InMemory(Nifti):
    """A nibabel image, read as a file would be."""

    def __init__(self, image: Any) -> None:
        self.path, self.affine, self._image = name_of(image), image.affine, image
        if image.ndim < 3 or math.prod(image.shape[4:]) > 1 or image.affine is None:
            raise InputError(f"{self.path} is not a 3-D or 4-D image with an affine.")
        self.shape, self.n_frames = image.shape[:3], math.prod(image.shape[3:])
        self.slope, self.intercept = 1.0, 0.0
        self._values = np.asanyarray(image.dataobj).reshape(*self.shape, -1)
        self._dtype = np.result_type(self._values.dtype, np.uint8)

    def frames(self) -> Iterator[np.ndarray]:
        for start in range(0, self.n_frames, _FRAMES_AT_ONCE):
            block = self._values[..., start : start + _FRAMES_AT_ONCE]
            yield from (
                np.asfortranarray(block, self._dtype).reshape(-1, block.shape[3], order="F").T
            )


def is_image(source: Any) -> bool:
    """Whether this is a nibabel image, and not a path."""
    if not hasattr(source, "dataobj") and not isinstance(source, str | os.PathLike):
        raise InputError(
            f"An image must be a path or a nibabel image; got {type(source).__name__}."
        )
    return hasattr(source, "dataobj")


def name_of(source: Any) -> Path:
    """What messages call a file or an image."""
    return Path((source.get_filename() or "The image in memory") if is_image(source) else source)


@contextmanager
def open_nifti(path: Any) -> Iterator[Nifti]:
    """Open a file, or a nibabel image."""
    if is_image(path):
        yield _InMemory(path)
        return
    with reading(path, *_DAMAGE), Path(path).open("rb") as file:
        size = Path(path).stat().st_size
        if file.peek(2)[:2] == _GZIP_MAGIC:
            with igzip.open(file) as inflated:
                yield Nifti(path, inflated, size * _BEST_COMPRESSION)
        else:
            yield Nifti(path, file, size)


def read_volume(path: Any) -> tuple[np.ndarray, np.ndarray]:
    """The values and the affine of an image of one volume, such as a mask."""
    with open_nifti(path) as image:
        if image.n_frames != 1:
            raise InputError(
                f"{image.path} holds {image.n_frames} volumes, and a mask must be one."
            )
        (values,) = map(image.scaled, image.frames())
    return values.reshape(image.shape, order="F"), image.affine
