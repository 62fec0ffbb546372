"""Which frames are missing, and which are wild."""

import numpy as np
import pytest
from scipy.stats import zscore

from hmmfmri.signals.artefacts import blank_frames, wild_frames
from hmmfmri.store.derivatives import read_table
from testbed import bold
from testbed.cohorts import sticky_path, write_cohort, write_run
from testbed.driver import Analysis
from tests.inputs.datasets import censored, volumes

GONE = [0, 20, 21, 22, 90]


def noise(n_regions, n_frames=200, seed=0):
    return np.random.default_rng(seed).normal(size=(n_frames, n_regions))


def where(flags):
    return np.flatnonzero(flags).tolist()


@pytest.mark.parametrize("n_regions", [1, 2, 7, 100])
def test_zeroed_and_regressed_frames_are_found_for_any_number_of_regions(n_regions):
    raw = 1000 + 20 * noise(n_regions)
    zeroed, regressed = raw.copy(), raw.copy()
    zeroed[GONE], regressed[GONE] = 0, np.delete(raw, GONE, axis=0).mean(axis=0)
    for values in (zeroed, zscore(zeroed), regressed.round(4)):
        assert where(blank_frames(values)) == GONE
    regressed[GONE[1:]] = raw[GONE[1:]]
    regressed[0] = regressed[1:].mean(axis=0)
    assert where(blank_frames(regressed)) == [0]


def test_zeros_that_chance_gives_are_data():
    assert not blank_frames(noise(2, 1000).round()).any()


@pytest.mark.parametrize("size", [10, 1000])
@pytest.mark.parametrize("n_regions", [3, 100])
def test_spikes_and_unsteady_first_frames_are_found(size, n_regions):
    values = noise(n_regions)
    values[:3] += np.array([[40], [15], [6]])
    values[50] -= size
    values[120, 1] += 4 * size
    assert where(wild_frames(values)) == [0, 1, 2, 50, 120]


def test_many_spikes_do_not_hide_each_other():
    values = noise(20)
    values[::7] += 100
    assert where(wild_frames(values)) == list(range(0, 200, 7))


@pytest.mark.parametrize("share", [0.06, 0.2])
def test_a_rare_and_strong_state_is_not_wild(share):
    values = noise(20)
    values[100 : 100 + int(200 * share)] += 8
    assert not wild_frames(values).any()


@pytest.mark.parametrize("scans", [bold.film, bold.task, bold.rest])
def test_real_scans_lose_under_a_thousandth_of_their_frames(shared_data, scans):
    lost = [blank_frames(run) | wild_frames(run) for run in scans().runs.values()]
    assert np.concatenate(lost).mean() < 0.001


def test_a_spike_under_a_drift_is_found_in_an_image(dataset):
    values = volumes() + np.linspace(0, 400, 80, dtype=np.float32)
    values[..., 40] += 120
    dataset.add(values=values)
    (cleaned,) = dataset.clean(denoise="simple")
    assert (censored(cleaned), cleaned.n_frames_wild) == ([40], 1)
    assert censored(dataset.clean(denoise="simple", keep_spikes=True)[0]) == []


@pytest.mark.parametrize("model", ["gaussian", "segment"])
def test_one_wild_frame_is_counted_and_costs_nobody_their_states(tmp_path, model):
    truth = write_cohort(tmp_path / "in", "sound", 1, n_subjects=8, n_frames=120)
    path = tmp_path / "in/sub-01/func/sub-01_task-rest_timeseries.tsv"
    table = read_table(path)
    table.iloc[50] += 1000
    write_run(tmp_path / "in", 1, table)
    options = f"--model {model} --states 3 --setup activity --restarts 4"
    analysis = Analysis.of_tables(tmp_path / "in", tmp_path / "out", options).decode()
    assert read_table(analysis.layout.group / "runs.tsv")["n_frames_wild"].tolist() == [1] + [0] * 7
    found = np.concatenate([analysis.states(number)["state"] - 1 for number in range(1, 9)])
    assert bold.agreement(np.eye(3)[np.concatenate(truth)], np.eye(3)[found]).overall > 0.9


def test_one_scan_under_two_names_is_named_and_not_counted_twice(tmp_path):
    generator = np.random.default_rng(0)
    shared = 3 * generator.normal(size=(2, 16))[sticky_path(2, 100, generator)]  # as under a film
    runs = [shared + noise(16, 100, seed) for seed in range(4)]
    for number, run in enumerate([*runs, (1000 + 50 * runs[1]).round(1)], 1):
        write_run(tmp_path / "in", number, run)

    def reasons(options=""):
        layout = (
            Analysis.of_tables(tmp_path / "in", tmp_path / "out", options).make("assemble").layout
        )
        return read_table(layout.group / "runs.tsv").set_index("participant_id")["reason"].dropna()

    found = reasons()
    assert list(found.index) == ["sub-02", "sub-05"]
    assert "same scan as sub-05/" in found["sub-02"]
    assert reasons("--exclude sub-05").to_dict() == {"sub-05": "named by --exclude"}


@pytest.mark.parametrize(("high_pass", "n_cosines"), [(None, 2), (0.02, 6), (0, 0)])
def test_the_high_pass_sets_the_cosines(dataset, high_pass, n_cosines):
    dataset.add()
    (cleaned,) = dataset.clean(denoise="simple", high_pass=high_pass)
    assert sum(name.startswith("cosine") for name in cleaned.regressors) == n_cosines


def test_the_high_pass_filters_tables_without_confounds(tmp_path):
    times = 2.0 * (np.arange(200) + 0.5)
    slow, fast = (np.cos(2 * np.pi * hertz * times)[:, None] for hertz in (0.005, 0.05))
    write_run(tmp_path / "in", 1, 3 * slow + fast * np.arange(1, 17) + 0.01 * noise(16))
    analysis = Analysis.of_tables(tmp_path / "in", tmp_path / "out", "--high-pass 0.01").make(
        "clean"
    )
    series = read_table(analysis.layout.timeseries("sub-01_task-rest", None))
    np.testing.assert_allclose(series, fast * np.arange(1, 17), atol=0.05)
    assert "cosines slower than 100 s" in analysis.manifest.denoising
