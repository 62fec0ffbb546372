"""Region time series from other tools."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from hmmfmri import InputError
from tests.inputs.datasets import censored, confounds, write

VALUES = np.random.default_rng(0).normal(0, 3, (80, 4)).astype(np.float32)
NAMED = pd.DataFrame(VALUES.astype(float), columns=list("abcd"))
PLAIN = {"header": False, "index": False}
PATTERN = {"timeseries": "{subject}.*", "tr": 2}
XCPD = "sub-01_task-rest_space-fsLR_{}_stat-mean_timeseries.tsv"


def cohort(dataset, *texts, **options):
    for number, text in enumerate(texts):
        write(dataset.root / f"{number}.txt", text)
    return dataset.clean(**PATTERN | options)


def test_cni2019(dataset, shared_data):
    dataset.root = shared_data / "cni2019"
    options = {"timeseries": "sub-{subject}/timeseries_ho.csv", "tr": 2.5}
    (cleaned,) = dataset.clean(**options, participant_label=["044"])
    expected = np.loadtxt(dataset.root / "sub-044/timeseries_ho.csv", np.float32, delimiter=",")
    np.testing.assert_array_equal(cleaned.series, expected.T)
    manifest = dataset.plan(**options, atlas=str(dataset.root / "ho_atlas_2mm.nii.gz"))
    assert (len(manifest.runs), len(manifest.regions), manifest.denoise) == (200, 112, "none")
    with pytest.raises(InputError, match=r"atlas has 4 regions, but .* have 112"):
        dataset.plan(**options, atlas=str(dataset.atlas))


@pytest.mark.parametrize(
    ("folder", "pattern"),
    [("", None), ("halfpipe", None), ("", "halfpipe/sub-{subject}/func/*/*_timeseries.tsv")],
)
def test_halfpipe_ds000030(dataset, shared_data, folder, pattern):
    dataset.root = shared_data / "ds000030" / folder
    atlas = next((shared_data / "ds000030").rglob("*dseg.nii.gz"))
    runs = dataset.clean(timeseries=pattern, atlas=str(atlas))
    assert dataset.manifest.regions[-1] == "Buckner2011_17Networks_17"
    assert len(runs) == 4
    for run, cleaned in zip(dataset.manifest.runs, runs, strict=True):
        expected = np.genfromtxt(dataset.root / run.source, np.float32)
        expected[:, np.ptp(expected, axis=0) == 0] = np.nan
        np.testing.assert_array_equal(cleaned.series, expected)
        fd = pd.read_csv(run.confounds, sep="\t")["framewise_displacement"]
        assert (cleaned.tr, cleaned.mean_fd) == (2, pytest.approx(fd.mean()))


@pytest.mark.parametrize(
    "text",
    [
        NAMED.to_csv(index=False),
        NAMED.to_csv(),
        NAMED.to_csv(index_label=False, quoting=2),
        NAMED.to_csv(sep="\t", index_label="Time"),
        NAMED.set_axis(np.arange(80) * 0.72).to_csv(index_label="secs"),
        NAMED.to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n"),
        NAMED.to_csv(sep=" ", index=False, lineterminator="\r"),
        "\ufeffSubject 1,,,\n,,,\n" + NAMED.to_csv(index=False).replace("\n", "\n\n") + ",,,\n",
        "# made by a script, today\n" + NAMED.to_csv(sep="\t", index=False),
        NAMED.to_csv(sep="\t", index=False).replace("\n", "\t\n"),
        NAMED.T.to_csv(),
        NAMED.T.to_csv(header=False),
    ],
    ids=lambda text: repr(text[:14]),
)
def test_named_tables_in_any_dress(dataset, text):
    (cleaned,) = cohort(dataset, text)
    assert dataset.manifest.regions == list("abcd")
    np.testing.assert_array_equal(cleaned.series, VALUES)


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("transposed", [False, True])
def test_unnamed_tables_of_unequal_length_show_their_axis(dataset, header, index, transposed):
    tables = [pd.DataFrame(VALUES[:n].T if transposed else VALUES[:n]) for n in (80, 70)]
    first, second = cohort(dataset, *(t.to_csv(header=header, index=index) for t in tables))
    np.testing.assert_array_equal(first.series, VALUES)
    np.testing.assert_array_equal(second.series, VALUES[:70])


@pytest.mark.parametrize("index", [np.arange(80) * 0.72 + 7.2, np.arange(80) + 11])
def test_an_untitled_index_need_not_start_at_zero(dataset, index):
    (cleaned,) = cohort(dataset, NAMED.set_axis(index).to_csv(header=False), regions_in="columns")
    np.testing.assert_array_equal(cleaned.series, VALUES)


def test_an_unknown_axis_is_asked_for(dataset):
    texts = [NAMED.T.to_csv(**PLAIN)] * 2
    with pytest.raises(InputError, match="--regions-in"):
        cohort(dataset, *texts)
    for options in ({"regions_in": "rows"}, {"atlas": str(dataset.atlas)}):
        np.testing.assert_array_equal(cohort(dataset, *texts, **options)[0].series, VALUES)


def test_a_table_of_the_wrong_shape_is_left_out(dataset):
    texts = [NAMED[:n].to_csv(**PLAIN) for n in range(70, 78)]
    *good, bad = cohort(dataset, *texts, NAMED.T.to_csv(**PLAIN))
    assert not any(cleaned.reason for cleaned in good)
    assert "80 regions, where the cohort has 4" in bad.reason


def test_regions_are_matched_by_name(dataset):
    tables = [NAMED, NAMED, NAMED[list("dbca")].rename(columns=str.upper), NAMED[list("abd")]]
    runs = cohort(dataset, *(t.to_csv(index=False) for t in [*tables, NAMED.add_prefix("x")]))
    np.testing.assert_array_equal(runs[2].series, VALUES)
    np.testing.assert_array_equal(runs[3].series, np.where([1, 1, 0, 1], VALUES, np.nan))
    assert "regions that the other tables lack: 'xa'" in runs[4].reason


def test_the_atlas_sets_the_order_of_named_regions(dataset):
    write(dataset.atlas.with_name("atlas-Toy_dseg.tsv"), "2\td\n5\tc\n9\tb\n200\ta\n")
    (cleaned,) = cohort(dataset, NAMED.to_csv(), atlas=str(dataset.atlas))
    assert dataset.manifest.regions == list("dcba")
    np.testing.assert_array_equal(cleaned.series, VALUES[:, ::-1])


def test_cpac_tables_and_their_constant_regions(dataset):
    table = NAMED.assign(c=0.0).set_axis(["#2", "#5", "#9", "#200"], axis=1)
    write(dataset.root / "CMU_a_0050642_rois_ho.1D", table)
    (cleaned,) = dataset.clean(timeseries="*_{subject}_rois_ho.1D", tr=2, atlas=str(dataset.atlas))
    assert dataset.manifest.runs[0].participant_id == "sub-0050642"
    np.testing.assert_array_equal(cleaned.series, np.where([1, 1, 0, 1], VALUES, np.nan))


def test_npy_files_never_unpickle(dataset):
    dataset.root.mkdir()
    np.save(dataset.root / "1.npy", VALUES.T)
    np.save(dataset.root / "2.npy", VALUES.astype(object))
    good, bad = dataset.clean(**PATTERN, regions_in="rows")
    np.testing.assert_array_equal(good.series, VALUES)
    assert "2.npy" in bad.reason


def test_ptseries(dataset):
    surface = nib.cifti2.BrainModelAxis.from_surface
    parcels = [(name, surface([n], 9, "CortexLeft")) for n, name in enumerate("abcd")]
    axes = nib.cifti2.SeriesAxis(0, 1, 80), nib.cifti2.ParcelsAxis.from_brain_models(parcels)
    path = write(dataset.root / "01.ptseries.nii")
    nib.Cifti2Image(VALUES, axes).to_filename(path)
    np.testing.assert_array_equal(dataset.clean(**PATTERN)[0].series, VALUES)
    assert dataset.manifest.regions == list("abcd")


@pytest.mark.parametrize("entity", ["atlas", "seg"])
@pytest.mark.parametrize("mode", ["linc", "abcd"])
def test_xcpd_gets_its_timeline_back(dataset, entity, mode):
    outliers = np.isin(np.arange(80), [0, 7, 8, 79])
    table = NAMED.assign(b=np.nan)
    write(dataset.func(XCPD.format(f"{entity}-A")), table[~outliers] if mode == "linc" else table)
    flags = pd.DataFrame({"framewise_displacement": outliers.astype(int)})
    write(dataset.func("sub-01_task-rest_outliers.tsv"), flags)
    write(dataset.func("sub-01_task-rest_motion.tsv"), confounds())
    write(dataset.func("sub-01_task-rest_desc-denoised_bold.json"), {"RepetitionTime": 0.8})
    write(dataset.func("sub-01_task-rest_desc-denoised_bold.dtseries.nii"))
    (cleaned,) = dataset.clean(atlas=None)
    np.testing.assert_array_equal(
        cleaned.series, np.float32(table.mask(pd.Series(outliers), axis=0))
    )
    assert (cleaned.tr, dataset.manifest.atlas_name) == (0.8, "A")
    assert 0.05 < cleaned.mean_fd < 0.15
    write(dataset.func("sub-01_task-rest_outliers.tsv"), flags[:-2])
    assert "keeps 75 of 78" in dataset.clean(atlas=None)[0].reason


def test_xcpd_atlases_are_listed_and_joined_runs_skipped(dataset):
    for atlas in "AB":
        for run in ("", "run-1_", "run-2_"):
            write(dataset.func(XCPD.format(f"{run}seg-{atlas}")), NAMED)
    write(dataset.func("sub-01_task-rest_run-1_outliers.tsv"))
    with pytest.raises(InputError, match="several atlases: A, B"):
        dataset.plan(atlas=None, tr=2)
    first, second = dataset.plan(atlas="B", tr=2).runs
    assert (first.key, first.problem) == ("sub-01_task-rest_space-fsLR_run-1", "")
    assert "no _outliers.tsv" in second.problem


def test_giga_connectome_needs_the_confounds_to_place_scrubbed_frames(dataset):
    deleted = [0, 30, 31, 32, 33]
    stem = "sub-01_task-rest_seg-A_desc-denoiseScrubbing5_timeseries"
    table = NAMED.drop(deleted).set_axis([2, 5, 9, 200], axis=1)
    write(dataset.func(f"{stem}.tsv"), table)
    counts = {"MotionScrubbing": 4, "NonsteadyStatesDetector": 1}
    sidecar = {f"NumberOfVolumesDiscardedBy{key}": count for key, count in counts.items()}
    write(dataset.func(f"{stem}.json"), sidecar | {"SamplingFrequency": 0.5})
    with pytest.raises(InputError, match=r"nothing says where.*fmriprep"):
        dataset.plan(atlas=None)
    motion = confounds(spikes=[30, 33]).assign(non_steady_state_outlier00=[1] + [0] * 79)
    motion.loc[60, "framewise_displacement"] = 0.3
    name = "sub-01/func/sub-01_task-rest_desc-confounds_timeseries.tsv"
    write(dataset.root.parent / "fmriprep" / name, motion)
    (cleaned,) = dataset.clean(atlas=None)
    assert (censored(cleaned), cleaned.tr) == (deleted, 2)
    np.testing.assert_array_equal(np.delete(cleaned.series, deleted, 0), np.float32(table))


def test_censored_frames_keep_their_place(dataset):
    gaps = pd.Series(np.isin(np.arange(80), [0, 40]))
    blanked = NAMED.mask(gaps, axis=0)
    texts = blanked.to_csv(), blanked.to_csv(index=False, na_rep="NA"), NAMED.drop(40).to_csv()
    *runs, unclear = cohort(dataset, *texts, blanked[1:].to_csv(index=False))
    assert [censored(cleaned) for cleaned in runs] == [[0, 40], [0, 40], [40]]
    assert "line 41: the row is empty" in unclear.reason


def test_a_frame_of_zeros_is_censored(dataset):
    values = np.random.default_rng(0).normal(size=(50, 10))
    values[20] = 0
    (cleaned,) = cohort(dataset, pd.DataFrame(values).to_csv(**PLAIN), regions_in="columns")
    assert censored(cleaned) == [20]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,2,3", "line 82: 3 cell"),
        ("1,2,3,4,5", "line 82: 5 cell"),
        ("1,x,3,4", "'x' in column b"),
    ],
)
def test_a_bad_row_is_named(dataset, row, cause):
    assert cause in cohort(dataset, NAMED.to_csv(index=False) + row)[0].reason


def test_placeholders_and_trs_from_a_column(dataset):
    for name in (
        "A_1/ses-x/go_1.csv",
        "A_1/ses-x/go_2.csv",
        "7/ses-y/go_1.csv",
        "8/ses-y/go_1.csv",
    ):
        write(dataset.root / name, NAMED)
    write(dataset.root / "participants.tsv", "participant_id\tTR\nA_1\t0,8\n007\t3\n")
    runs = dataset.plan(timeseries="{subject}/{session}/{task}_{run}.csv", tr_column="tr").runs
    assert [(run.key, run.tr) for run in runs] == [
        ("sub-7_ses-y_task-go_run-1", 3),
        ("sub-8_ses-y_task-go_run-1", None),
        ("sub-A1_ses-x_task-go_run-1", 0.8),
        ("sub-A1_ses-x_task-go_run-2", 0.8),
    ]
    assert "has no TR" in runs[1].problem
    assert "Several files" in dataset.plan(timeseries="{subject}/*/*.csv", tr=2).runs[-1].problem
    for pattern, cause in [("*/*/*.csv", "whose"), ("{id}.csv", "placeholder"), ("x", "No file")]:
        with pytest.raises(InputError, match=cause):
            dataset.plan(timeseries=pattern, tr=2)
