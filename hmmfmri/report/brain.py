"""Views of an atlas, drawn once, that any map of its regions then colours by indexing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from nibabel.affines import apply_affine
from PIL import Image, ImageDraw

from hmmfmri.report.colours import Scale
from hmmfmri.results.anatomy import Anatomy, sample

_PIXELS_PER_MM = 2  # about 300 dpi at a figure's full width
_SHADES = np.linspace(0.58, 1, 7)  # times 32 colours, and white, they fit in one PNG palette
_MNI_HEIGHTS = (-18, 0, 16, 34, 54)  # mm; the second cuts the subcortical nuclei
_STRIP_HEIGHT = 64  # pixels, about as many as it is shown with
_MNI_BOX = np.array([[-78.0, -112, -72], [78, 78, 86]])


class View(NamedTuple):
    """A picture in which each pixel holds a region's index, or -1, and a shade, or -1 outside."""

    name: str
    regions: np.ndarray
    shades: np.ndarray
    # For an atlas of maps, the indices are voxels', and this has voxels x maps weights.
    weights: np.ndarray | None = None

    def paint(self, values: np.ndarray, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
        """Palette indices and their palette, for one value a region."""
        colours = scale._replace(missing="#cfd2d6").palette
        palette = np.vstack([(colours * _SHADES[:, None, None]).reshape(-1, 3), [255, 255, 255]])
        if self.weights is not None:
            values = self.weights @ np.nan_to_num(values)
        levels = scale.indices(np.append(values, np.nan))[self.regions]
        return np.where(
            self.shades < 0, len(palette) - 1, self.shades * len(colours) + levels
        ), palette


def _shade(light: np.ndarray) -> np.ndarray:
    return np.rint(np.clip(light, 0, 1) * (len(_SHADES) - 1)).astype(np.int16)


def _plane(box: np.ndarray, height: float) -> np.ndarray:
    """The millimetre coordinates of an axial slice's pixels, front up and left on the left."""
    step = np.ptp(box[:, :2], axis=0).max() / 250
    (left, back, _), (right, front, _) = box
    x, y = np.meshgrid(np.arange(left, right, step), np.arange(front, back, -step))
    return np.stack([x, y, np.full_like(x, height)], axis=-1)


def _own_slices(volume: np.ndarray, affine: np.ndarray) -> list[View]:
    points = apply_affine(affine, np.argwhere(volume >= 0))
    voxel = np.abs(affine[:3, :3]).sum(axis=1)
    box = np.array([points.min(axis=0) - voxel / 2, points.max(axis=0) + voxel / 2])
    heights = np.unique(np.quantile(points[:, 2], [0.1, 0.3, 0.5, 0.7, 0.9], method="nearest"))
    slices = np.array([sample(volume, affine, _plane(box, height), -1) for height in heights])
    # With no anatomy to show, the outline of all slices together gives each one a ground.
    shades = np.where((slices >= 0).any(axis=0), len(_SHADES) - 1, -1)
    return [
        View(f"z = {z:.0f} mm", regions, shades) for z, regions in zip(heights, slices, strict=True)
    ]


def _template_slice(volume: np.ndarray, affine: np.ndarray, template: Any, height: int) -> View:
    plane = _plane(_MNI_BOX, height)
    regions = sample(volume, affine, plane, -1)
    anatomy = sample(template.get_fdata(dtype=np.float32), template.affine, plane, 0)
    shades = np.where(anatomy > 0, _shade(2.2 * anatomy - 0.9), -1)
    return View(f"z = {height} mm", regions, np.where(regions < 0, shades, len(_SHADES) - 1))


def _side_view(name: str, mesh: Any, regions: np.ndarray, side: int) -> View:
    """A mesh seen from the left (`side` -1) or the right (1), its near faces drawn last."""
    corners = np.asarray(mesh.coordinates, dtype=float)[mesh.faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = side * normals[:, 0] / np.linalg.norm(normals, axis=1)
    flat = corners[:, :, 1:] * [side, -1] * _PIXELS_PER_MM
    flat -= flat.min(axis=(0, 1))
    order = np.argsort(side * corners[:, :, 0].mean(axis=1))
    order = order[facing[order] > 0]
    picture = Image.new("I", tuple(np.ceil(flat.max(axis=(0, 1))).astype(int) + 1), -1)
    draw = ImageDraw.Draw(picture)
    for face, triangle in zip(order.tolist(), flat[order].reshape(-1, 6).tolist(), strict=True):
        draw.polygon(triangle, fill=face)
    faces = np.asarray(picture)
    a, b, c = regions[mesh.faces].T
    by_face = np.append(np.where(b == c, b, a), -1)
    return View(name, by_face[faces], np.append(_shade(facing), -1)[faces])


def _cortex(volume: np.ndarray, affine: np.ndarray) -> list[View]:
    """Lateral and medial views of both hemispheres; none if the atlas leaves most of them bare."""
    from nilearn.datasets import load_fsaverage

    meshes = load_fsaverage("fsaverage5")
    views = []
    for hemisphere, outward in (("left", -1), ("right", 1)):
        white, pial = (meshes[name].parts[hemisphere] for name in ("white_matter", "pial"))
        regions = np.full(len(pial.coordinates), -1)
        for depth in (0.5, 0.25, 0.75, 0, 1, -0.5, 1.5):  # mid-thickness first, then farther out
            points = white.coordinates + depth * (pial.coordinates - white.coordinates)
            regions = np.where(regions < 0, sample(volume, affine, points, -1), regions)
        if (regions >= 0).mean() < 0.6:
            return []
        sides = [("lateral", outward), ("medial", -outward)]
        for name, side in sides[::-outward]:
            views.append(_side_view(f"{hemisphere} {name}".capitalize(), pial, regions, side))
    return views


def atlas_views(anatomy: Anatomy, names: Sequence[str]) -> list[View]:
    """The best views of an atlas' volume; region `i` is `names[i]`.

    An atlas in MNI space is shown on the cortex, or on template slices if it is sparse. Any other
    is shown as its own slices. Maps are scaled to a peak of 1, and add up where they overlap.
    """
    if (atlas := anatomy.atlas) is None or not anatomy.is_volume:
        return []
    places = anatomy.places(names)
    if not (maps := atlas.maps):
        return _views(np.append(-1, places)[atlas.regions], atlas.geometry, anatomy.template)
    voxels = np.full(maps.size, -1)
    voxels[maps.voxels] = np.arange(len(maps.voxels))
    volume = np.where(atlas.regions > 0, voxels.reshape(atlas.regions.shape, order="F"), -1)
    views, peaks = [], maps.peaks()
    for view in _views(volume, atlas.geometry, anatomy.template):
        seen = np.unique(view.regions[view.regions >= 0])
        weights = np.zeros((len(seen), len(names)), np.float32)
        weights[:, places[places >= 0]] = (maps.weights[:, seen].T / peaks)[:, places >= 0]
        regions = np.where(view.regions < 0, -1, np.searchsorted(seen, view.regions))
        views.append(view._replace(regions=regions, weights=weights))
    return views


def _views(volume: np.ndarray, affine: np.ndarray, template: Any) -> list[View]:
    if template is None:
        return _own_slices(volume, affine)
    cortex = _cortex(volume, affine)
    heights = _MNI_HEIGHTS[1:2] if cortex else _MNI_HEIGHTS
    return cortex + [_template_slice(volume, affine, template, z) for z in heights]


def strip(views: Sequence[View]) -> View:
    """The views side by side in one small picture, which is quick to paint for every subject."""
    rows, parts, offset = np.arange(_STRIP_HEIGHT) + 0.5, [], 0
    for view in views:
        step = len(view.regions) / _STRIP_HEIGHT
        cells = np.ix_(
            (rows * step).astype(int), np.arange(0, view.regions.shape[1], step).astype(int)
        )
        regions = np.where(view.regions[cells] < 0, -1, view.regions[cells] + offset)
        parts.append(
            np.pad([regions, view.shades[cells]], ((0, 0), (0, 0), (2, 2)), constant_values=-1)
        )
        offset += 0 if view.weights is None else len(view.weights)
    weights = [view.weights for view in views if view.weights is not None]
    regions, shades = np.concatenate(parts, axis=2)
    return View("", regions, shades, np.vstack(weights) if weights else None)
