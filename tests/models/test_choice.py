"""Which set-up is chosen, and what explicit options leave open."""

import re
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import hmmfmri
from hmmfmri import InputError
from hmmfmri.analysis.diagnostics.halves import Halves
from hmmfmri.config import ModelName, Settings
from hmmfmri.hmm.agreement import agreement
from hmmfmri.models.choice import Trial, best
from hmmfmri.models.records import MODELS
from hmmfmri.signals.prepare import standardise
from hmmfmri.simulate import sequences
from testbed.cohorts import default_fit, sticky_path


def candidates(model, **settings):
    return MODELS[model].candidates(Settings(input="in", output="out", **settings))


def accuracy(model, runs, paths):
    one_hot = np.eye(model.n_states)
    return agreement(*(one_hot[np.concatenate(x)] for x in (paths, model.predict(runs)))).overall


def test_every_model_has_a_record_and_no_other_code_compares_its_name():
    assert set(MODELS) == set(get_args(ModelName))
    name = f"""["']({"|".join(MODELS)})["']"""
    comparison = re.compile(rf"[=!]= \[?{name}|{name} (not )?in |{name} [=!]=")
    sources = [*Path(hmmfmri.__file__).parent.rglob("*.py")]
    sources += Path(hmmfmri.__file__).parent.rglob("*.html")
    assert [path.name for path in sources if comparison.search(path.read_text("utf-8"))] == []


@pytest.mark.parametrize(
    ("model", "settings", "setups"),
    [
        ("gaussian", {}, {"activity", "connectivity", "patterns"}),
        ("gaussian", {"covariance_type": "full"}, {"connectivity"}),
        ("gaussian", {"covariance_type": "diag"}, {"connectivity"}),
        ("gaussian", {"covariance_type": "tied"}, {"activity", "patterns"}),
        ("gaussian", {"zero_mean": True}, {"connectivity"}),
        ("gaussian", {"components": "none"}, {"plain"}),
        ("gaussian", {"lags": 2}, {"activity", "connectivity", "patterns"}),
        ("cpd", {"components": "none", "bins": 5}, {"activity", "connectivity", "patterns"}),
        ("ica", {}, {"activity", "connectivity", "dynamics", "patterns"}),
        ("ica", {"lags": 2}, {"dynamics"}),
        ("segment", {"lags": 0}, {"activity", "connectivity", "patterns"}),
        ("segment", {"setup": "plain", "lags": 0}, {"plain"}),
        ("supervised", {"setup": "activity"}, {"plain"}),
    ],
)
def test_explicit_options_narrow_the_choice_and_are_obeyed(model, settings, setups):
    forms = candidates(model, **settings)
    assert set(forms) == setups
    for name in set(settings) & set(MODELS[model].settings) - {"components"}:
        used = {form.options[{"bins": "n_bins"}.get(name, name)] for form in forms.values()}
        assert used == {settings[name]}


def test_a_setup_that_a_model_lacks_is_refused():
    with pytest.raises(InputError, match="Coupled CPD has no --setup dynamics"):
        candidates("cpd", setup="dynamics")


def test_a_richer_setup_has_to_do_clearly_better():
    simple = Trial("activity", 0.95, 0.4, 0.01, True, True)

    def winner(**changes):
        return best([simple, simple._replace(setup="richer", **changes)])

    assert winner(gain=0.45) == winner(gain=2, agreement=0.85) == "activity"
    assert winner(gain=2, repeats=False) == winner(gain=2, beats_surrogates=False) == "activity"
    assert winner(gain=2) == "richer"
    assert best([simple._replace(setup="patterns"), simple._replace(repeats=False)]) == "patterns"


@given(st.integers(4, 60), st.integers(0, 2**32 - 1))
def test_the_reported_halves_cut_across_those_that_chose(n_subjects, seed):
    series, subjects = [np.ones((8, 1))] * 2 * n_subjects, np.arange(n_subjects).repeat(2)
    chose = Halves.to_choose(series, subjects, 10**6).subjects % 2
    reported = Halves.to_report(series, subjects, 10**6, seed).subjects % 2
    assert (reported[::2] == reported[1::2]).all()
    counts = np.bincount(2 * chose[::2] + reported[::2], minlength=4)
    assert np.ptp(counts) <= 1


