"""`run`, `Results`, `state_metrics`, `compare` and `match_states`, beside the command line."""

import shutil
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import nibabel
import numpy as np
import pandas as pd
import pytest

import hmmfmri
from hmmfmri import InputError, Results, compare, match_states, state_metrics
from hmmfmri.report.figures import KINDS
from testbed.commands import GROUPS, QUICK, TABLES, contents, write_tables
from testbed.driver import finish

QUESTION = {"group_column": "group", "control": "control", "covariates": "age", "draws": 99}
OPTIONS = {"tr": 2, "model": "gaussian", "states": 2, "restarts": 1, **QUESTION}
NAMES = ["-ACC", "=B", "+C", "@D", "NA", "'F"]


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    """One cohort with awkward names and a censored stretch, by the command and from memory."""
    folder = tmp_path_factory.mktemp("both")
    source = write_tables(folder / "in", n_subjects=10)
    tables = {}
    for path in sorted(source.glob("sub-*/series.tsv")):
        table = pd.read_csv(path, sep="\t").set_axis(NAMES, axis=1)
        table.iloc[20 : 20 + len(tables)] = np.nan
        table.to_csv(path, sep="\t", index=False, na_rep="n/a")
        tables[path.parent.name] = table.dropna()[NAMES[:: -1 if len(tables) == 3 else 1]]
    finish("run", source, folder / "command", *TABLES, *QUICK, *GROUPS, "--covariates", "age")
    people = pd.read_csv(source / "participants.tsv", sep="\t", index_col=0)
    results = hmmfmri.run(tables, folder / "python", participants=people, **OPTIONS)
    return SimpleNamespace(
        command=Results(folder / "command"), python=results, tables=tables, people=people
    )


def test_runs_in_memory_give_the_commands_numbers(both):
    assert both.python.fits == both.command.fits == [("gaussian", 2)]
    ours, theirs = both.python["gaussian", 2], both.command["gaussian"]
    for name in ("metrics", "tests", "maps", "transitions"):
        pd.testing.assert_frame_equal(getattr(ours, name), getattr(theirs, name), atol=1e-5)
    written = pd.read_csv(theirs.folder / "tests.tsv", sep="\t")
    assert theirs.tests["p_study"].equals(written["p_study"])
    assert list(ours.maps.columns) == NAMES


def test_the_same_call_again_does_nothing_and_a_refused_one_leaves_nothing(both, capsys):
    output = both.python.layout.root
    before = contents(output), sorted(output.glob("sourcedata/*/*"))
    hmmfmri.run(both.tables, output, participants=both.people, **OPTIONS)
    assert "Nothing to be done" in capsys.readouterr().out
    fewer = dict(list(both.tables.items())[1:])
    with pytest.raises(InputError, match="--control 'healthy'"):
        hmmfmri.run(fewer, output, participants=both.people, **OPTIONS | {"control": "healthy"})
    assert (contents(output), sorted(output.glob("sourcedata/*/*"))) == before


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ([np.ones((50, 4))], {}, "a folder, or a mapping"),
        ({"a-1": np.ones((50, 4)), "a_1": np.ones((50, 4))}, {}, "not distinct"),
        ({"a": np.ones(50)}, {}, "frames x channels"),
        ({"a": pd.DataFrame(np.ones((3, 50)), list("xyz"))}, {}, "Transpose it"),
        ({"a": np.ones((50, 4))}, {"n_states": 3}, "'n_states' is not a setting.*'states'"),
        ({"a": np.ones((50, 4))}, {"tr": None}, "no TR"),
    ],
)
def test_a_faulty_call_is_named(tmp_path, source, options, message):
    with pytest.raises(InputError, match=message):
        hmmfmri.run(source, tmp_path / "out", **{"tr": 2} | options)


def test_the_pipelines_own_series_load_back_whatever_their_names(both):
    fit = both.command["gaussian"]
    series = pd.read_csv(both.command.layout.timeseries("sub-03", None), sep="\t")
    assert np.array_equal(fit.model.predict([series])[0] + 1, fit.states("03")["state"])


