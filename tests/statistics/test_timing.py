"""Whether states follow a task, and one another."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from hmmfmri.analysis.timing import synchrony
from hmmfmri.analysis.timing.shifts import Run
from hmmfmri.store.derivatives import read_table
from testbed import bold
from testbed.cohorts import N_REGIONS, state_maps, sticky_path, write_run
from testbed.driver import Analysis
from testbed.timing import blocks, conditions_p, synchrony_p


def test_slow_states_and_a_shared_drift_are_not_taken_for_timing():
    generator, found = np.random.default_rng(0), []
    for seed in range(100):
        paths = [sticky_path(3, 150, generator, 0.93) for _ in range(10)]
        for path in paths:
            path[:6] = 0
            path[generator.random(150) < np.linspace(0, 0.4, 150)] = 2
        design = [blocks(150, generator)] * 10
        found.append([conditions_p(paths, design, 3, 2, seed), synchrony_p(paths, 3, 2, generator)])
    assert (np.mean(np.array(found) <= 0.05, axis=0) <= 0.1).all()


def test_synchrony_is_cohens_kappa_where_occupancies_are_equal():
    path = sticky_path(4, 300, np.random.default_rng(0))
    runs = [Run(each, np.ones(300, bool)) for each in (path, np.roll(path, 3))]
    assert synchrony.pairwise(runs, 4)[0, 1] == pytest.approx(
        cohen_kappa_score(path, np.roll(path, 3)), abs=1e-5
    )


@pytest.mark.parametrize("n_controls", [4, 5])
def test_each_pair_of_controls_counts_once_in_a_test(n_controls):
    is_control = np.arange(8) >= 8 - n_controls
    chosen = synchrony.independent_pairs(is_control) & ~np.eye(8, dtype=bool)
    among = chosen[np.ix_(is_control, is_control)].astype(int)
    assert np.array_equal(among + among.T, 1 - np.eye(n_controls))
    assert (chosen[~is_control] == is_control).all()


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """Controls follow one timeline, which the events name. Patients follow only its first half."""
    folder, generator = tmp_path_factory.mktemp("film"), np.random.default_rng(0)
    maps, scenes = state_maps(2, generator, 1.5), generator.integers(2, size=32)
    events = {
        "onset": 10 * np.arange(32),
        "duration": 10,
        "trial_type": np.array(["a", "b"])[scenes],
    }
    for number in range(1, 21):
        path = scenes.repeat(5)
        if number > 10:
            path[80:] = sticky_path(2, 80, generator, 0.8)
        write_run(
            folder / "in",
            number,
            maps[path] + generator.normal(size=(160, N_REGIONS)),
            events=events,
        )
    people = pd.DataFrame(
        {"participant_id": range(1, 21), "group": np.repeat(["control", "patient"], 10)}
    )
    people.to_csv(folder / "in/participants.tsv", sep="\t", index=False)
    options = (
        "--model gaussian --states 2 --setup plain --restarts 1 --draws 999 --label-delay 0 "
        "--group-column group --control control"
    )
    return Analysis.of_tables(folder / "in", folder / "out", options).make("compare")


def test_conditions_are_tabled_for_each_subject_and_tested(film):
    table, states = read_table(film.results() / "conditions.tsv"), film.states(13)
    during = (
        read_table(film.settings.input / "sub-13/func/sub-13_task-rest_events.tsv")["trial_type"]
        .repeat(5)
        .to_numpy()
        == "a"
    )
    own = table.query("participant_id == 'sub-13' and condition == 'a' and state == 1")
    assert own["occupancy"].item() == pytest.approx((states["state"][during] == 1).mean())
    assert (table.query("participant_id == 'all'")["p_study"] == 0.001).all()


def test_groups_are_compared_within_conditions_and_in_their_synchrony(film):
    tests = read_table(film.results() / "tests.tsv").query("p_study < 0.05")
    assert set(tests.query("metric == 'condition_occupancy'")["condition"]) == {"a", "b"}
    assert tests.query("metric == 'synchrony'")["effect"].item() == pytest.approx(-0.5, abs=0.12)
    described = read_table(film.results() / "descriptives.tsv").query("metric == 'synchrony'")
    own = read_table(film.results() / "synchrony.tsv")["synchrony"]
    assert described["mean"].tolist() == pytest.approx([own[1:11].mean(), own[11:].mean()])
    shares = read_table(film.results() / "state_shares.tsv").query("time == 20 and state == 1")
    assert shares["share"].item() == np.mean(
        [film.states(n)["state"][10] == 1 for n in range(1, 21)]
    )


@pytest.mark.usefixtures("shared_data")
@pytest.mark.parametrize(
    ("scans", "size", "shares"), [(bold.film, 24, True), (bold.rest, 60, False)]
)
def test_viewers_of_a_film_are_in_synchrony_and_resting_subjects_are_not(
    tmp_path, scans, size, shares
):
    options = "--model gaussian --setup activity --restarts 2 --draws 199"
    fitted = bold.Fitted(tmp_path, scans().take(np.arange(size)), 4, options)
    fitted.analysis.make("compare")
    cohort = read_table(fitted.file("gaussian", "synchrony.tsv")).iloc[0]
    assert (cohort["p_study"] < 0.05) == shares
    expected = fitted.synchrony("gaussian") if shares else 0
    assert cohort["synchrony"] == pytest.approx(expected, abs=0.03)
