"""Label images, region names and TemplateFlow."""

import io
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import requests

from hmmfmri import InputError
from hmmfmri.inputs.images.atlas import name_regions, read_atlas
from tests.inputs.datasets import AFFINE, LABELS, MNI, save, volumes, write


def test_labels_may_be_floats_near_integers(dataset):
    save(dataset.atlas, LABELS - 1e-4)
    assert read_atlas(dataset.atlas).labels == [2, 5, 9, 200]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (LABELS * 0.3, "not a label image"),
        (LABELS * 0, "0 labels"),
        (np.stack([LABELS] * 2, axis=3), "volumes of labels"),
        (np.random.default_rng(0).normal(500, 20, (*LABELS.shape, 9)), "nearly the same"),
        (np.arange(6000).reshape(60, 10, 10), "1 to 5,000"),
    ],
)
def test_what_is_no_atlas_is_refused(dataset, values, cause):
    with pytest.raises(InputError, match=cause):
        read_atlas(save(dataset.atlas, values))


@pytest.mark.parametrize(
    "text",
    [
        "index\tname\n0\tNone\n200\td\n2\ta\n5\tb\n9\tc\n",
        "\ufeffMy atlas;\r\n;\r\nName;Index\r\na;2\r\nb;5\r\n;\r\nc;9\r\nd;200\r\n",
        "2\ta\n5\tb\n9\tc\n200\td\n",
        "# A colour table\n2  a 1 2 3 0\n5  b 1 2 3 0\n9  c 1 2 3 0\n200 d 1 2 3 0\n",
        "a\n2 1 2 3 255\nb\n5 1 2 3 255\nc\n9 1 2 3 255\nd\n200 1 2 3 255\n",
    ],
)
def test_names_in_each_format(dataset, text):
    dataset.add()
    manifest = dataset.plan(atlas_labels=write(dataset.root / "names.txt", text))
    assert (manifest.regions, manifest.atlas_labels) == (list("abcd"), [2, 5, 9, 200])


def test_names_beside_the_atlas_are_made_distinct_and_must_be_complete(dataset):
    dataset.add()
    table = dataset.atlas.with_name("atlas-Toy_dseg.tsv")
    write(table, "index\tname\tnetwork\n2\ta\tX\n5\tA\tX\n9\tn/a\tn/a\n200\td\tY\n")
    manifest = dataset.plan()
    assert (manifest.regions, manifest.networks) == (["a_2", "A_5", "9", "d"], ["X", "X", "", "Y"])
    write(table, "index\tname\n0\ta\n1\tb\n2\tc\n3\td\n")
    with pytest.raises(InputError, match="no name for label 5, 9, 200"):
        dataset.plan()


def test_real_workbench_names_equal_the_dlabels(shared_data):
    folder = shared_data / "atlases"
    volume = read_atlas(next(folder.glob("*100Parcels*2009cAsym*")))
    names = name_regions(volume, next(folder.glob("*label.txt")))
    assert len(names) == 116
    assert names == name_regions(read_atlas(next(folder.glob("*.dlabel.nii"))), None)


@pytest.mark.parametrize(
    "name", ["tpl-MNI152NLin6Asym_atlas-A_dseg", "A_MNI152NLin6Asym_2mm", "A_order_FSLMNI152_2mm"]
)
def test_an_atlas_of_another_template_is_refused(dataset, name):
    dataset.add()
    atlas = save(dataset.atlas.with_name(f"{name}.nii.gz"), LABELS)
    with pytest.raises(InputError, match=f"in MNI152NLin6Asym, but the data are in {MNI}"):
        dataset.plan(atlas=str(atlas))


@pytest.fixture
def templateflow(tmp_path, monkeypatch):
    """A filled cache with no network behind it; gives the path of a Schaefer atlas in it."""

    def offline(*_, **__):
        raise requests.ConnectionError

    def path(template, size=100):
        stem = f"atlas-Schaefer2018_desc-{size}Parcels7Networks_dseg"
        folder = tmp_path / "templateflow" / f"tpl-{template}"
        names = "".join(f"{n}\t{template}{size}{n}\n" for n in (2, 5, 9, 200))
        write(folder / f"tpl-{template}_{stem}.tsv", "index\tname\n" + names)
        return folder / f"tpl-{template}_res-02_{stem}.nii.gz"

    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "templateflow"))
    monkeypatch.setattr(requests, "get", offline)
    for template in (MNI, "MNI152NLin6Asym"):
        save(path(template), LABELS)
        write(path(template, 400))
    return path


@pytest.mark.parametrize("space", [MNI, "MNI152NLin6Asym"])
@pytest.mark.parametrize("name", [None, "schaefer100", "Schaefer2018:100Parcels7Networks"])
def test_a_named_atlas_is_taken_in_the_space_of_the_data(dataset, templateflow, space, name):
    dataset.add(space=f"_space-{space}")
    manifest = dataset.plan(atlas=name)
    assert (manifest.atlas_path, manifest.atlas_name) == (templateflow(space), "Schaefer2018")
    assert manifest.regions[0] == f"{space}1002"


def test_a_named_atlas_is_downloaded_while_planning(dataset, templateflow, monkeypatch):
    dataset.add()
    with pytest.raises(InputError, match=r"could not be downloaded.*TEMPLATEFLOW_HOME"):
        dataset.plan(atlas="Schaefer400")
    reply = requests.Response()
    reply.status_code, reply.raw = 200, dataset.atlas.open("rb")
    monkeypatch.setattr(requests, "get", lambda *_, **__: reply)
    with reply.raw:
        assert dataset.plan(atlas="Schaefer400").regions[0] == f"{MNI}4002"


