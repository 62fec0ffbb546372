"""An analysis' atlas: its regions' networks, and images of values in its regions."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import nibabel
import numpy as np
from nibabel.affines import apply_affine

from hmmfmri.analysis.networks import OTHER, find_networks
from hmmfmri.config import Settings
from hmmfmri.errors import InputError
from hmmfmri.inputs.images import named_atlas
from hmmfmri.inputs.images.atlas import Atlas, name_regions, read_atlas
from hmmfmri.inputs.images.labels import Region
from hmmfmri.inputs.images.templates import suits

_IN_THE_BRAIN = 0.85  # of an atlas' voxels lie in the template's brain, if it is in that space
_FARTHEST_MM = 25.0  # from a voxel to the sphere whose network it takes
_SMALLEST_NETWORK = 0.025  # of the regions; a smaller one is so noisy that it names every state
_SAMPLED_VOXELS = 100_000
# Seitzman's networks that go by another name, and the structures that stand for a network.
_SPHERES = {
    "DefaultMode": "Default",
    **dict.fromkeys(["SomatomotorDorsal", "SomatomotorLateral"], "Somatomotor"),
    "ParietoMedial": "Medial parietal",
    "MedialTemporalLobe": "Medial temporal",
    "unassigned": OTHER,
}
_STRUCTURES = {
    "cerebellum": "Cerebellum",
    **dict.fromkeys(["basalGanglia", "thalamus"], "Subcortical"),
    **dict.fromkeys(["hippocampus", "amygdala"], "Medial temporal"),
}


def sample(volume: np.ndarray, affine: np.ndarray, points: np.ndarray, outside: int) -> np.ndarray:
    """A volume's values at the voxels nearest to points in millimetres."""
    voxels = np.rint(apply_affine(np.linalg.inv(affine), points)).astype(int)
    inside = ((voxels >= 0) & (voxels < volume.shape)).all(axis=-1)
    voxels[~inside] = 0
    return np.where(inside, volume[tuple(np.moveaxis(voxels, -1, 0))], outside)


@dataclass(frozen=True)
class Anatomy:
    """Tables can have named regions without an atlas, or neither."""

    atlas: Atlas | None
    regions: dict[int, Region]  # by label
    may_be_mni: bool

    @classmethod
    def read(cls, settings: Settings, path: Path | None, spaces: Sequence[str]) -> Self:
        """`spaces` are those of the images, if the input was images."""
        atlas, labels = read_atlas(path) if path else None, settings.atlas_labels
        if path and not labels and not named_atlas.names_a_file(settings.atlas or "name"):
            labels = named_atlas.named_labels(path)
        may_be_mni = all(space.startswith("MNI152") for space in spaces)
        return cls(
            atlas, name_regions(atlas, labels), may_be_mni and bool(path and suits(path, "MNI152"))
        )

    @property
    def is_volume(self) -> bool:
        return self.atlas is not None and self.atlas.regions.ndim == 3

    def places(self, names: Sequence[str]) -> np.ndarray:
        """For each of the atlas' labels, its place among `names`, or -1."""
        places = {name: place for place, name in enumerate(names)}
        return np.array([places.get(region.name, -1) for region in self.regions.values()])

    @cached_property
    def _voxels(self) -> tuple[np.ndarray, np.ndarray]:
        """Some of the atlas' voxels: where they lie in millimetres, and their label's place."""
        assert self.atlas is not None
        voxels = np.argwhere(self.atlas.regions)
        voxels = voxels[:: 1 + len(voxels) // _SAMPLED_VOXELS]
        return apply_affine(self.atlas.geometry, voxels), self.atlas.regions[tuple(voxels.T)] - 1

    @cached_property
    def template(self) -> Any:
        """The MNI template, if the atlas is a volume that lies on it."""
        if not (self.is_volume and self.may_be_mni):
            return None

        from nilearn.datasets import load_mni152_template

        image = load_mni152_template()
        anatomy = sample(image.get_fdata(dtype=np.float32), image.affine, self._voxels[0], 0)
        return image if (anatomy > 0).mean() > _IN_THE_BRAIN else None

    def _nearest_networks(self) -> list[str]:
        """For each label, the network that most of its voxels lie nearest to."""
        from nilearn.datasets import fetch_coords_seitzman_2018
        from scipy.spatial import KDTree

        spheres = fetch_coords_seitzman_2018()
        pairs = zip(spheres.regions, spheres.networks, strict=True)
        own = [_STRUCTURES.get(where) or _SPHERES.get(name, name) for where, name in pairs]
        names, network = np.unique(find_networks([], own), return_inverse=True)
        points, labels = self._voxels
        distances, nearest = KDTree(np.asarray(spheres.rois)).query(points)
        votes, near = np.zeros((len(self.regions), len(names))), distances < _FARTHEST_MM
        np.add.at(votes, (labels[near], network[nearest[near]]), 1)
        return np.where(votes.any(axis=1), names[votes.argmax(axis=1)], OTHER).tolist()

    def networks(self, names: Sequence[str]) -> tuple[list[str], bool]:
        """The regions' networks, if they can be known, and whether that is from their places."""
        stated = {region.name: region.network for region in self.regions.values() if region.network}
        found = find_networks(names, [stated.get(name, "") for name in names if stated])
        if found or self.template is None:
            return found, False
        nearest = dict(zip(self.places(names).tolist(), self._nearest_networks(), strict=True))
        found = [nearest.get(place, OTHER) for place in range(len(names))]
        fewest = max(2, _SMALLEST_NETWORK * len(found))
        found = find_networks(names, [name * (found.count(name) >= fewest) for name in found])
        return found, bool(found)

    def image(self, values: np.ndarray, names: Sequence[str], titles: Sequence[str]) -> Any:
        """States x regions on the atlas' grid, with 0 outside the regions that are named."""
        if (atlas := self.atlas) is None:
            raise InputError("The regions' places are unknown. Run the analysis with --atlas.")
        by_label = np.column_stack([values, np.zeros(len(values))])[:, self.places(names)]
        by_label = np.nan_to_num(by_label).astype(np.float32)
        if maps := atlas.maps:
            flat = np.zeros((len(values), maps.size), np.float32)
            flat[:, maps.voxels] = by_label @ maps.weights
        else:
            flat = np.pad(by_label, ((0, 0), (1, 0)))[:, atlas.regions.ravel(order="F")]
        if not self.is_volume:
            axes = nibabel.cifti2.ScalarAxis(list(titles)), atlas.geometry
            dense = nibabel.Cifti2Image(flat, axes)
            dense.nifti_header.set_intent("ConnDenseScalar", name="ConnDenseScalar")
            return dense
        return nibabel.Nifti1Image(
            flat.T.reshape(*atlas.regions.shape, -1, order="F"), atlas.geometry
        )
