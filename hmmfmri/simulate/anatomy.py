"""The demo's head: nilearn's MNI template, and an atlas drawn on its grey matter."""

from typing import NamedTuple

import numpy as np

from hmmfmri.simulate.design import NETWORKS

_REACH = 30.0  # mm from a region's centre to its farthest voxel


class Anatomy(NamedTuple):
    """Three volumes on one grid."""

    intensity: np.ndarray
    brain: np.ndarray
    labels: np.ndarray
    affine: np.ndarray

    def coarser(self, step: int) -> "Anatomy":
        """The same head at every `step`-th voxel."""
        intensity, brain, labels = (volume[::step, ::step, ::step] for volume in self[:3])
        return Anatomy(intensity, brain, labels, self.affine @ np.diag([step, step, step, 1]))


class Region(NamedTuple):
    name: str
    network: str
    centre: tuple[int, int, int]


REGIONS = [
    Region(f"{hemisphere}_{network}_{part}", network, (sign * x, y, z))
    for hemisphere, sign in (("LH", -1), ("RH", 1))
    for network, parts in NETWORKS.items()
    for part, (x, y, z) in parts.items()
]


def draw_anatomy() -> Anatomy:
    """The template at 2 mm, each grey voxel labelled by the nearest of `REGIONS`, from 1."""
    from nilearn.datasets import load_mni152_gm_template, load_mni152_template
    from scipy.spatial import KDTree

    template = load_mni152_template(resolution=1)
    intensity = np.asarray(template.dataobj)
    grey = np.asarray(load_mni152_gm_template(resolution=1).dataobj) > 0.3
    head = Anatomy(intensity, intensity > 0.2, grey.astype(np.uint8), template.affine).coarser(2)

    voxels = np.argwhere(head.labels)
    positions = voxels @ head.affine[:3, :3].T + head.affine[:3, 3]
    distance, nearest = KDTree([region.centre for region in REGIONS]).query(positions)
    head.labels[tuple(voxels.T)] = np.where(distance <= _REACH, nearest + 1, 0)
    return head
