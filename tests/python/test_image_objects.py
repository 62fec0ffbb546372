"""Images in memory, and the states' maps as images."""

import nibabel
import numpy as np
import pytest

import hmmfmri
from hmmfmri.config import Settings
from hmmfmri.results.anatomy import Anatomy
from testbed.commands import QUICK, TABLES, write_tables
from testbed.driver import Analysis

AFFINE = np.diag([-2.0, 3, 4, 1])
GENERATOR = np.random.default_rng(0)
LABELS = GENERATOR.integers(7, size=(5, 6, 7)).astype(np.int16)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "regions", [LABELS, GENERATOR.normal(size=(5, 6, 7, 3))], ids=["labels", "maps"]
)
def test_images_in_memory_give_what_their_files_give(tmp_path, regions, order):
    arrays = {
        "bold": GENERATOR.normal(size=(5, 6, 7, 37)),
        "atlas": regions,
        "mask": 1.0 * (LABELS != 2),
    }
    images = {
        name: nibabel.Nifti1Image(np.asarray(each, order=order), AFFINE)
        for name, each in arrays.items()
    }
    for name, image in images.items():
        nibabel.Nifti1Image(image.dataobj, AFFINE).to_filename(tmp_path / f"{name}.nii.gz")
    expected = hmmfmri.parcellate(**{name: tmp_path / f"{name}.nii.gz" for name in images})
    np.testing.assert_allclose(hmmfmri.parcellate(**images), expected, atol=1e-6)
    with pytest.raises(hmmfmri.InputError, match="a path or a nibabel image; got ndarray"):
        hmmfmri.parcellate(arrays["bold"], images["atlas"])


def painted(path, values):
    anatomy = Anatomy.read(Settings(input="in", output="out", atlas=str(path)), path, [])
    return anatomy.image(values, [region.name for region in anatomy.regions.values()], list("abc"))


def test_an_image_of_maps_regresses_back_to_its_table(tmp_path):
    path, values = tmp_path / "maps.nii", GENERATOR.normal(size=(3, 4))
    nibabel.Nifti1Image(GENERATOR.normal(size=(5, 6, 7, 4)), AFFINE).to_filename(path)
    np.testing.assert_allclose(hmmfmri.parcellate(painted(path, values), path), values, atol=1e-4)


def test_a_cifti_atlas_gives_dense_scalars(shared_data, tmp_path):
    (path,), values = (
        (shared_data / "atlases").glob("*.dlabel.nii"),
        GENERATOR.normal(size=(3, 116)),
    )
    painted(path, values).to_filename(tmp_path / "maps.dscalar.nii")
    image, atlas = nibabel.load(tmp_path / "maps.dscalar.nii"), nibabel.load(path)
    assert image.header.get_axis(0).name.tolist() == list("abc")
    axes = nibabel.cifti2.SeriesAxis(0, 2, 3), image.header.get_axis(1)
    found = hmmfmri.parcellate(nibabel.Cifti2Image(image.get_fdata(), axes), atlas)
    np.testing.assert_allclose(found, values, atol=1e-5)


def test_subject_maps_are_written_on_request(tmp_path):
    source = write_tables(tmp_path / "in", n_subjects=4)
    nibabel.Nifti1Image(LABELS, AFFINE).to_filename(tmp_path / "atlas.nii")
    (tmp_path / "atlas.tsv").write_text(
        "index\tname\n" + "".join(f"{n}\t{name}\n" for n, name in enumerate("ABCDEF", 1))
    )
    command = "run", source, tmp_path / "out", *TABLES, *QUICK, "--subject-maps"
    with pytest.raises(hmmfmri.InputError, match="needs --atlas"):
        Analysis(*command)
    analysis = Analysis(*command, "--atlas", tmp_path / "atlas.nii").make("describe")
    image = nibabel.load(tmp_path / "out/sub-02/func/sub-02_model-gaussian_k-2_maps.nii.gz")
    own = np.load(analysis.results() / "subject_parameters.npz")["means"][1]
    assert np.array_equal(image.get_fdata()[LABELS == 3][0], own[:, 2])
