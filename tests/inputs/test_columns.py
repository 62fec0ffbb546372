"""Which axis is time, and which column is which region."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from hmmfmri import InputError
from tests.inputs.datasets import save, write

VALUES = np.random.default_rng(1).normal(0, 3, (60, 4)).astype(np.float32)
NAMED = pd.DataFrame(VALUES.astype(float), columns=list("abcd"))
PATTERN = {"timeseries": "{subject}.*", "tr": 2}
NAMES = [
    "7Networks_LH_Vis_1",
    "7Networks_LH_Default_1",
    "7Networks_RH_Vis_1",
    "7Networks_RH_Cont_1",
]


def read(dataset, table, **options):
    text = table if isinstance(table, str) else table.to_csv(index=False)
    write(dataset.root / "1.txt", text)
    (cleaned,) = dataset.clean(**PATTERN | options)
    return cleaned


def axis_of(dataset, shapes, **options):
    dataset.root.mkdir(exist_ok=True)
    for number, shape in enumerate(shapes):
        np.save(dataset.root / f"{number}.npy", np.zeros(shape, np.int8))
    return dataset.plan(**PATTERN | options).regions_in


@pytest.fixture
def named_atlas(dataset):
    rows = "".join(f"{n}\t{name}\n" for n, name in zip((2, 5, 9, 200), NAMES, strict=True))
    write(dataset.atlas.with_name("atlas-Toy_dseg.tsv"), "index\tname\n" + rows)
    return {"atlas": str(dataset.atlas)}


@pytest.mark.parametrize(
    "shapes",
    [
        [(150, 48)] * 9 + [(150, 47)],
        [(150, 400), (150, 391), (150, 372), (150, 399)],
        [(150, 400)] * 9 + [(150, 320)],
        [(200, 100), (198, 100), (195, 100)],
        [(200, 100)] * 3,
    ],
)
def test_sizes_that_dropped_regions_could_give_leave_the_axis_open(dataset, shapes):
    with pytest.raises(InputError, match="Add --regions-in"):
        axis_of(dataset, shapes)


@pytest.mark.parametrize("shapes", [[(300, 90), (240, 90), (200, 90)], [(200, 17), (198, 17)]])
def test_sizes_that_only_scans_have_settle_it(dataset, shapes):
    assert axis_of(dataset, shapes) == "columns"
    assert axis_of(dataset, [shape[::-1] for shape in shapes]) == "rows"


def test_an_atlas_settles_it_unless_both_sizes_could_be_its_regions(dataset):
    atlas = str(save(dataset.atlas, np.arange(1, 101).reshape(4, 5, 5)))
    assert axis_of(dataset, [(100, 150)] * 2, atlas=atlas) == "rows"
    with pytest.raises(InputError, match="Add --regions-in"):
        axis_of(dataset, [(100, 97)] * 2, atlas=atlas)


@pytest.mark.parametrize("frames", [range(60), [f"TR{n}" for n in range(60)], np.arange(60) * 2.5])
def test_a_header_of_frames_is_not_one_of_regions(dataset, frames):
    cleaned = read(dataset, NAMED.set_axis(frames).drop(index=frames[7]).T.to_csv())
    expected = VALUES.copy()
    expected[7] = np.nan
    if isinstance(frames[0], str):  # names that are no numbers hold no gap
        np.testing.assert_array_equal(cleaned.series[:7], expected[:7])
    else:
        np.testing.assert_array_equal(cleaned.series, expected)
    assert dataset.manifest.regions == list("abcd")


@pytest.mark.parametrize(
    "table",
    [
        NAMED.assign(subject=3, time=np.arange(60) * 2.0)[["subject", "a", "time", *"bcd"]],
        NAMED.assign(Mean=NAMED.mean(axis=1), global_signal=1.5, ID="p7", TR=np.arange(60)),
        NAMED.assign(File="x.nii", **{"Sub-brick": [f"{n}[?]" for n in range(60)]}).iloc[
            :, [4, 5, 0, 1, 2, 3]
        ],
        pd.concat([NAMED, NAMED.agg(["mean", "std"])]).to_csv(),
        pd.concat([NAMED.T, NAMED.T.agg(["mean"])]).to_csv(),
    ],
    ids=["anywhere", "summaries", "afni", "last-rows", "last-row-of-regions"],
)
def test_what_is_not_signal_is_never_data(dataset, table):
    np.testing.assert_array_equal(read(dataset, table).series, VALUES)
    assert dataset.manifest.regions == list("abcd")


def test_the_columns_that_are_not_read_are_named(dataset):
    read(dataset, NAMED.assign(FD=0.1, site="x"))
    assert dataset.manifest.notes == ["These are not regions, and are not read: FD, site."]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [(np.arange(60) * 2.0, "rises evenly"), (VALUES.mean(axis=1), "the mean of")],
)
def test_without_a_title_it_is_refused(dataset, extra, cause):
    text = NAMED.assign(x=extra).to_csv(index=False, header=False)
    assert cause in read(dataset, text, regions_in="columns").reason


def test_stacked_subjects_and_times_against_the_tr_are_refused(dataset):
    with pytest.raises(InputError, match="several values of subject"):
        read(dataset, NAMED.assign(subject=np.repeat([1, 2], 30)).iloc[::-1][20:])
    assert "0.8 s apart" in read(dataset, NAMED.assign(time=np.arange(60) * 0.8)).reason


def test_a_real_region_is_never_an_index(dataset):
    slow = np.rint(1000 + 300 * np.sin(np.arange(60) / 15))
    table = NAMED.round().assign(a=slow).astype(int)
    cleaned = read(dataset, table.to_csv(header=False, index=False), regions_in="columns")
    np.testing.assert_array_equal(cleaned.series, table)
    np.testing.assert_array_equal(
        read(dataset, NAMED.set_axis(["Sub", "Id", "T", "V1"], axis=1)).series, VALUES
    )


@pytest.mark.parametrize("change", [lambda r: r, np.arctanh, np.tril], ids=["r", "z", "triangle"])
def test_a_correlation_matrix_is_refused(dataset, change):
    with np.errstate(divide="ignore"):
        matrix = change(np.corrcoef(np.random.default_rng(0).normal(size=(40, 90))).clip(-1, 1))
    text = pd.DataFrame(matrix).to_csv(index=False, header=False, float_format="%.4f")
    assert "regions by regions" in read(dataset, text, regions_in="columns").reason


@pytest.mark.parametrize(
    "header",
    [
        [name.removeprefix("7Networks_") for name in NAMES],
        [f"X{name}".replace("_", ".") for name in NAMES],
        [f"{name.upper()}_mean" for name in NAMES],
        *([stem + str(n) for n in (2, 5, 9, 200)] for stem in ("", "Mean_", "X", "ROI ")),
    ],
    ids=lambda header: header[0],
)
def test_names_and_labels_in_any_spelling_and_order_keep_their_signal(dataset, named_atlas, header):
    table = NAMED.set_axis(header, axis=1).iloc[:, [2, 0, 3, 1]]
    np.testing.assert_array_equal(read(dataset, table, **named_atlas).series, VALUES)
    assert dataset.manifest.regions == NAMES


@pytest.mark.parametrize("header", [list("abcd"), [11, 12, 15, 13]])
def test_names_that_the_atlas_lacks_are_never_matched_by_position(dataset, named_atlas, header):
    with pytest.raises(InputError, match=r"regions that the atlas lacks.*--atlas-labels"):
        read(dataset, NAMED.set_axis(header, axis=1), **named_atlas)


def test_a_column_for_every_number_up_to_the_last_label(dataset, named_atlas):
    wide = np.zeros((60, 200))
    wide[:, [1, 4, 8, 199]] = VALUES
    text = pd.DataFrame(wide).to_csv(index=False, header=False)
    np.testing.assert_array_equal(read(dataset, text, **named_atlas).series, VALUES)
    wide[:, 50] = VALUES[:, 0]
    text = pd.DataFrame(wide).to_csv(index=False, header=False)
    assert "a signal for label 51" in read(dataset, text, **named_atlas).reason


def test_counted_names_do_not_say_which_region_is_missing(dataset):
    for number, table in enumerate([NAMED, NAMED, NAMED[list("abd")]]):
        counted = table.set_axis(range(table.shape[1]), axis=1).add_prefix("ROI_")
        write(dataset.root / f"{number}.txt", counted)
    assert "no names to match" in dataset.clean(**PATTERN)[2].reason


def test_matlab_and_nifti_tables(dataset):
    dataset.root.mkdir()
    savemat(dataset.root / "1.mat", {"ROISignals": VALUES, "TR": 2})
    nib.save(nib.Nifti1Image(VALUES, np.eye(4)), dataset.root / "2.nii")
    savemat(dataset.root / "3.mat", {"raw": VALUES, "clean": VALUES})
    *good, unclear = dataset.clean(**PATTERN, regions_in="columns")
    np.testing.assert_array_equal([cleaned.series for cleaned in good], [VALUES] * 2)
    assert "holds raw, clean" in unclear.reason
