import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

import hmmfmri
from hmmfmri.errors import InputError
from hmmfmri.group import describe
from hmmfmri.hmm.agreement import agreement
from hmmfmri.store.derivatives import read_json, read_table
from testbed.cohorts import PATTERN, REGIONS, write_cohort, write_run
from testbed.driver import Analysis

MODELS = ["cpd", "ica", "gaussian", "segment"]


def source_table(folder, number):
    return pd.read_csv(folder / PATTERN.format(subject=f"{number:02d}"), sep="\t")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """All unsupervised models, on a cohort with a gap, a lost region and a faster run."""
    folder = tmp_path_factory.mktemp("trained")
    source = folder / "in"
    truth = write_cohort(source, "sound", 3, n_subjects=10, n_frames=150)
    damaged = source_table(source, 1)
    damaged.iloc[20:26], damaged[REGIONS[3]] = np.nan, np.nan
    write_run(source, 1, damaged)
    write_run(
        source, 2, source_table(source, 2).to_numpy().repeat(2, axis=0), 1.0, np.full(300, 0.1)
    )
    options = f"--model {' '.join(MODELS)} --states 3"
    analysis = Analysis.of_tables(source, folder / "out", options).decode()
    analysis.truth = truth
    return analysis


@pytest.fixture(params=range(len(MODELS)), ids=MODELS)
def fit(request, trained):
    return trained.fits[request.param]


def apply(model_dir, source, output, *options):
    return Analysis("apply", model_dir, source, output, "--timeseries", PATTERN, *options)


def test_the_tables_describe_the_true_states(trained, fit):
    states = pd.concat([trained.states(number, fit) for number in range(1, 11)])
    assert list(states) == ["onset", "censored", "state", "p1", "p2", "p3"]
    assert np.flatnonzero(states["censored"]).tolist() == list(range(20, 26))
    truth = np.eye(3)[np.concatenate(trained.truth)]
    assert agreement(truth, np.eye(3)[states["state"] - 1]).overall > 0.9

    results = trained.results(fit)
    series = pd.concat([source_table(trained.settings.input, n) for n in range(3, 11)])
    means = series.groupby(states["state"].to_numpy()[300:]).mean() - series.mean()
    maps = read_table(results / "maps.tsv").pivot(index="state", columns="region", values="mean")
    assert np.corrcoef(maps.to_numpy().ravel(), means.to_numpy().ravel())[0, 1] > 0.95
    transitions = read_table(results / "transitions.tsv").groupby("state")["probability"].sum()
    np.testing.assert_allclose(transitions, 1, atol=1e-6)
    durations = read_table(results / "durations.tsv").groupby("state")["fitted"].sum()
    np.testing.assert_allclose(durations, 1, atol=0.011)
    assert np.load(results / "connectivity.npz")["correlation"].shape == (3, 16, 16)
    assert (results / "sources.tsv").exists() == (fit.model == "ica")


def test_a_loaded_model_reproduces_the_states_from_the_written_series(trained, fit):
    model = hmmfmri.load(trained.results(fit) / "model.npz")
    assert model.transmat_.shape == (3, 3)
    for number, tr in [(1, None), (2, 1.0), (3, None)]:
        file = trained.layout.timeseries(f"sub-{number:02d}_task-rest", None)
        table, states = pd.read_csv(file, sep="\t"), trained.states(number, fit)
        for run in (table[table.columns[::-1]], table.to_numpy()):
            assert (model.predict([run], tr)[0] + 1).tolist() == states["state"].tolist()
        np.testing.assert_allclose(
            model.predict_proba([table], tr)[0], states.iloc[:, 3:], atol=1e-5
        )


def test_apply_reproduces_the_states_in_a_batch_and_alone(trained, fit, tmp_path):
    source = trained.settings.input
    batch = apply(trained.results(fit), source, tmp_path / "batch").decode()
    for number in range(1, 11):
        pd.testing.assert_frame_equal(batch.states(number), trained.states(number, fit))
    for number in (1, 2):  # alone, these would lose a region or keep their own TR
        label = ["--participant-label", f"{number:02d}"]
        alone = apply(trained.results(fit), source, tmp_path / str(number), *label)
        assert alone.diagnostics()["seed_agreement"] is None
        pd.testing.assert_frame_equal(alone.states(number), batch.states(number), atol=1e-5)


def test_apply_matches_regions_by_name_and_refuses_others(trained, tmp_path):
    table = source_table(trained.settings.input, 3)
    write_run(tmp_path / "reversed", 3, table[table.columns[::-1]])
    applied = apply(trained.results(), tmp_path / "reversed", tmp_path / "out").decode()
    assert applied.states(3)["state"].equals(trained.states(3)["state"])
    write_run(tmp_path / "other", 3, table.add_prefix("other"))
    with pytest.raises(InputError, match=r"model\.npz.*model's atlas"):
        apply(trained.results(), tmp_path / "other", tmp_path / "out")
    with pytest.raises(InputError, match="was fitted with --standardise run"):
        apply(trained.results(), tmp_path / "reversed", tmp_path / "out", "--standardise", "none")


