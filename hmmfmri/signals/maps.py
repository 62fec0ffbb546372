"""Spatial maps, and the regression of frames on them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

_BLOCK_VALUES = 4_000_000  # that are held at once beside the maps
_CLEAR = 0.2  # of its peak; weaker parts of a map are left out of its outline


@dataclass(frozen=True)
class Maps:
    """Weights on a flat grid, for only the voxels that some map holds."""

    size: int  # of the grid
    voxels: np.ndarray
    weights: np.ndarray  # maps x `voxels`

    @classmethod
    def of(cls, volumes: Iterable[np.ndarray], count: int, size: int) -> Self:
        """From one flat volume after another. NaN is no weight."""
        held, parts = np.zeros(size, bool), []
        for volume in volumes:
            own = (volume != 0) & np.isfinite(volume)
            parts.append((np.packbits(own), volume[own].astype(np.float32)))
            held |= own
        voxels = np.flatnonzero(held)
        weights = np.zeros((count, len(voxels)), np.float32)
        for row in weights[::-1]:  # Each part is freed as it is copied.
            bits, values = parts.pop()
            row[np.unpackbits(bits, count=size).view(bool)[voxels]] = values
        return cls(size, voxels, weights)

    def volume(self, number: int) -> np.ndarray:
        flat = np.zeros(self.size, np.float32)
        flat[self.voxels] = self.weights[number]
        return flat

    def peaks(self) -> np.ndarray:
        """Each map's largest absolute weight; 1 for an empty one."""
        return np.array([np.abs(row).max(initial=0) or 1 for row in self.weights])

    def strongest(self) -> np.ndarray:
        """For each voxel of the grid, the map (from 1) that is nearest to its peak, or 0."""
        best, regions = np.full(len(self.voxels), _CLEAR), np.zeros(self.size, np.uint16)
        for number, (row, peak) in enumerate(zip(self.weights, self.peaks(), strict=True), 1):
            share = np.abs(row) / peak
            regions[self.voxels[share > best]] = number
            np.maximum(best, share, out=best)
        return regions

    def within(self, mask: np.ndarray) -> Self:
        inside = mask[self.voxels]
        return (
            self
            if inside.all()
            else type(self)(self.size, self.voxels[inside], self.weights[:, inside])
        )

    def between(self, start: int, stop: int) -> Self:
        """On the grid of only these voxels."""
        own = slice(*np.searchsorted(self.voxels, [start, stop]))
        return type(self)(stop - start, self.voxels[own] - start, self.weights[:, own])

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """The weights in double precision, some voxels at a time."""
        step = max(_BLOCK_VALUES // len(self.weights), 1)
        for start in range(0, len(self.voxels), step):
            yield slice(start, start + step), self.weights[:, start : start + step].astype(float)

    def energy(self, counted: np.ndarray | None = None) -> np.ndarray:
        """Each map's sum of squares, over all of `voxels` or those that are counted."""
        parts = (
            block if counted is None else block * counted[part] for part, block in self.blocks()
        )
        return sum(
            (np.einsum("mv,mv->m", part, part) for part in parts), np.zeros(len(self.weights))
        )

    def solve(self, products: np.ndarray) -> np.ndarray:
        """Least squares, from frames x maps products with the weights. An empty map gets NaN."""
        gram = sum(
            (block @ block.T for _, block in self.blocks()), np.zeros((len(self.weights),) * 2)
        )
        norms = np.sqrt(np.where(np.diag(gram) > 0, np.diag(gram), 1))
        inverse = np.linalg.pinv(gram / np.outer(norms, norms), 1e-10, hermitian=True)
        return np.where(np.diag(gram) > 0, products / norms @ inverse / norms, np.nan)

    def products(self, frames: Iterable[np.ndarray], zero: float) -> tuple[np.ndarray, np.ndarray]:
        """Each flat frame's products with the weights, and which of `voxels` ever hold data.

        `zero` is the stored value that means none. A frame that lacks a voxel with data gets NaN.
        """
        frames, parts, lost = iter(frames), [], []
        step = max(_BLOCK_VALUES // max(len(self.voxels), 1), 1)
        empty, baseline = np.arange(len(self.voxels)), None
        while taken := [frame[self.voxels] for frame in islice(frames, step)]:
            block = np.array(taken, np.float32)
            for row in block:
                missing = None if np.isfinite(row.sum()) else ~np.isfinite(row)
                lost.append(None if missing is None else np.packbits(missing))
                if missing is not None:
                    row[missing] = zero
            empty = empty[(block[:, empty] == np.float32(zero)).all(axis=0)]
            # Single precision is enough for what is left once the large mean image is gone.
            baseline = np.median(block[:3], axis=0) if baseline is None else baseline
            block -= baseline
            parts.append(block @ self.weights.T)
        assert baseline is not None
        products = np.vstack(parts) + sum(block @ baseline[part] for part, block in self.blocks())
        has_data = np.ones(len(self.voxels), bool)
        has_data[empty] = False
        needed = np.packbits(has_data)
        products[[bits is not None and (bits & needed).any() for bits in lost]] = np.nan
        return products, has_data
