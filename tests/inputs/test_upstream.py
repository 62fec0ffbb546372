"""Each tool's output, with its files named by its own rules."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from hmmfmri import InputError
from tests.inputs.datasets import LABELS, MNI, censored, confounds, save, write

TABLE = pd.DataFrame(np.random.default_rng(2).normal(size=(80, 6)), columns=list("abcdef"))
RUN = "sub-01_task-go"
EVENTS = pd.DataFrame({"onset": [20], "duration": [4], "trial_type": ["go"]})
ACQUIRED = {
    "runs": ["run-01", "run-02"],
    "directions": ["dir-AP", "dir-PA"],
    "both": ["dir-AP_run-1", "dir-AP_run-2", "dir-PA_run-1"],
}
# For each version: a run's own files, and those that it has for each atlas.
XCPD = {
    "0.4": (
        "desc-filtered_motion.tsv desc-preproc_design.tsv outliers.tsv outliers.json "
        "{space}_res-2_desc-denoised_bold.nii.gz {space}_res-2_alff.nii.gz "
        "{space}_desc-linc_qc.csv",
        "{space}_atlas-{atlas}_timeseries.tsv {space}_atlas-{atlas}_coverage.tsv "
        "{space}_atlas-{atlas}_measure-pearsoncorrelation_conmat.tsv",
    ),
    "0.10": (
        "motion.tsv motion.json design.tsv outliers.tsv desc-abcc_qc.hdf5 "
        "{space}_den-91k_desc-denoised_bold.dtseries.nii "
        "{space}_den-91k_stat-alff_boldmap.dscalar.nii",
        "{space}_seg-{atlas}_stat-mean_timeseries.tsv "
        "{space}_seg-{atlas}_stat-mean_timeseries.json "
        "{space}_seg-{atlas}_den-91k_stat-mean_timeseries.ptseries.nii "
        "{space}_seg-{atlas}_stat-coverage_bold.tsv {space}_seg-{atlas}_stat-reho_bold.tsv "
        "{space}_seg-{atlas}_stat-pearsoncorrelation_relmat.tsv",
    ),
    "multiverse": (
        "hash-1a2b+3c_motion.tsv hash-1a2b+3c_outliers.tsv "
        "{space}_hash-1a2b+3c_desc-denoised_bold.nii.gz",
        "{space}_atlas-{atlas}_hash-1a2b+3c_stat-mean_timeseries.tsv "
        "{space}_atlas-{atlas}_hash-1a2b+3c_stat-pearsoncorrelation_relmat.tsv",
    ),
}
PREPROCESSED = (
    "desc-confounds_timeseries.tsv desc-confounds_timeseries.json desc-coreg_boldref.nii.gz "
    "desc-hmc_boldref.nii.gz desc-brain_mask.nii.gz "
    "from-orig_to-boldref_mode-image_desc-hmc_xfm.txt "
    "echo-1_desc-preproc_bold.nii.gz echo-2_desc-preproc_bold.nii.gz "
    "space-T1w_desc-preproc_bold.nii.gz space-T1w_desc-brain_mask.nii.gz "
    "hemi-L_space-fsaverage5_bold.func.gii space-fsLR_den-91k_bold.dtseries.nii "
    "{space}_res-2_boldref.nii.gz {space}_res-2_desc-brain_mask.nii.gz "
    "{space}_res-2_T2starmap.nii.gz "
    "{space}_res-2_desc-preproc_bold.nii.gz {space}_res-2_desc-preproc_bold.json"
)


def touch(dataset, stem, names, **parts):
    for name in names.format(**parts).split():
        is_series = name.endswith("timeseries.tsv") and "confounds" not in name
        write(
            dataset.func(f"{stem}_{name}"),
            {} if name.endswith("json") else TABLE if is_series else "",
        )


@pytest.mark.parametrize(("version", "acquired"), list(product(XCPD, ACQUIRED)))
def test_xcpds_runs_are_found_once_each(dataset, version, acquired):
    own, of_atlas = XCPD[version]
    stems = [f"sub-01_ses-a_task-rest_{entities}" for entities in ACQUIRED[acquired]]
    for stem in [*stems, "sub-01_ses-a_task-rest"]:  # the last is the runs joined
        touch(dataset, stem, own, space="space-fsLR")
        for atlas in ("Gordon", "4S156Parcels"):
            touch(dataset, stem, of_atlas, space="space-fsLR", atlas=atlas)
    manifest = dataset.plan(atlas="Gordon", tr=2)
    assert [run.key for run in manifest.runs] == [f"{stem}_space-fsLR" for stem in stems]
    for run, stem in zip(manifest.runs, stems, strict=True):
        assert (run.problem, run.source[-4:], "Gordon" in run.source) == ("", ".tsv", True)
        assert all(Path(path).name.startswith(stem) for path in (run.confounds, run.outliers))
    assert manifest.denoising.startswith("XCP-D had denoised the series")
    assert "No further confounds" in manifest.denoising


@pytest.mark.parametrize(
    ("space", "atlas", "other"),
    [
        (f"space-{MNI}", f"tpl-{MNI}", "space-MNI152NLin6"),
        ("space-MNI152NLin6Asym", "space-MNI152NLin6", "Talairach"),
        ("space-MNIInfant_cohort-1", "space-MNIInfant+1", "tpl-MNIInfant_cohort-2"),
        ("space-MNIInfant+1", "tpl-MNIInfant_cohort-1", "MNI152"),
    ],
)
def test_fmripreps_and_nibabies_runs_are_found_in_the_atlas_space(dataset, space, atlas, other):
    stems = [f"sub-0{n}_ses-1mo_task-rest_acq-PA_run-00{run}" for n in (1, 2) for run in (1, 2)]
    for stem in stems:
        touch(dataset, stem, PREPROCESSED, space=space)
    fitting, wrong = (
        str(save(dataset.atlas.with_name(f"{x}_dseg.nii"), LABELS)) for x in (atlas, other)
    )
    runs = dataset.plan(atlas=fitting, tr=2, denoise="none").runs
    assert [Path(run.source).name for run in runs] == [
        f"{stem}_{space}_res-2_desc-preproc_bold.nii.gz" for stem in stems
    ]
    assert all(run.mask.endswith(f"{space}_res-2_desc-brain_mask.nii.gz") for run in runs)
    with pytest.raises(InputError, match="says that it is in"):
        dataset.plan(atlas=wrong, tr=2, denoise="none")
    with pytest.raises(InputError, match="each subject's own space"):
        dataset.plan(space="T1w", tr=2, denoise="none")


def test_versions_of_one_scan_are_not_further_runs(dataset):
    dataset.touch(*(f"{RUN}_rec-{kind}_desc-preproc_bold.nii.gz" for kind in ("norm", "raw")))
    with pytest.raises(InputError, match="--exclude rec-raw"):
        dataset.plan(denoise="none")
    runs = dataset.plan(denoise="none", exclude=["rec-raw"]).runs
    assert [run.problem for run in runs] == ["", "named by --exclude"]


def test_other_tools_joined_tables_are_known_by_their_length(dataset):
    for subject, whole in (("01", pd.concat([TABLE] * 2)), ("02", TABLE[:70])):
        for run, table in (("_run-1", TABLE), ("_run-2", TABLE), ("", whole)):
            write(dataset.root / f"sub-{subject}{run}_series.tsv", table)
    runs = dataset.plan(timeseries="*.tsv", tr=2).runs
    assert [run.key for run in runs if "run" not in run.key] == ["sub-02"]


def test_runs_are_excluded_by_patterns_and_by_a_file(dataset, tmp_path):
    keys = [f"sub-{n}_task-go_run-0{run}" for n in ("07", "70", "A1") for run in (1, 2)]
    dataset.touch(*(f"{key}_desc-preproc_bold.nii.gz" for key in keys))

    def excluded(*patterns):
        runs = dataset.plan(denoise="none", exclude=list(patterns)).runs
        return [keys.index(run.key) for run in runs if run.problem]

    assert excluded("sub-07") == excluded("7") == [0, 1]
    assert excluded("sub-07_run-2", "sub-a*_run-01") == [1, 4]
    listed = write(
        tmp_path / "bad.csv", "Participant_ID;reason\r\nsub-70_run-1;moved\r\nA1;asleep\r\n"
    )
    assert excluded(str(listed)) == [2, 4, 5]
    with pytest.raises(InputError, match="--exclude sub-07_run-3 matches no run"):
        excluded("sub-07_run-3")


def xcpd_run(dataset, series=TABLE, suffix=""):
    motion = confounds().assign(framewise_displacement=0.6, framewise_displacement_filtered=0.1)
    write(dataset.func(f"{RUN}_motion.tsv"), motion.add_suffix(suffix))
    write(dataset.func(f"{RUN}_atlas-A_stat-mean_timeseries.tsv"), series.add_suffix(suffix))


def test_xcpds_motion_is_the_one_that_it_censored_on_also_with_hashed_columns(dataset):
    xcpd_run(dataset, TABLE.drop(5), "_hash-1a2b+3c")
    flags = {"framewise_displacement_hash-1a2b+3c": (np.arange(80) == 5).astype(int)}
    write(dataset.func(f"{RUN}_outliers.tsv"), pd.DataFrame(flags))
    (cleaned,) = dataset.clean(atlas=None, tr=2)
    assert (censored(cleaned), cleaned.mean_fd) == ([5], pytest.approx(0.1))
    assert dataset.manifest.regions == list(TABLE)


def test_deleted_rows_whose_places_are_unknown_leave_the_run_out(dataset):
    xcpd_run(dataset, TABLE[:60])
    assert "their times are unknown" in dataset.clean(atlas=None, tr=2)[0].reason


def test_xcpds_events_are_used_only_where_its_dummy_scans_are_known(dataset):
    def timing(**options):
        (run,) = dataset.plan(atlas=None, tr=2, **options).runs
        return run.events is not None, run.start_time

    xcpd_run(dataset)
    write(dataset.func(f"{RUN}_events.tsv"), EVENTS)
    assert timing() == (False, 0)
    assert "--frames-cut" in dataset.plan(atlas=None, tr=2).notes[0]
    assert timing(frames_cut=2) == (True, 4)
    whole = pd.concat([confounds()[:3], confounds()])
    write(dataset.root.parent / f"fmriprep/sub-01/func/{RUN}_desc-confounds_timeseries.tsv", whole)
    assert timing() == (True, 6)


def halfpipe_run(dataset, values, **sidecar):
    stem = f"{RUN}_feature-corr_atlas-A_timeseries"
    write(
        dataset.func(f"{stem}.tsv"),
        pd.DataFrame(values).to_csv(sep="\t", index=False, header=False),
    )
    write(dataset.func(f"{stem}.json"), {"SamplingFrequency": 2.0, "FDMean": 0.2} | sidecar)


def test_halfpipes_scrubbed_frames_are_censored_and_its_regressors_are_not_motion(dataset):
    values, spikes = 1e4 + 20 * TABLE.to_numpy(), list(range(10, 20))
    names = [f"motion_outlier{n:02}" for n in range(10)]
    halfpipe_run(dataset, values, ConfoundRegressors=names)
    assert "lists 10 scrubbed frames" in dataset.clean(atlas=None)[0].reason
    values[spikes] = np.delete(values, spikes, axis=0).mean(axis=0)
    halfpipe_run(dataset, values, ConfoundRegressors=names)
    write(dataset.func(f"{RUN}_setting-x_desc-confounds_regressors.tsv"), 1e4 * confounds())
    (cleaned,) = dataset.clean(atlas=None)
    assert (censored(cleaned), cleaned.mean_fd, cleaned.tr) == (spikes, 0.2, 2)


@pytest.mark.parametrize(("version", "n_frames"), [("1.2.2", 80), ("1.2.3", 83), (None, 80)])
def test_halfpipes_dummy_scans_go_by_its_version(dataset, version, n_frames):
    halfpipe_run(dataset, TABLE, DummyScans=3)
    write(dataset.func(f"{RUN}_events.tsv"), EVENTS)
    if version:
        about = {"GeneratedBy": [{"Name": "Halfpipe", "Version": version}]}
        write(dataset.root / "dataset_description.json", about)
    (cleaned,) = dataset.clean(atlas=None)
    assert (cleaned.n_frames, censored(cleaned)) == (n_frames, [0, 1, 2] if version else [])
    assert bool(dataset.manifest.runs[0].events) == bool(version)


def test_cpacs_variants_and_killed_frames(dataset):
    name = f"{RUN}_atlas-A_reg-{{}}_desc-Mean_timeseries.1D"
    labelled = TABLE.set_axis([f"#{n}" for n in (2, 5, 6, 7, 9, 10)], axis=1)
    write(dataset.func(name.format("36P")), labelled)
    write(dataset.func(name.format("Kill")), labelled[:70])
    write(dataset.func(f"{RUN}_desc-FDPower_motion.1D"), "0.25\n" * 80)
    with pytest.raises(InputError, match="several kinds of table: reg-36P, reg-Kill"):
        dataset.plan(atlas=None, tr=2)
    whole, killed = (
        dataset.clean(timeseries=f"*/func/*reg-{kind}*.1D", tr=2)[0] for kind in ("36P", "Kill")
    )
    assert (whole.reason, whole.mean_fd, dataset.manifest.tool) == ("", 0.25, "C-PAC")
    assert "their times are unknown" in killed.reason


def test_giga_connectome_of_version_0_5_is_known(dataset):
    write(dataset.func(f"{RUN}_atlas-A_desc-100Parcels7NetworksScrubbing.5_timeseries.tsv"), TABLE)
    with pytest.raises(InputError, match="Scrubbed frames were deleted"):
        dataset.plan(atlas=None, tr=2)