def test_a_loaded_model_refuses_runs_that_it_cannot_decode(trained):
    model, table = (
        hmmfmri.load(trained.results() / "model.npz"),
        source_table(trained.settings.input, 3),
    )
    for run, message in [
        (table.to_numpy().T, "frames x 16 regions"),
        (table.iloc[:, :9], "model's atlas"),
        (table * 0, "only 0 of 16 regions"),
    ]:
        with pytest.raises(InputError, match=message):
            model.predict([run])


def test_apply_names_the_models_under_an_output_folder(trained, tmp_path):
    with pytest.raises(InputError, match="model-cpd_k-3 or "):
        apply(trained.layout.root, trained.settings.input, tmp_path)


def without_regions(arrays):
    header = json.loads(arrays["header"].item())
    del header["prepared"]["regions"]
    return {"header": json.dumps(header)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (None, "damaged"),
        (lambda arrays: {"format_version": 99}, "format version 99"),
        (lambda arrays: {"prepared_projection_basis": np.eye(3)}, "damaged"),
        (lambda arrays: {"prepared_projection_mean": np.full(16, np.nan)}, "damaged"),
        (lambda arrays: {"prepared_projection_mean": np.array([{}])}, "damaged"),
        (without_regions, "damaged"),
    ],
)
def test_a_damaged_model_gets_a_clear_error(trained, tmp_path, change, message):
    file = tmp_path / "model.npz"
    shutil.copy(trained.results(trained.fits[2]) / "model.npz", file)
    if change:
        arrays = dict(np.load(file))
        np.savez(file, **arrays | change(arrays))
    else:
        file.write_bytes(file.read_bytes()[:-200])
    with pytest.raises(InputError, match=message):
        hmmfmri.load(file)
    with pytest.raises(InputError, match=message):
        apply(tmp_path, trained.settings.input, tmp_path.with_name(f"{tmp_path.name}-out"))


def test_a_bare_estimator_loads_as_itself_but_cannot_be_applied(trained, tmp_path):
    estimator = hmmfmri.load(trained.results() / "model.npz").estimator
    estimator.save(tmp_path / "model" / "model.npz")
    assert type(hmmfmri.load(tmp_path / "model" / "model.npz")) is hmmfmri.CoupledCPDHMM
    with pytest.raises(InputError, match="`hmmfmri run` wrote"):
        apply(tmp_path / "model", trained.settings.input, tmp_path / "out")


def test_large_cohorts_keep_subject_covariances_in_components(trained, tmp_path, monkeypatch):
    full = np.load(trained.results() / "subject_parameters.npz")
    monkeypatch.setattr(describe, "MAX_COVARIANCE_VALUES", 0)
    monkeypatch.setattr(describe, "COVARIANCE_COMPONENTS", 5)
    applied = apply(trained.results(), trained.settings.input, tmp_path).decode()
    small = np.load(applied.results() / "subject_parameters.npz")
    basis = small["basis"]
    np.testing.assert_allclose(small["means"], full["means"], atol=1e-6)
    expected = basis.T @ full["covariances"][4] @ basis
    np.testing.assert_allclose(small["covariances"][4], expected, atol=1e-4)


def test_events_show_a_states_occupancy_and_bad_ones_stop_nothing(trained, tmp_path):
    states = trained.states(3)
    entries = states["onset"][(states["state"] == 2) & (states["state"].shift() != 2)]
    events = {"onset": entries, "duration": 0, "trial_type": "cue"}
    write_run(tmp_path / "in", 3, source_table(trained.settings.input, 3), events=events)
    write_run(tmp_path / "in", 4, source_table(trained.settings.input, 4), events={"onset": [1]})
    applied = apply(trained.results(), tmp_path / "in", tmp_path / "out").decode()
    table = read_table(applied.results() / "event_occupancy.tsv").set_index(["time", "state"])
    assert (table["occupancy"][0, 2], table["occupancy"][-2, 2]) == (1, 0)
    assert "sub-04" in read_json(applied.results() / "event_occupancy.json")["notes"][0]


def test_an_atlas_is_known_by_where_its_regions_lie_and_not_by_its_name(tmp_path):
    def atlas(name, labels, zoom=1):
        file = tmp_path / name
        file.parent.mkdir()
        grid = np.kron(labels.reshape(4, 2, 2), np.ones((zoom,) * 3)).astype(np.int16)
        nib.Nifti1Image(grid, np.diag([30 / zoom] * 3 + [1])).to_filename(file)
        return file

    source, labels = tmp_path / "in", np.arange(1, 17)
    for number, run in enumerate(np.random.default_rng(0).standard_normal((2, 100, 16)), 1):
        write_run(source, number, pd.DataFrame(run, columns=labels))
    options = f"--model cpd --states 2 --restarts 1 --atlas {atlas('a/cubes.nii', labels)}"
    model = Analysis.of_tables(source, tmp_path / "out", options).decode().results()
    finer = apply(model, source, tmp_path / "new", "--atlas", atlas("b/finer.nii", labels, 2))
    assert finer.fits == [("cpd", 2)]
    with pytest.raises(InputError, match="lie elsewhere"):
        apply(model, source, tmp_path / "new", "--atlas", atlas("c/cubes.nii", np.roll(labels, 3)))