def smooth_cohort(kind, seed=0):
    """Smooth, correlated runs with a global signal, and three states that differ in `kind`."""
    generator, runs, paths = np.random.default_rng(seed), [], []
    mixing = np.linalg.qr(generator.normal(size=(16, 16)))[0] * np.geomspace(2, 0.5, 16)
    means = generator.normal(0, 0.7, (3, 16))
    for _ in range(16):
        path = sticky_path(3, 250, generator, 0.93)
        sources = lfilter([0.8], [1, -0.6], generator.normal(size=(250, 17)), axis=0)
        if kind == "amplitude":
            sources[:, :6] *= 1 + 2 * np.eye(3)[path].repeat(2, axis=1)
        run = sources[:, :16] @ mixing.T + 1.5 * sources[:, 16:]
        runs.append(standardise(run + (kind == "mean") * (means - means.mean(1)[:, None])[path]))
        paths.append(path)
    return runs, paths


@pytest.mark.parametrize("model", ["gaussian", "cpd", "ica", "segment"])
@pytest.mark.parametrize(
    ("kind", "setups"), [("mean", {"activity"}), ("amplitude", {"connectivity", "dynamics"})]
)
def test_the_setup_follows_what_the_states_differ_in(model, kind, setups):
    runs, paths = smooth_cohort(kind)
    fitted = default_fit(model, 3, runs, 2.0)
    assert fitted.setup in setups
    assert accuracy(fitted, runs, paths) > 0.85


def test_data_without_states_get_patterns_whatever_the_seed():
    runs, _ = smooth_cohort("nothing")
    first, second = (default_fit("gaussian", 3, runs, 2.0, seed) for seed in (1, 2))
    assert first.setup == "patterns"
    assert first.account["trials"] == second.account["trials"] != []


@pytest.mark.parametrize("case", ["dynamics", "white"])
def test_ica_still_finds_states_that_differ_only_in_their_sources(case):
    (run,), (path,), _ = sequences.independent(1, case, 12_000)
    runs, paths = list(map(standardise, np.split(run, 12))), np.split(path, 12)
    fitted = default_fit("ica", 3, runs, 2.0)
    assert fitted.setup == "dynamics"
    assert accuracy(fitted, runs, paths) > 0.8


def test_icas_sources_have_spectra_where_its_states_are_means():
    fitted = default_fit("ica", 3, smooth_cohort("mean")[0], 2.0, setup="activity")
    np.testing.assert_allclose(np.median(fitted.ar_coefs_), 0.6, atol=0.1)
    low, high = fitted.spectra(np.array([0, 0.5])).T
    assert (low > 3 * high).all()


@pytest.mark.parametrize("model", ["gaussian", "cpd", "ica", "segment"])
def test_standardising_does_not_damp_a_difference_in_occupancy(model):
    generator, runs, paths = np.random.default_rng(0), [], []
    means = generator.normal(0, 0.45, (3, 12))
    for number in range(40):
        leave = np.array([[0.03 if number % 2 else 0.12], [0.12], [0.12]])
        steps = np.where(np.eye(3), 1 - leave, leave / 2)
        paths.append(sequences.markov_path(steps, 200, generator))
        runs.append(standardise(means[paths[-1]] + generator.normal(size=(200, 12))))

    def recovered(setup):
        found = default_fit(model, 3, runs, 2.0, setup=setup, lags=0).predict(runs)
        true, own = (np.array([np.bincount(p, minlength=3) for p in x]) for x in (paths, found))
        return (own[1::2] - own[::2]).mean(axis=0).max() / (true[1::2] - true[::2]).mean(axis=0)[0]

    assert recovered("activity") == pytest.approx(1, abs=0.08)
    assert recovered("plain") < 0.8
