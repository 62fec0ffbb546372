"""Denoising, censoring and quality control."""

import shutil

import numpy as np
import pandas as pd
import pytest

from hmmfmri import InputError, parcellate
from hmmfmri.inputs.tables.confounds import MOTION, STRATEGIES, Confounds
from hmmfmri.signals import denoise
from hmmfmri.store.derivatives import read_table
from hmmfmri.store.timeseries import write_timeseries
from tests.inputs.datasets import MNI, Dataset, censored, confounds, save, volumes, write

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
REAL = "ds000030/fmriprep/sub-{0}/func/sub-{0}_task-rest_desc-confounds_timeseries.tsv"


def with_real_confounds(dataset, source):
    image = dataset.add(values=volumes(n_frames=len(pd.read_csv(source, sep="\t"))))
    target = dataset.func("sub-01_task-rest_desc-confounds_timeseries.tsv")
    for extension in (".tsv", ".json"):
        shutil.copyfile(source.with_suffix(extension), target.with_suffix(extension))
    return image, target


@pytest.fixture
def plain(tmp_path):
    """A dataset at a path that nilearn's own globbing can cope with."""
    return Dataset(tmp_path)


@pytest.mark.parametrize("strategy", ["simple", "scrubbing", "compcor"])
@pytest.mark.parametrize("subject", [10159, 10171, 10189, 10206])
def test_each_strategy_equals_nilearn_on_real_confounds(plain, shared_data, strategy, subject):
    from nilearn.interfaces.fmriprep import load_confounds_strategy

    image, _ = with_real_confounds(plain, shared_data / REAL.format(subject))
    limits = {"fd_threshold": 0.5, "std_dvars_threshold": 1.5} if strategy == "scrubbing" else {}
    design, kept = load_confounds_strategy(str(image), strategy, **limits)
    kept = np.arange(152) if kept is None else kept
    (cleaned,) = plain.clean(denoise=strategy)
    assert sorted(cleaned.regressors) == sorted(design)
    assert censored(cleaned) == sorted(set(range(152)) - set(kept))
    raw = parcellate(image, plain.atlas).to_numpy()[kept]
    design = design.to_numpy()[kept]
    design = (design - design.mean(axis=0)) / design.std(axis=0)
    expected = raw - design @ np.linalg.lstsq(design, raw)[0]
    np.testing.assert_allclose(cleaned.series[kept], expected, atol=1e-3)


@pytest.mark.parametrize(
    ("name", "n_components"),
    [("test_desc-confounds_regressors", 57), ("test-v21_desc-confounds_timeseries", 5)],
)
def test_compcor_before_and_after_version_21(plain, shared_data, name, n_components):
    from nilearn.interfaces.fmriprep import load_confounds_strategy

    image, path = with_real_confounds(plain, shared_data / "confounds" / f"{name}.tsv")
    design, kept = load_confounds_strategy(str(image), "compcor")
    table = Confounds(path, [])
    names = table.regressors("compcor", [])
    assert len(names) == 24 + n_components
    assert sorted(names + table.numbered("cosine")) == sorted(design)
    np.testing.assert_array_equal(np.flatnonzero(table.kept(None)), kept)


def test_a_file_without_non_steady_columns_keeps_every_frame(shared_data):
    path = shared_data / "confounds" / "no_nonsteady_desc-confounds_regressors.tsv"
    assert Confounds(path, []).kept(0.5, 1.5, 5).tolist() == [True] * 30


def test_what_a_file_lacks_is_computed_as_fmriprep_does(shared_data, tmp_path):
    full = pd.read_csv(shared_data / REAL.format(10159), sep="\t")
    bare = Confounds(write(tmp_path / "bare.tsv", full[[*MOTION, "white_matter", "csf"]]), [])
    names = [*STRATEGIES["scrubbing"], "framewise_displacement"]
    np.testing.assert_allclose(bare.columns(names), full[names], rtol=1e-5, atol=1e-9)
    cosines = full.filter(like="cosine").to_numpy()
    ours = denoise.cosines(152, 2.0)[:, : cosines.shape[1]]
    np.testing.assert_allclose(ours * np.sqrt(2 / 152), cosines, atol=1e-8)


def test_haxby_with_named_confounds(dataset, shared_data):
    dataset.root = shared_data / "haxby2001"
    dataset.atlas = shared_data / "atlases" / "haxby_hoc_25mm.nii.gz"
    with pytest.raises(InputError, match=r"no values for white_matter.*--confounds"):
        dataset.plan()
    runs = dataset.clean(confounds=MOTION)
    assert [(run.reason, run.series.shape, run.tr) for run in runs] == [("", (121, 21), 2.5)] * 12
    assert runs[0].regressors == [*MOTION, "cosine00", "cosine01", "cosine02", "cosine03"]
    assert "no std_dvars" in runs[0].notes[0]
    assert all(run.events for run in dataset.manifest.runs)


def test_what_each_strategy_censors(dataset):
    table = confounds(spikes=[20, 24, 77])
    table.loc[50, "std_dvars"] = 1.6
    table["non_steady_state_outlier00"] = np.arange(80) == 0
    dataset.add(table=table.astype(float))
    assert censored(dataset.clean()[0]) == [0, 20, 21, 22, 23, 24, 50, 77, 78, 79]
    assert censored(dataset.clean(fd_threshold=1)[0]) == [0, 50]
    assert censored(dataset.clean(denoise="simple")[0]) == [0]
    assert censored(dataset.clean(denoise="none", fd_threshold=0.5)[0]) == [0, 20, 24, 77]


