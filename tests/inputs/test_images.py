"""Parcellating volumes and CIFTI series."""

import errno
import gzip
import tracemalloc

import nibabel as nib
import numpy as np
import pytest
from nibabel import cifti2

from hmmfmri import InputError, parcellate
from hmmfmri.inputs.images.nifti import Nifti
from tests.inputs.datasets import AFFINE, LABELS, MNI, confounds, save, volumes, write

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


def means(values):
    return np.column_stack([np.nanmean(values[n == LABELS], axis=0) for n in (2, 5, 9, 200)])


def nilearn_means(bold, atlas):
    from nilearn.maskers import NiftiLabelsMasker

    return NiftiLabelsMasker(atlas, standardize=None).fit_transform(bold)


def test_haxby_equals_nilearn(shared_data):
    bold = next((shared_data / "haxby2001").rglob("*run-01*bold.nii.gz"))
    atlas = shared_data / "atlases" / "haxby_hoc_25mm.nii.gz"
    image = nib.load(bold)
    floats = nib.Nifti1Image(image.get_fdata(), image.affine)
    np.testing.assert_allclose(parcellate(bold, atlas), nilearn_means(floats, atlas), rtol=1e-5)


@pytest.mark.parametrize("angle", [0, 0.2])
def test_an_atlas_on_another_grid_equals_nilearn(shared_data, tmp_path, angle):
    atlas = next((shared_data / "atlases").glob("*100Parcels*NLin6Asym*"))
    affine = np.diag([5.3, 5.3, 5.9, 1])
    affine[:2, :2] = 5.3 * np.array(
        [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    )
    affine[:3, 3] = [-80.23, -125.17, -60.31]
    values = np.random.default_rng(0).normal(100, 10, (36, 42, 26, 3))
    bold = save(tmp_path / "bold.nii.gz", values, affine)
    np.testing.assert_allclose(parcellate(bold, atlas), nilearn_means(bold, atlas), rtol=1e-5)


@pytest.mark.parametrize("extension", [".nii", ".nii.gz"])
@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("dtype", ["<i2", ">i2", "u1", "<f8"])
def test_scaled_integers_and_every_container(dataset, tmp_path, extension, kind, dtype):
    header = kind.header_class(endianness=">" if ">" in dtype else "<")
    path = tmp_path / f"bold{extension}"
    nib.save(kind(volumes(n_frames=4), AFFINE, header, dtype=np.dtype(dtype)), path)
    stored = nib.load(path)
    assert (stored.dataobj.slope != 1) == ("f" not in dtype)
    np.testing.assert_allclose(parcellate(path, dataset.atlas), means(stored.get_fdata()), 1e-6)


def test_nan_voxels_are_not_zeros_and_an_empty_region_keeps_its_column(dataset, tmp_path):
    values = volumes()
    values[1, :2] = np.nan
    expected = means(values)
    values[LABELS == 5], expected[:, 1] = np.nan, np.nan
    series = parcellate(save(tmp_path / "bold.nii", values), dataset.atlas)
    assert list(series) == ["2", "5", "9", "200"]
    np.testing.assert_allclose(series, expected, rtol=1e-6)


def test_mask_and_field_of_view_set_the_coverage(dataset):
    values = volumes()
    image = dataset.add(values=values[:6])  # half of region 9, none of region 200
    mask = np.ones((6, 5, 4))
    mask[1, :, 1:], mask[2, :, 1:], mask[3, :, 0] = 0, 0, 0
    save(image.with_name(image.name.replace("preproc_bold", "brain_mask")), mask)
    (cleaned,) = dataset.clean(denoise="none")
    np.testing.assert_allclose(cleaned.coverage, [0.25, 0.875, 0.5, 0])
    assert np.isnan(cleaned.series).all(axis=0).tolist() == [True, False, False, True]
    inside = values[:6][(LABELS[:6] == 5) & (mask > 0)]
    np.testing.assert_allclose(cleaned.series[:, 1], inside.mean(axis=0), rtol=1e-6)


def test_a_region_of_one_voxel_is_valid(dataset):
    labels = LABELS.copy()
    labels[0, 0, 0] = 1
    save(dataset.atlas, labels)
    dataset.add()
    np.testing.assert_array_equal(dataset.clean(denoise="none")[0].series[:, 0], volumes()[0, 0, 0])


def test_a_voxel_that_drops_out_makes_no_step(dataset):
    values = volumes()
    values[1, 0, 0] += 5000
    values[1, 0, 0, 40] = np.nan
    dataset.add(values=values)
    (cleaned,) = dataset.clean(denoise="none")
    assert np.isnan(cleaned.series[40]).all()
    assert cleaned.n_frames_kept == 79


def test_an_atlas_that_misses_the_brain(dataset):
    dataset.add()
    save(dataset.atlas, LABELS, nib.affines.from_matvec(2 * np.eye(3), [500, 0, 0]))
    assert "misses the brain" in dataset.clean()[0].reason


def test_the_overlay_has_left_on_the_left_and_the_front_on_top(dataset):
    values = volumes()
    values[:, -1] += 1000
    flipped = nib.affines.from_matvec(np.diag([-2.0, 2, 2]), [14, 0, 0])
    save(dataset.add(), values[::-1], flipped)
    (cleaned,) = dataset.clean()
    assert cleaned.label_image[0, :8].tolist() == [0, 1, 1, 2, 2, 3, 3, 4]
    assert cleaned.mean_image.mean(axis=1).argmax() == 0


def test_memory_does_not_grow_with_the_run(tmp_path):
    atlas = save(tmp_path / "atlas.nii", np.ones((40, 40, 40)))
    bold = save(tmp_path / "bold.nii.gz", np.ones((40, 40, 40, 200)))
    parcellate(bold, atlas)
    tracemalloc.start()
    parcellate(bold, atlas)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * 40**3 * 200 * 4


@pytest.mark.parametrize(
    ("shape", "cause"), [((30_000,) * 4, "past the limits"), ((400, 400, 400, 900), "cut short")]
)
def test_an_absurd_header_is_refused(dataset, tmp_path, shape, cause):
    header = nib.Nifti1Header()
    header.set_data_shape(shape)
    path = write(tmp_path / "bold.nii.gz", gzip.compress(header.binaryblock + bytes(100)))
    with pytest.raises(InputError, match=cause):
        parcellate(path, dataset.atlas)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"<html>Not found</html>",
        lambda content: content[:-2000],
        lambda content: content[:-8] + bytes(8),
        lambda content: content[:9000] + b"abcd" + content[9004:],
    ],
)
def test_a_damaged_image_costs_only_its_run(dataset, damage):
    dataset.add("sub-01_task-rest")
    image = dataset.add("sub-02_task-rest")
    write(image, damage(image.read_bytes()))
    good, bad = dataset.clean()
    assert not good.reason
    assert image.name in bad.reason
    assert not list((dataset.output / "sub-02").rglob("*.tsv"))


