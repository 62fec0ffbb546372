"""Probabilistic atlases and group-ICA maps."""

import nibabel as nib
import numpy as np
import pytest
from nilearn.maskers import NiftiMapsMasker

from hmmfmri import parcellate
from hmmfmri.config import Settings
from hmmfmri.report.brain import atlas_views
from hmmfmri.report.colours import Scale
from hmmfmri.results.anatomy import Anatomy
from testbed.driver import finish
from tests.inputs.datasets import AFFINE, MNI, save

SHAPE = (14, 12, 10)
CENTRES = [(3, 3, 4), (10, 3, 5), (4, 8, 5), (9, 8, 4), (7, 6, 6)]


def blobs(shape=SHAPE, zoom=1):
    grid = np.moveaxis(np.indices(shape), 0, -1) / zoom
    maps = np.exp(-np.square(grid[..., None, :] - CENTRES).sum(axis=-1) / 8)
    return np.where(maps > 0.02, maps, 0)


def scan(seed=0, n_frames=80):
    generator = np.random.default_rng(seed)
    sources = generator.normal(0, 20, (n_frames, len(CENTRES)))
    return 900 + blobs() @ sources.T + generator.normal(0, 2, (*SHAPE, n_frames)), sources


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("case", ["plain", "ica", "masked", "finer", "scaled"])
def test_extraction_equals_nilearns(tmp_path, case):
    maps, affine, mask = blobs(), AFFINE, None
    if case == "ica":
        maps = maps + np.random.default_rng(1).normal(0, 0.1, maps.shape)
    if case == "finer":
        maps, affine = blobs((21, 18, 15), 1.5), AFFINE @ np.diag([2 / 3] * 3 + [1])
    if case == "masked":
        mask = save(tmp_path / "mask.nii", np.indices(SHAPE)[0] > 2)
    atlas, bold = save(tmp_path / "maps.nii.gz", maps, affine), tmp_path / "bold.nii.gz"
    nib.save(nib.Nifti1Image(scan()[0], AFFINE, dtype="i2" if case == "scaled" else "f4"), bold)
    # In single precision, nilearn's own rounding would exceed the tolerance on values near zero.
    masker = NiftiMapsMasker(atlas, mask_img=mask, standardize=None, dtype="float64")
    expected = masker.fit_transform(bold)
    np.testing.assert_allclose(parcellate(bold, atlas, mask=mask), expected, rtol=1e-4)


def test_cifti_maps_give_their_sources_under_their_names(tmp_path):
    generator = np.random.default_rng(0)
    vertices = nib.cifti2.BrainModelAxis.from_mask(np.ones(300, bool), name="cortex_left")
    maps, sources = generator.normal(size=(3, 300)), generator.normal(size=(40, 3))
    atlas, bold = tmp_path / "ica.dscalar.nii", tmp_path / "bold.dtseries.nii"
    nib.Cifti2Image(maps, (nib.cifti2.ScalarAxis(["vis", "motor", "dmn"]), vertices)).to_filename(
        atlas
    )
    axes = nib.cifti2.SeriesAxis(0, 1, 40), vertices[20:]
    nib.Cifti2Image(sources @ maps[:, 20:], axes).to_filename(bold)
    series = parcellate(bold, atlas)
    assert list(series) == ["vis", "motor", "dmn"]
    np.testing.assert_allclose(series, sources, atol=1e-4)


def test_a_map_without_data_is_missing_and_a_lost_voxel_costs_its_frame(dataset):
    values, sources = scan()
    values[blobs()[..., 0] > 0.3], values[9, 8, 4, 30] = np.nan, np.nan
    dataset.add(values=values)
    atlas = save(dataset.atlas.with_name("maps.nii"), blobs())
    (cleaned,) = dataset.clean(atlas=str(atlas), denoise="none")
    assert np.isnan(cleaned.series[:, 0]).all()
    assert np.flatnonzero(np.isnan(cleaned.series[:, 3])).tolist() == [30]
    assert np.corrcoef(cleaned.series[:30, 3], sources[:30, 3])[0, 1] > 0.99


def test_states_are_painted_with_the_maps(dataset):
    atlas = save(dataset.atlas.with_name(f"tpl-{MNI}_atlas-Blobs_probseg.nii.gz"), blobs())
    views = atlas_views(
        Anatomy.read(Settings(input="in", output="out", atlas=str(atlas)), atlas, ["T1w"]),
        list("12345"),
    )
    values = np.array([0, 1.0, 0, 0, 0])
    brightest = max((view.weights @ values).max() for view in views)
    assert brightest == pytest.approx(1)
    assert len(np.unique(views[2].paint(values, Scale.around_zero(values, 1))[0])) > 8  # it fades

    for number in (1, 2):
        dataset.add(f"sub-0{number}_task-rest", values=scan(number)[0], seed=number)
    options = ["--atlas", atlas, "--model", "gaussian", "--states", "2", "--setup", "plain"]
    page = finish("run", dataset.root, dataset.output, *options).layout.group_page.read_text(
        "utf-8"
    )
    assert "regressed on the maps of 5 regions" in page
    assert "z = " in page
