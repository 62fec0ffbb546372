"""Sums of voxels over regions, and atlases on other grids."""

import numpy as np


def nearest_voxels(
    shape: tuple[int, ...], mapping: np.ndarray, target_shape: tuple[int, ...]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each voxel's nearest index in a target grid, and whether it lies inside that grid.

    `mapping` is the affine from one grid's indices to the other's. The results broadcast to
    `shape`; they stay one-dimensional where the axes of the grids are parallel.
    """
    axes = np.ogrid[: shape[0], : shape[1], : shape[2]]
    indices, inside = [], np.ones((1, 1, 1), bool)
    for row, size in zip(mapping[:3], target_shape, strict=True):
        terms = (step * axis for step, axis in zip(row[:3], axes, strict=True) if abs(step) > 1e-9)
        # Halfway points are common between template grids; rounding noise must not split them.
        index = np.floor(sum(terms, np.full((1, 1, 1), row[3] + 0.5 + 1e-4)))
        inside = inside & (index >= 0) & (index < size)
        indices.append(index.clip(0, size - 1).astype(np.intp))
    return indices, inside


def on_grid(
    volume: np.ndarray, affine: np.ndarray, shape: tuple[int, ...], target_affine: np.ndarray
) -> np.ndarray:
    """A label volume on another grid, by nearest neighbour; 0 where it does not reach."""
    if volume.shape == shape and np.allclose(affine, target_affine, atol=1e-4):
        return volume
    indices, inside = nearest_voxels(shape, np.linalg.solve(affine, target_affine), volume.shape)
    return np.broadcast_to(volume[tuple(indices)] * inside, shape)


class RegionSums:
    """Sums frames over regions, touching only the voxels that a region holds.

    `regions` gives each voxel's region, from 1, or 0 for none.
    `zero` is the stored value of no data.
    """

    def __init__(self, regions: np.ndarray, n_regions: int, zero: float = 0.0) -> None:
        voxels = np.flatnonzero(regions)
        own = regions[voxels]
        self._voxels = voxels[np.argsort(own, kind="stable")]
        self._sizes = np.bincount(own, minlength=n_regions + 1)[1:]
        self._filled = np.flatnonzero(self._sizes)
        self._regions = regions[self._voxels] - 1
        self._empty = np.arange(len(voxels))  # the places that have held no data so far
        self._zero = zero
        self._starts = (np.cumsum(self._sizes) - self._sizes)[self._filled]

    def __call__(self, frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each region's sum over its finite voxels, and how many they are."""
        values = frame.take(self._voxels, mode="wrap")  # "wrap" skips the check of bounds
        sums, counts = np.zeros(len(self._sizes)), self._sizes
        if not len(values):
            return sums, counts
        self._empty = self._empty[values[self._empty] == self._zero]
        with np.errstate(invalid="ignore", over="ignore"):
            sums[self._filled] = np.add.reduceat(values, self._starts, dtype=np.float64)
            if not np.isfinite(sums).all():
                finite = np.isfinite(values)
                values[~finite] = 0
                sums[self._filled] = np.add.reduceat(values, self._starts, dtype=np.float64)
                counts = np.zeros_like(counts)
                counts[self._filled] = np.add.reduceat(finite, self._starts, dtype=counts.dtype)
        return sums, counts

    def empty(self) -> np.ndarray:
        """For each region, how many of its voxels were zero in every frame."""
        return np.bincount(self._regions[self._empty], minlength=len(self._sizes))