@pytest.mark.parametrize(
    "fault", [MemoryError(), OSError(errno.EIO, "I/O error"), OSError(errno.ENOSPC, "Disk full")]
)
@pytest.mark.parametrize("target", [(Nifti, "frames"), (np, "loadtxt")])
def test_a_fault_of_the_machine_leaves_nobody_out(dataset, monkeypatch, fault, target):
    def fail(*_, **__):
        raise fault

    dataset.add()
    manifest = dataset.plan()
    monkeypatch.setattr("hmmfmri.inputs.scan.scan", lambda _: manifest)
    monkeypatch.setattr(*target, fail)
    with pytest.raises(type(fault)):
        dataset.clean()
    assert not list(dataset.output.rglob("*cleaned*"))


def test_cifti_is_matched_by_vertex_and_voxel(dataset, shared_data):
    atlas = next((shared_data / "atlases").glob("*.dlabel.nii"))
    dlabel = nib.load(atlas)
    present = np.arange(dlabel.shape[1]) % 7 > 0  # as a series lacks the medial wall
    labels = np.asarray(dlabel.dataobj)[0, present]
    values = np.random.default_rng(0).standard_normal((80, len(labels)), np.float32)
    axes = cifti2.SeriesAxis(0, 1, 80), dlabel.header.get_axis(1)[present]
    name = "sub-01_task-rest_space-fsLR_den-91k_bold"
    dataset.add(table=confounds())
    cifti2.Cifti2Image(values, axes).to_filename(dataset.func(f"{name}.dtseries.nii"))
    (cleaned,) = dataset.clean(atlas=str(atlas), denoise="none")
    expected = np.column_stack([values[:, labels == n].mean(axis=1) for n in range(1, 117)])
    np.testing.assert_allclose(cleaned.series, expected, atol=1e-6)
    assert (dataset.manifest.regions[0], dataset.manifest.atlas_path) == ("HIP-rh", None)
    assert cleaned.tr == 2
    dataset.func(f"sub-01_task-rest_space-{MNI}_desc-preproc_bold.nii.gz").unlink()
    with pytest.raises(InputError, match=r"CIFTI series. Give a .dlabel.nii"):
        dataset.plan()