def test_unknown_names_and_spaces_list_the_way_out(dataset, templateflow):
    dataset.add()
    with pytest.raises(InputError, match="Choose from: Schaefer2018"):
        dataset.plan(atlas="Nothing")
    dataset.add(space="_space-T1w")
    with pytest.raises(InputError, match=r"no atlas for data in T1w.*--atlas FILE"):
        dataset.plan(atlas=None, space="T1w")


@pytest.mark.parametrize(
    "text",
    [
        "2 0.47 0.07 0.5 Left Insula\n5 0.4 0 1 Area 4\n9 1 1 1 Pole\n200 0 0 0 d\n",
        '# ITK-SnAP\n# IDX -R- -G- -B- -A- VIS MSH LABEL\n0 0 0 0 0 0 0 "Clear Label"\n'
        + "".join(
            f'{n} 255 0 0 1 1 1 "{name}"\n'
            for n, name in ((2, "Left Insula"), (5, "Area 4"), (9, "Pole"), (200, "d"))
        ),
        "2 Left Insula\n5 Area 4\n9 Pole\n200 d\n",
        "#No. Label Name: R G B A\n2 Left Insula 1 2 3 0\n"
        "5 Area 4 1 2 3 0\n9 Pole 1 2 3 0\n200 d 1 2 3 0",
        "Left Insula\r\nArea 4\r\nPole\r\nd\r\n",
        "name\nBackground\nLeft Insula\nArea 4\nPole\nd\n",
    ],
    ids=["fsleyes", "itksnap", "spaces", "freesurfer", "list", "titled-list"],
)
def test_lists_and_colour_tables_give_whole_names(dataset, text):
    named = name_regions(read_atlas(dataset.atlas), write(dataset.root / "names.txt", text))
    assert [region.name for region in named.values()] == ["Left Insula", "Area 4", "Pole", "d"]


def test_a_table_that_counts_from_0_is_shifted_only_where_that_is_sure(dataset):
    table = write(dataset.root / "names.tsv", "index\tname\n0\ta\n1\tb\n2\tc\n3\td\n")
    atlas = read_atlas(save(dataset.atlas, np.array([0, 1, 2, 4])[:, None, None]))
    assert [region.name for region in name_regions(atlas, table).values()] == list("abd")
    with pytest.raises(InputError, match="may count the regions from 0"):
        name_regions(read_atlas(save(dataset.atlas, np.array([0, 1, 2])[:, None, None])), table)
    with pytest.raises(InputError, match="lists 2 names, and the atlas has 3"):
        name_regions(atlas, write(table, "a\nb\n"))


def test_labels_that_were_scaled_to_bytes_are_read(dataset):
    nib.save(nib.Nifti1Image(np.arange(13.0)[:, None, None], AFFINE, dtype="u1"), dataset.atlas)
    assert read_atlas(dataset.atlas).labels == list(range(1, 13))


def test_an_atlas_without_an_orientation_is_refused(dataset):
    nib.save(nib.Nifti1Image(LABELS.astype("i2"), None), dataset.atlas)
    with pytest.raises(InputError, match="no valid orientation"):
        read_atlas(dataset.atlas)


def test_a_dlabel_without_voxel_sizes_is_read(shared_data, tmp_path):
    source = next((shared_data / "atlases").glob("*.dlabel.nii"))
    content = bytearray(source.read_bytes())
    content[104:168] = bytes(64)
    atlas = read_atlas(write(tmp_path / "Glasser.dlabel.nii", bytes(content)))
    np.testing.assert_array_equal(atlas.regions, read_atlas(source).regions)


def test_empty_voxels_are_neither_signal_nor_coverage(dataset):
    values = volumes()
    values[1:3, :4], values[3] = 0, 0
    dataset.add(values=values)
    (cleaned,) = dataset.clean(denoise="none")
    assert cleaned.coverage.tolist() == pytest.approx([0.2, 0.5, 1, 1])
    assert np.isnan(cleaned.series[:, 0]).all()
    np.testing.assert_allclose(cleaned.series[:, 1], values[4].mean(axis=(0, 1)), rtol=1e-6)


def test_a_download_that_was_cut_short_is_repeated(dataset, templateflow, monkeypatch):
    dataset.add()
    whole = templateflow(MNI).read_bytes()
    templateflow(MNI).write_bytes(whole[:-30])
    reply = requests.Response()
    reply.status_code, reply.raw = 200, io.BytesIO(whole)
    monkeypatch.setattr(requests, "get", lambda *_, **__: reply)
    assert dataset.plan(atlas=None).atlas_labels == [2, 5, 9, 200]


def test_a_named_atlas_finds_its_names_under_another_template(dataset, templateflow):
    dataset.add()
    stem = templateflow(MNI).with_name(f"tpl-{MNI}_res-02_atlas-HOCPAL")
    save(Path(f"{stem}_desc-th25_dseg.nii.gz"), np.searchsorted([0, 2, 5, 9, 200], LABELS))
    save(Path(f"{stem}_probseg.nii.gz"), 0.5 * (LABELS[..., None] == [2, 5, 9, 200]))
    table = templateflow("MNI152NLin6Asym").with_name("tpl-MNI152NLin6Asym_atlas-HOCPAL_dseg.tsv")
    write(table, "index\tname\n0\ta\n1\tb\n2\tc\n3\td\n")
    for name in ("HOCPAL:th25", "HOCPAL:probseg"):
        assert dataset.plan(atlas=name).regions == list("abcd")