def test_fit_states_gives_the_pipelines_model(both):
    runs = [table.reindex(range(120)) for table in both.tables.values()]
    model = hmmfmri.fit_states(runs, 2, 2, restarts=1)
    np.testing.assert_allclose(model.maps, both.command["gaussian"].maps, atol=1e-5)


def test_state_metrics_and_compare_give_the_commands_tables(both):
    fit = both.command["gaussian"]
    states = {subject: fit.states(subject) for subject in both.tables}
    paths = {name: np.where(own["censored"], -1, own["state"] - 1) for name, own in states.items()}
    for given in (states, paths, pd.concat(states.values())):
        metrics = state_metrics(given, tr=2)
        np.testing.assert_allclose(metrics["value"], fit.metrics["value"], rtol=1e-8)
    tests = compare(metrics, both.people, runs=both.command.runs, **QUESTION)
    assert list(tests) == list(fit.tests)
    for name in ("effect", "ci_low", "ci_high", "t", "p", "p_fwe", "p_study", "q_fdr"):
        np.testing.assert_allclose(tests[name], fit.tests[name], rtol=1e-6)


def test_runs_are_pooled_without_a_transition_between_them():
    table = state_metrics({1: [[0, 0, 0], np.ma.masked_equal([1, 1, 9, 0], 9)]}, 2).set_index(
        "metric"
    )
    assert table.loc["occupancy", "value"].tolist() == pytest.approx([4 / 6, 2 / 6])
    assert table.loc["switch_rate", ["participant_id", "value"]].tolist() == ["sub-1", 0]


@pytest.mark.parametrize(
    ("paths", "message"), [([[1, 2, 2]], "Subtract 1"), ([[0.2, 0.8]], "whole")]
)
def test_paths_that_could_be_misread_are_refused(paths, message):
    with pytest.raises(InputError, match=message):
        state_metrics(paths, 2)


def test_compare_takes_a_measure_in_any_shape_and_any_order(both):
    own = pd.Series(np.arange(10.0) ** 2, both.people.index, name="mine")
    people = both.people.assign(group=np.arange(10) % 2)
    shapes = (
        own,
        own[::-1].to_frame().reset_index(),
        own.rename("value").reset_index().assign(metric="mine"),
    )
    for measures in shapes:
        (row,) = compare(measures, people, group_column="group", control=0, draws=99).itertuples()
        assert (row.contrast, row.metric, row.effect) == (
            "group[1]-group[0]",
            "mine",
            pytest.approx(9),
        )
    for measures, message in (
        (own.reset_index(drop=True), "needs the ids"),
        (pd.concat([own, own]), "several values"),
        (own.to_frame().assign(label="x"), "'label' is not numbers"),
    ):
        with pytest.raises(InputError, match=message):
            compare(measures, people, group_column="group", control=0)


def test_states_are_matched_across_orders_sizes_and_regions():
    maps = pd.DataFrame(np.random.default_rng(0).normal(size=(4, 20))).add_prefix("r")
    other = maps.iloc[[2, 0, 3], ::-1].drop(columns="r3").reset_index(drop=True)
    pairs = match_states(maps, other)
    assert pairs.query("paired")[["first", "second"]].values.tolist() == [[1, 2], [3, 1], [4, 3]]
    assert pairs.query("paired")["correlation"].tolist() == pytest.approx([1] * 3)
    assert pairs.query("not paired")["first"].tolist() == [2]
    with pytest.raises(InputError, match="not the 20 of"):
        match_states(maps, maps.add_prefix("x"))


