"""Label images, region names and TemplateFlow."""

import numpy as np
import pytest
import requests

from hmmfmri import InputError
from hmmfmri.inputs.images.atlas import name_regions, read_atlas
from tests.inputs.datasets import LABELS, MNI, save, write


def test_labels_may_be_floats_near_integers(dataset):
    save(dataset.atlas, LABELS - 1e-4)
    assert read_atlas(dataset.atlas).labels == [2, 5, 9, 200]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (LABELS * 0.3, "not a label image"),
        (LABELS * 0, "0 labels"),
        (np.stack([LABELS] * 2, axis=3), "probabilistic"),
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
