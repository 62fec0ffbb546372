import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import false_discovery_control
from threadpoolctl import threadpool_limits

from hmmfmri.analysis.comparison import batch, bootstrap
from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.comparison.inference import Measured, run_tests, site_effects
from hmmfmri.analysis.comparison.regression import Regression, estimate
from hmmfmri.analysis.metrics import MEASURE, measure_names
from testbed.chains import (
    GROUPS,
    NULL_DESIGNS,
    chain_metrics,
    random_jumps,
    rates,
    study_of,
)

K, N = 3, 60
NAMES = measure_names(K)
DWELL = 3  # the column of the first state's dwell time


@pytest.fixture
def cohort():
    generator = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "group": np.resize(["control", "a", "control", "b"], N),
            "age": generator.normal(40, 10, N),
            "sex": generator.choice(["f", "m"], N),
            "site": np.resize(["x", "y", "z"], N),
            "score": generator.gamma(3, size=N),
            "mean_fd": generator.gamma(3, 0.05, N),
            "n_frames_kept": generator.integers(60, 100, N),
        }
    )
    values = chain_metrics(np.zeros(N), random_jumps(K, generator), generator)
    values[generator.random(values.shape) < 0.05] = np.nan
    return table, values


def compared(table, *models, draws=499, **question):
    return run_tests(design_comparison(study_of(table, **question)).contrasts, models, draws, 0)


def hc3(formula, table, response):
    return smf.ols(f"y ~ {formula}", table.assign(y=response)).fit(cov_type="HC3")


def test_effects_and_t_equal_statsmodels(cohort):
    table, values = cohort
    question = {"covariates": ("age", "sex"), "site_column": "site", "scores": ("score",)}
    (tests,) = compared(table, Measured(NAMES, values), **question, **GROUPS)
    tests = tests.merge(NAMES.reset_index(), on=MEASURE)
    assert len(tests) == 5 * len(NAMES)  # the score, three pairs and their omnibus test
    tests = tests[~tests["contrast"].isin(["group[b]-group[a]", "group[omnibus]"])]
    term = "C(group, Treatment('control'))"
    formula = f"{term} + age + sex + site + mean_fd + n_frames_kept"
    for row in tests[::2].itertuples():
        ratio = row.metric in ("dwell_time", "interval")
        response = np.log(values[:, row.index]) if ratio else values[:, row.index]
        is_score = row.contrast == "score"
        fit = hc3(formula + " + score" * is_score, table, response)
        name = "score" if is_score else f"{term}[T.{row.contrast[6]}]"
        effect = fit.params[name]
        step = table["score"].std() if is_score else 1
        assert (row.t, row.n) == pytest.approx((fit.tvalues[name], fit.nobs))
        assert row.effect == pytest.approx(np.exp(effect) if ratio else effect)
        assert row.cohens_d == pytest.approx(effect * step / np.sqrt(fit.scale))
        assert row.scale == ("ratio" if ratio else "difference")