def test_states_without_means_are_matched_by_their_covariances():
    generator, path = np.random.default_rng(0), np.tile(np.repeat([0, 1, 2], [40, 30, 20]), 3)
    spreads = 1 + 2 * np.eye(3).repeat(2, axis=1)
    first, second = (
        hmmfmri.fit_states(
            [spreads[order][path] * generator.normal(size=(270, 6)) for _ in range(4)],
            2,
            3,
            setup="plain",
            zero_mean=True,
        )
        for order in ([0, 1, 2], [2, 0, 1])
    )
    pairs = match_states(first, second)
    assert pairs[["first", "second", "by"]].values.tolist() == [
        [1, 2, "covariances"],
        [2, 3, "covariances"],
        [3, 1, "covariances"],
    ]


def test_a_folder_of_the_first_release_opens_whole(tmp_path):
    shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "old")
    results = Results(tmp_path / "old")
    fit = results["cpd", 2]
    assert len(results.runs) == fit.tests["n"].max() == 10
    assert fit.transitions.to_numpy() == pytest.approx(fit.model.transmat_)
    metrics = state_metrics({name: fit.states(name) for name in results.runs["participant_id"]}, 2)
    np.testing.assert_allclose(metrics["value"], fit.metrics["value"], rtol=1e-8)
    assert all(
        fit.figure(name).axes for name in ("states", "sequences", "metrics", "group_transitions")
    )


def test_a_folder_without_results_and_a_missing_fit_are_named(both, tmp_path):
    with pytest.raises(InputError, match="holds no finished analysis"):
        Results(tmp_path)
    with pytest.raises(KeyError, match=r"\('gaussian', 2\)"):
        both.command["gaussian", 6]
    with pytest.raises(InputError, match="--atlas"):
        both.command["gaussian"].map_image()


@pytest.fixture(scope="module")
def demo(demo_output, tmp_path_factory):
    """As a colleague gets it: elsewhere, and without its input or its work files."""
    folder = tmp_path_factory.mktemp("copy") / "demo"
    shutil.copytree(demo_output, folder, ignore=shutil.ignore_patterns("sourcedata", "work", ".*"))
    config = folder / "group/config.yaml"
    config.write_text(config.read_text().replace(str(demo_output), "/nowhere"))
    return Results(folder)["ica", 4]


def test_images_hold_the_tables_values_and_plot_in_nilearn(demo, tmp_path):
    from nilearn.plotting import plot_stat_map

    (atlas,) = (demo.folder / "atlas").glob("*.nii.gz")
    for image in (demo.map_image(), nibabel.load(demo.folder / "maps.nii.gz")):
        np.testing.assert_allclose(hmmfmri.parcellate(image, atlas), demo.maps, atol=1e-6)
    own = np.load(demo.folder / "subject_parameters.npz")["means"][2]
    np.testing.assert_allclose(hmmfmri.parcellate(demo.map_image("sub-03"), atlas), own, atol=1e-6)
    plot_stat_map(
        demo.map_image(state=2), cut_coords=1, display_mode="z", output_file=tmp_path / "map.png"
    )
    assert (tmp_path / "map.png").stat().st_size > 5000
    assert demo.table("state_names")["name"].tolist() == demo.names


@pytest.mark.parametrize("kind", ["states", "transitions", "events", "metrics"])
def test_a_figure_is_the_reports_and_shows_and_saves(demo, kind, tmp_path):
    figure = demo.figure(kind)
    (saved,) = demo.results.layout.group.glob(
        f"figures/model-ica_k-4_{'*' * (kind == 'metrics')}{kind}*.svg"
    )
    texts = [
        element.text
        for element in ElementTree.parse(saved).iter("{http://www.w3.org/2000/svg}text")
    ]
    assert [text.get_text() for text in figure.axes[0].texts] == texts
    assert figure._repr_png_().startswith(b"\x89PNG")
    figure.savefig(tmp_path / "figure.pdf")


def test_an_unknown_figure_lists_the_known_ones(demo):
    with pytest.raises(InputError, match=", ".join(KINDS)):
        demo.figure("brain")
    with pytest.raises(InputError, match="nothing for it"):
        demo.figure("prediction")
