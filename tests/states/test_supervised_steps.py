import numpy as np
import pandas as pd
import pytest

import hmmfmri
from hmmfmri.errors import InputError
from hmmfmri.store.derivatives import read_json, read_table
from testbed.cohorts import PATTERN, failed, state_maps, sticky_path, write_run
from testbed.driver import Analysis

NAMES = np.array(["awake", "deep", "light"])
OPTIONS = "--model supervised --label-delay 4"


def write_labelled(folder, relabel=lambda number, events: events):
    """Five subjects whose signal follows their labels by 4 s; the last has no events."""
    generator = np.random.default_rng(0)
    maps, paths = state_maps(3, generator), []
    for number in range(1, 6):
        path = sticky_path(3, 200, generator)
        starts = np.flatnonzero(np.diff(path, prepend=-1))
        events = pd.DataFrame(
            {
                "onset": 2.0 * starts - 4,
                "duration": 2.0 * np.diff(starts, append=200),
                "trial_type": NAMES[path[starts]],
            }
        )
        series = maps[path] + generator.standard_normal((200, 16))
        write_run(folder, number, series, events=relabel(number, events) if number < 5 else None)
        paths.append(path)
    return paths


def supervised(folder, *relabel):
    paths = write_labelled(folder / "in", *relabel)
    return Analysis.of_tables(folder / "in", folder / "out", OPTIONS), paths


def test_states_keep_their_names_and_unlabelled_runs_are_decoded(tmp_path):
    analysis, paths = supervised(tmp_path)
    assert not failed(analysis.diagnostics())
    assert (analysis.states(5)["state_name"] == NAMES[paths[4]]).mean() > 0.9
    validation = read_json(analysis.results() / "validation.json")
    assert (validation["split"], validation["n_folds"]) == ("subject", 4)
    held_out = pd.concat([analysis.states(number) for number in range(1, 5)])["state"] - 1
    assert validation["accuracy"] == pytest.approx((held_out == np.concatenate(paths[:4])).mean())
    assert validation["balanced_accuracy"] > validation["framewise_balanced_accuracy"] > 0.7
    for name in ("maps", "transitions", "metrics", "run_metrics", "durations"):
        table = read_table(analysis.results() / f"{name}.tsv").dropna(subset="state")
        assert (table["state_name"] == NAMES[table["state"].astype(int) - 1]).all()


def test_a_runs_states_do_not_depend_on_its_own_labels(tmp_path):
    def spoil(number, events):
        return events.assign(trial_type="awake") if number == 1 else events

    honest, spoilt = supervised(tmp_path / "a")[0].decode(), supervised(tmp_path / "b", spoil)[0]
    pd.testing.assert_frame_equal(spoilt.decode().states(1), honest.states(1))
    assert not spoilt.states(2).equals(honest.states(2))


def test_apply_gives_the_full_models_decoding(tmp_path):
    analysis = supervised(tmp_path)[0].decode()
    applied = Analysis(
        "apply", analysis.results(), tmp_path / "in", tmp_path / "new", "--timeseries", PATTERN
    ).decode()
    pd.testing.assert_frame_equal(applied.states(5), analysis.states(5))
    series = pd.read_csv(analysis.layout.timeseries("sub-01_task-rest", None), sep="\t")
    full = hmmfmri.load(analysis.results() / "model.npz").predict([series])[0]
    assert applied.states(1)["state"].tolist() == (full + 1).tolist()


def test_labels_that_some_folds_or_all_frames_lack(tmp_path):
    def add(number, events):
        if number == 1:
            events.loc[3, "trial_type"] = "arousal"
            events.loc[len(events)] = [9000, 2, "late"]
        return events.assign(trial_type=events["trial_type"].str.upper()) if number == 2 else events

    analysis, paths = supervised(tmp_path, add)
    analysis.diagnostics()
    validation = read_json(analysis.results() / "validation.json")
    assert validation["labels"] == ["arousal", "awake", "deep", "late", "light"]
    assert any("labelled late" in note for note in validation["notes"])
    states = analysis.states(1)
    assert not states[["p1", "p4"]].to_numpy().any()
    assert (states["state_name"] == NAMES[paths[0]]).mean() > 0.9


@pytest.mark.parametrize(
    ("relabel", "message"),
    [
        (lambda number, events: None, "needs labelled events"),
        (lambda number, events: events.assign(trial_type="task"), "--baseline-label"),
        (lambda number, events: events if number == 1 else None, "two labelled runs"),
    ],
)
def test_labels_that_cannot_be_learnt(tmp_path, relabel, message):
    with pytest.raises(InputError, match=message):
        supervised(tmp_path, relabel)[0].decode()


def test_transitions_help_to_find_the_blocks_of_haxby2001(shared_data, tmp_path):
    options = (
        "--confounds trans_x trans_y trans_z rot_x rot_y rot_z --model supervised "
        "--label-column block --baseline-label rest --label-delay 0"
    )
    atlas = shared_data / "atlases" / "haxby_hoc_25mm.nii.gz"
    analysis = Analysis(
        "run", shared_data / "haxby2001", tmp_path, "--atlas", atlas, *options.split()
    ).decode()
    validation = read_json(analysis.results() / "validation.json")
    assert validation["split"] == "run"
    assert validation["balanced_accuracy"] >= 0.78
    assert validation["balanced_accuracy"] > validation["framewise_balanced_accuracy"]