def test_change_within_subjects_equals_statsmodels(cohort):
    table, values = cohort
    table = table.assign(
        participant_id=[f"sub-{row // 2:02d}" for row in range(N)],
        session=["post", "pre"] * (N // 2),
        group=np.repeat(["control", "a"], N // 2),
    )
    (tests,) = compared(table, Measured(NAMES, values), within="session", **GROUPS)
    found = tests.query("metric == 'dwell_time' and state == 1").set_index("contrast")["t"]
    changes = table[["mean_fd", "n_frames_kept"]].diff(-1)[::2]
    changes["patient"] = 1 * (table["group"] == "a")
    change = np.log(values[::2, DWELL] / values[1::2, DWELL])
    name = "session[post]-session[pre]"
    assert found.to_dict() == pytest.approx(
        {
            name: hc3("mean_fd + n_frames_kept", changes, change).tvalues["Intercept"],
            f"{name}:group[a]-group[control]": (
                hc3("mean_fd + n_frames_kept + patient", changes, change).tvalues["patient"]
            ),
        }
    )


def test_each_sites_effect_is_that_of_the_site_alone(cohort):
    table, values = cohort
    contrasts = design_comparison(study_of(table, site_column="site", **GROUPS)).contrasts
    effects = site_effects(contrasts, Measured(NAMES, values), 499, 0)
    here = (table["site"] == "y").to_numpy()
    (alone,) = compared(table[here].reset_index(), Measured(NAMES, values[here]), **GROUPS)
    assert set(effects["site"]) == {"x", "y", "z"}
    np.testing.assert_allclose(
        effects.query("site == 'y'")["t"], alone.dropna(subset="effect")["t"]
    )


@pytest.mark.parametrize("family_column", [None, "family"])
def test_each_draw_equals_a_refit_of_flipped_residuals(cohort, monkeypatch, family_column):
    monkeypatch.setattr(bootstrap, "_BLOCK_COLUMNS", 100)
    table, values = cohort
    table["family"] = np.random.default_rng(0).integers(30, size=N).astype(str)
    study = study_of(table, site_column="site", family_column=family_column, **GROUPS)
    design, flips = design_comparison(study).contrasts[0].design, bootstrap.Flips(N, 3, 0)
    ((_, signs),) = flips.blocks(design.families)
    null = bootstrap.null_t(Regression(design, values), flips, slice(0, None))
    residuals = values.copy()
    for column in residuals.T:
        seen = np.isfinite(column)
        column -= design.nuisance @ np.linalg.lstsq(design.nuisance[seen], column[seen])[0]
    refits = [estimate(design, residuals * sign[:, None]).t for sign in signs.T]
    np.testing.assert_allclose(null, np.abs(refits).T)


def test_corrections_are_ordered_and_models_share_their_flips(cohort):
    table, values = cohort
    model, other = Measured(NAMES, values), Measured(NAMES, values[::-1])
    (alone,) = compared(table, model, **GROUPS)
    twice, _ = compared(table, model, model, **GROUPS)
    beside, _ = compared(table, model, other, **GROUPS)
    assert twice["p_study"].tolist() == alone["p_fwe"].tolist() == beside["p_fwe"].tolist()
    assert (beside["p"] <= beside["p_fwe"]).all()
    assert (beside["p_fwe"] <= beside["p_study"]).all()
    assert (beside["p_fwe"] < beside["p_study"]).any()
    np.testing.assert_allclose(alone["q_fdr"], false_discovery_control(alone["p"]))


@pytest.mark.parametrize(("in_surrogates", "dynamic"), [(1, 1), (2, 0), (4, 0)])
def test_an_effect_is_dynamic_only_beyond_its_surrogates(cohort, in_surrogates, dynamic):
    table, values = cohort
    generator = np.random.default_rng(1)
    surrogates = chain_metrics(np.zeros((10, N)), random_jumps(K, generator), generator)
    patients = (table["group"] == "a").to_numpy()
    values[patients, DWELL] *= 2
    surrogates[:, patients, DWELL] *= in_surrogates
    (tests,) = compared(table, Measured(NAMES, values, surrogates), **GROUPS)
    tests = tests.query("contrast == 'group[a]-group[control]'")
    best = tests.loc[tests["t"].idxmax()]
    assert (best["metric"], best["state"]) == ("dwell_time", 1)
    assert best["p_study"] < 0.05
    assert best["ci_low"] < 2 < best["ci_high"]
    assert best["dynamic"] == tests["dynamic"].sum() == dynamic
    assert (best["t_surrogate"] > 3) == (in_surrogates > 1)


def test_constant_and_mostly_undefined_measures_are_not_tested(cohort):
    table, values = cohort
    values[:, 0], values[:, 1], values[5:, 2] = 0, 0.3, np.nan
    (tests,) = compared(table, Measured(NAMES, values), **GROUPS)
    assert len(tests) == 4 * (len(NAMES) - 3)
    assert "occupancy" not in set(tests["metric"])


def test_the_only_subject_of_a_site_changes_nothing(cohort):
    table, values = cohort
    table.loc[N - 1, "site"], values[N - 1] = "alone", 1e3
    question = {"site_column": "site", **GROUPS}
    (full,) = compared(table, Measured(NAMES, values), **question)
    (without,) = compared(table[:-1], Measured(NAMES, values[:-1]), **question)
    np.testing.assert_allclose(full["t"], without["t"])


@pytest.mark.parametrize(
    "name",
    [
        "15 against 85, the 15 with four times the variance",
        "twin pairs, with --family-column",
        "sites of unequal case mix",
    ],
)
def test_null_cohorts_are_rarely_rejected(name):
    # Two hundred cohorts: 0.09 is the 99th percentile of their rate if the true one is 0.05.
    assert 0 < rates(NULL_DESIGNS[name], 200, 6, seed=0)[0] <= 0.09


def test_a_tiny_group_does_not_hide_the_other_groups_effects():
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"group": np.repeat(["control", "a", "b"], [40, 40, 3])})
    values = np.exp(generator.normal(0, 0.1, (83, len(NAMES))))
    values[40:80, DWELL] *= 1.12
    (tests,) = compared(table, Measured(NAMES, values), **GROUPS)
    assert set(tests.query("p_fwe < 0.05")["metric"]) == {"dwell_time"}


def test_p_values_do_not_depend_on_threads_or_blocks(cohort, monkeypatch):
    table, values = cohort
    (one,) = compared(table, Measured(NAMES, values), **GROUPS)
    monkeypatch.setattr(bootstrap, "_BLOCK_COLUMNS", 1)
    monkeypatch.setattr(batch, "_NULL_VALUES", 2000)
    with threadpool_limits(2):
        (two,) = compared(table, Measured(NAMES, values), **GROUPS)
    assert one[["p", "p_fwe"]].equals(two[["p", "p_fwe"]])