@pytest.mark.parametrize(
    "options", [{}, {"low_pass": 0.2, "confounds": MOTION}, {"global_signal": "regress"}]
)
@pytest.mark.parametrize("poison", [1e7, np.nan])
def test_the_values_of_censored_frames_change_no_output(dataset, options, poison):
    spikes = [0, 1, 21, 58]  # frames t and N-1-t, which leak through nilearn's filter
    table, values = confounds(spikes=spikes[1:]), volumes()
    for name in STRATEGIES["scrubbing"]:
        table[name] = Confounds(write(dataset.root / "c.tsv", table), []).get(name)
    outputs = []
    for _ in range(2):
        dataset.add(values=values, table=table)
        (cleaned,) = dataset.clean(**options)
        assert censored(cleaned) == spikes
        files = sorted((dataset.output / "sub-01").rglob("*.*"))
        outputs.append((vars(cleaned), [path.read_bytes() for path in files]))
        values[:4, ..., spikes] = poison
        table.loc[spikes, [*STRATEGIES["scrubbing"], "global_signal"]] = poison
    np.testing.assert_equal(*outputs)


def test_low_pass_keeps_slow_waves_across_gaps():
    time = np.arange(300) * 2.0
    slow, fast = np.sin(2 * np.pi * 0.02 * time), np.sin(2 * np.pi * 0.2 * time)
    kept = ~np.isin(np.arange(300), [100, 199])
    filtered = denoise.low_pass((slow + fast)[kept, None], kept, 0.08, 2.0)[:, 0]
    assert np.sqrt(np.mean((filtered - slow[kept]) ** 2)) < 0.1


def test_the_global_signal_is_reported_as_before_its_regression(dataset):
    dataset.add()
    (kept,), (regressed,) = (dataset.clean(global_signal=way) for way in ("keep", "regress"))
    np.testing.assert_array_equal(kept.global_signal, regressed.global_signal)
    correlations = np.corrcoef(regressed.global_signal, regressed.series.T)[0, 1:]
    np.testing.assert_allclose(correlations, 0, atol=1e-4)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (confounds(spikes=range(1, 60)), {}, "keeps 20 of 80 frames, under the minimum of 30"),
        (confounds(spikes=range(1, 45)), {}, "too few for 34 regressors"),
        (confounds(spikes=range(1, 80)), {}, "keeps 0 of 80"),
        (confounds(spikes=[9, 30, 50]), {"max_mean_fd": 0.12}, "mean FD"),
        (confounds()[:-1], {}, "79 rows, but"),
        (confounds().assign(csf=np.nan), {}, "no values for csf"),
        (confounds().drop(columns="rot_x"), {}, "no values for rot_x"),
        (confounds().assign(csf=np.r_[np.arange(79), np.nan]), {}, "csf in frame 80"),
    ],
)
def test_a_run_that_fails_quality_control_is_left_out(dataset, table, options, cause):
    dataset.add("sub-01_task-rest", table=table)
    dataset.add("sub-02_task-rest")
    bad, good = dataset.clean(**options)
    assert cause in bad.reason
    assert not good.reason


def test_a_constant_region_is_unusable_and_a_blank_image_is_left_out(dataset):
    values = volumes()
    values[1:3] = 7.1
    dataset.add("sub-01_task-rest", values=values)
    save(dataset.add("sub-02_task-rest"), values * 0)
    partly, blank = dataset.clean()
    assert np.isnan(partly.series).any(axis=0).tolist() == [True, False, False, False]
    assert "no region holds a voxel with data" in blank.reason


def test_the_table_holds_exactly_what_is_modelled(dataset):
    dataset.add(table=confounds(spikes=[30]))
    (cleaned,) = dataset.clean()
    path = dataset.output / f"sub-01/func/sub-01_task-rest_space-{MNI}_atlas-Toy_timeseries.tsv"
    np.testing.assert_array_equal(read_table(path).to_numpy(np.float32), cleaned.series)
    assert path.read_text().split("\n")[31] == "n/a\tn/a\tn/a\tn/a"


def test_any_float32_and_any_name_survive_the_writer(tmp_path):
    bits = np.random.default_rng(0).integers(0, 2**32, 150_000, np.uint32).view(np.float32)
    tens = np.float32([f"1e{power}" for power in range(-45, 39)])
    edges = [tens, np.nextafter(tens, np.float32(0)), -np.nextafter(tens, np.float32("inf"))]
    values = np.concatenate([bits[np.isfinite(bits)][:140_001], *edges, np.zeros(3, np.float32)])
    names = ["=1+1", 'a "b"', "é"]
    write_timeseries(tmp_path / "table.tsv", names, values.reshape(-1, 3))
    table = read_table(tmp_path / "table.tsv")
    np.testing.assert_array_equal(table.to_numpy(np.float32).ravel(), values)
    assert list(table) == names
    assert (tmp_path / "table.tsv").read_text().startswith("'=1+1\t")
