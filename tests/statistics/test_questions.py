"""Omnibus tests, interactions, families, outcomes, intervals and scans of unequal length."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from hmmfmri import InputError, compare
from hmmfmri.analysis.comparison.descriptives import demographics
from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.comparison.lengths import common_length, in_stretches
from hmmfmri.analysis.metrics import count, measure
from testbed.chains import GROUPS, short_scans_error, study_of

N = 72


@pytest.fixture
def people():
    generator = np.random.default_rng(0)
    table = {
        "participant_id": [f"sub-{number:02d}" for number in range(N)],
        "group": np.resize(["control", "a", "b"], N),
        "sex": generator.choice(["f", "m"], N),
        "age": generator.normal(40, 10, N),
        "family": np.sort(generator.integers(30, size=N)),
        "y": generator.exponential(size=N),
    }
    return pd.DataFrame(table)


def tested(people, **options):
    measures = people.set_index("participant_id")["y"]
    return compare(measures, people, **GROUPS | {"draws": 999} | options).set_index("contrast")


tested.__test__ = False


def hc3(formula, people):
    return smf.ols(f"y ~ {formula}", people).fit(cov_type="HC3").tvalues


def test_three_groups_get_all_pairs_and_one_omnibus_test(people):
    people["y"] += 1.2 * (people["group"] == "a") - 0.3 * (people["group"] == "b")
    tests = tested(people)
    pairs, omnibus = tests.drop("group[omnibus]"), tests.loc["group[omnibus]"]
    assert pairs.loc["group[b]-group[a]", "t"] == pytest.approx(hc3("group", people)["group[T.b]"])
    assert len(pairs) == 3
    assert omnibus["t"] == pairs["t"].abs().max()
    assert omnibus["p"] == omnibus["p_fwe"] == pairs["p_fwe"].min() < 0.01


def test_a_category_is_tested_and_a_covariate_can_be_tested_too(people):
    tests, expected = (
        tested(people, test=["sex", "age"], covariates=["age", "sex"]),
        hc3("group + sex + age", people),
    )
    assert tests.loc["sex[m]-sex[f]", "t"] == pytest.approx(expected["sex[T.m]"])
    assert tests.loc["age", "t"] == pytest.approx(expected["age"])
    assert tests.loc["group[b]-group[a]", "t"] == pytest.approx(expected["group[T.b]"])


@pytest.mark.parametrize(
    ("other", "ours", "theirs"), [("age", "age", "age"), ("sex", "sex[m]-sex[f]", "sex[T.m]")]
)
def test_interactions_equal_statsmodels(people, other, ours, theirs):
    term = "C(group, Treatment('control'))"
    tests, expected = (
        tested(people, interactions=f"group:{other}"),
        hc3(f"{term} * {other}", people),
    )
    for level in "ab":
        found = tests.loc[f"group[{level}]-group[control]:{ours}", "t"]
        assert found == pytest.approx(expected[f"{term}[T.{level}]:{theirs}"])


@pytest.mark.parametrize("pair", ["group", "group:group", "group:age:sex", "group:height"])
def test_a_faulty_interaction_is_refused(people, pair):
    with pytest.raises(InputError, match=r"two different columns|height"):
        tested(people, interactions=pair)


def test_families_get_the_error_of_leaving_each_one_out(people):
    found = tested(people, family_column="family", covariates="age").loc["group[b]-group[a]"]

    def effect(rows):
        return smf.ols("y ~ group + age", rows).fit().params["group[T.b]"]

    shifts = [
        effect(people[people["family"] != one]) - effect(people) for one in set(people["family"])
    ]
    assert found["t"] == pytest.approx(effect(people) / np.linalg.norm(shifts))


def test_a_copy_of_each_subject_adds_no_evidence_and_unknown_families_stay_in(people):
    twins = pd.concat([people, people.assign(participant_id=people["participant_id"] + "b")])
    once = tested(people)
    twice = tested(twins.assign(family=np.tile(np.arange(N), 2)), family_column="family")
    np.testing.assert_allclose(twice["t"], once["t"])
    alone = tested(people.assign(family=[0, *[None] * (N - 1)]), family_column="family")
    pd.testing.assert_frame_equal(alone, once)


@pytest.mark.parametrize("size", [9, 24, N])
def test_an_interval_excludes_no_effect_exactly_when_p_is_small(people, size):
    generator, people = np.random.default_rng(size), people[:size]
    values = generator.exponential(size=(size, 300)) ** 2 + np.outer(
        people["group"] == "a", generator.normal(0, 3, 300)
    )
    tests = compare(
        pd.DataFrame(values, people["participant_id"]), people, **GROUPS, draws=199
    ).dropna(subset="effect")
    assert (tests["p"] < 0.05).any()
    assert ((tests["ci_low"] * tests["ci_high"] > 0) == (tests["p"] < 0.05)).all()


def test_outcomes_alone_are_corrected_over(people):
    noise = np.random.default_rng(0).normal(size=(N, 50))
    measures = pd.DataFrame(noise, people["participant_id"]).assign(y=people["y"].to_numpy())
    tests = compare(measures, people, **GROUPS, draws=999, outcomes="y")
    named, others = tests.query("metric == 'y'"), tests.query("metric != 'y'")
    assert named["p_study"].tolist() == pytest.approx(tested(people)["p_study"].tolist(), abs=0.03)
    assert (named["p_study"] < named["p_fwe"]).all()
    assert others["p_study"].isna().all()
    assert others["exploratory"].all()


def test_demographics_count_each_subject_once(people):
    table = pd.concat([people.assign(session=name) for name in "12"]).sort_values(
        ["participant_id", "session"], ignore_index=True
    )
    found = demographics(study_of(table, covariates=("age", "sex"), **GROUPS)).fillna({"level": ""})
    found, own = found.set_index(["group", "variable", "level"]), people.query("group == 'a'")
    assert found.index[0] == ("control", "subjects", "")
    assert found.loc[("a", "age", ""), ["n", "mean", "sd"]].tolist() == pytest.approx(
        [24, own["age"].mean(), own["age"].std()]
    )
    assert found.loc[("a", "sex", "m"), "share"] == (own["sex"] == "m").mean()


def test_only_lengths_that_go_with_the_group_are_matched(people):
    contrasts = design_comparison(study_of(people, **GROUPS)).contrasts
    lengths = np.random.default_rng(0).integers(100, 300, N)
    assert common_length(contrasts, lengths) is None
    assert common_length(contrasts, np.where(people["group"] == "b", 60, lengths)) == 60


def test_stretches_average_what_length_biases_and_nothing_else():
    path, kept = np.array([0, 0, 1, 1, 0, 0, 0, 0]), np.ones(8, bool)
    found, whole = in_stretches([path], [kept], 2, 1.0, 4), measure([count(path, kept, 2)], 1.0)[0]
    assert found[-1] == pytest.approx(np.log(2) / 2)  # the entropy of one even and one idle half
    assert found[:2].tolist() == whole[:2].tolist()


def test_short_scans_alone_are_not_a_group_difference():
    whole, matched = short_scans_error(30, np.random.default_rng(0))
    assert whole > 0.5
    assert matched <= 0.15
