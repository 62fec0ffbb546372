import numpy as np
import pandas as pd
import pytest

from hmmfmri.analysis.comparison.design import design_comparison
from hmmfmri.analysis.comparison.study import describe_units
from hmmfmri.errors import InputError
from testbed.chains import GROUPS, study_of

N = 24
PATIENT = np.arange(N) % 2 == 1
NOISE = np.random.default_rng(0).random(N)
TABLE = pd.DataFrame({"group": np.where(PATIENT, "patient", "control"), "age": 20 + 40 * NOISE})


def planned(table, **question):
    study = study_of(table, **question)
    study.check()
    return design_comparison(study)


@pytest.mark.parametrize(
    ("columns", "question", "message"),
    [
        ({}, {"control": None}, "--control is not given.*'control', 'patient'"),
        ({}, {"control": "healthy"}, "'healthy' is not a group.*'control', 'patient'"),
        ({"group": "control"}, {}, "nothing to compare"),
        ({"age": np.nan}, {"covariates": ("age",)}, "none of the selected subjects.*'age'"),
        ({"drug": 5.0 * PATIENT}, {"covariates": ("age", "drug")}, "'drug'.*identical"),
        ({"site": PATIENT.astype(str)}, {"site_column": "site"}, "'site'.*identical"),
        ({"years": TABLE["age"]}, {"covariates": ("years",), "scores": ("age",)}, "identical"),
        ({"home": "one"}, {"family_column": "home"}, "in 1 families"),
        ({}, {"within": "session"}, "needs two sessions"),
    ],
)
def test_a_faulty_design_is_named(columns, question, message):
    with pytest.raises(InputError, match=message):
        planned(TABLE.assign(**columns), **GROUPS | question)


@pytest.mark.parametrize(
    ("columns", "site", "expected"),
    [
        ({}, None, []),
        ({"mean_fd": NOISE}, None, ["mean FD"]),
        ({"n_frames_kept": 50 + np.arange(N)}, None, ["censored fraction"]),
        ({"tr": 2 + (NOISE > 0.5)}, None, ["TR"]),
        ({"tr": 2 + (NOISE > 0.5), "site": (NOISE > 0.5).astype(str)}, "site", []),
    ],
)
def test_default_covariates_enter_where_they_add_something(columns, site, expected):
    assert planned(TABLE.assign(**columns), site_column=site, **GROUPS).covariates == expected


@pytest.mark.parametrize(
    ("columns", "note"),
    [
        ({}, "Head motion is unknown,"),
        ({"mean_fd": np.r_[np.nan, NOISE[1:]]}, "unknown for 1 of 24"),
        ({"n_frames_kept": 90 - 30 * PATIENT + 5 * NOISE}, "barely overlap in censored fraction"),
        ({"tr": 2 + PATIENT}, "The TR goes exactly with group[patient]-group[control]"),
    ],
)
def test_what_cannot_be_adjusted_for_is_said_and_nobody_is_lost(columns, note):
    comparison = planned(TABLE.assign(**columns), **GROUPS)
    assert any(note in sentence for sentence in comparison.notes)
    assert len(comparison.contrasts[0].rows) == N


def test_subjects_are_left_out_with_their_reason():
    table = TABLE.assign(score=np.where(PATIENT, NOISE**2, np.nan))
    table.loc[0, "age"], table.loc[2, "group"], table.loc[4, "group"] = np.nan, None, "rare"
    comparison = planned(table, covariates=("age",), scores=("score",), **GROUPS)
    assert {unit: reason for unit, reason in enumerate(comparison.reasons) if reason} == {
        0: "no value for age",
        2: "no value for group",
        4: "group rare has fewer than 3 usable subjects",
    }
    sizes = {contrast.name: len(contrast.rows) for contrast in comparison.contrasts}
    assert sizes == {"score": 12, "group[patient]-group[control]": 21}


def test_a_cohort_too_small_to_test_says_so():
    comparison = planned(TABLE[:4], covariates=("age",), **GROUPS)
    assert not comparison.contrasts
    assert "Too few subjects are left for any test." in comparison.notes


def test_sessions_are_tested_one_by_one_or_paired_with_the_first():
    sessions = pd.DataFrame({"session": ["10", "2", "3"]})
    table = TABLE.assign(participant_id=[f"sub-{row:02d}" for row in range(N)])
    table = table.merge(sessions, how="cross").drop(index=1).reset_index(drop=True)
    apart = planned(table, **GROUPS).contrasts
    assert [(one.session, len(one.rows)) for one in apart] == [("10", 24), ("2", 23), ("3", 24)]
    assert apart[1].design.families.tolist() == list(range(1, N))  # a subject keeps their flips
    paired = planned(table, within="session")
    assert [(one.name, len(one.rows)) for one in paired.contrasts] == [
        ("session[3]-session[2]", 23),
        ("session[10]-session[2]", 23),
    ]
    assert np.flatnonzero(paired.reasons != "").tolist() == [0, 1]


def test_a_units_motion_and_censoring_weigh_its_runs_by_length():
    runs = pd.DataFrame({"n_frames": [100, 300], "n_frames_kept": [50, 250], "mean_fd": [0.5, 0.1]})
    (unit,) = describe_units(
        runs.assign(participant_id="sub-1", session=None, task=None, tr=2.0)
    ).to_dict("records")
    assert (unit["mean FD"], unit["censored fraction"]) == pytest.approx((0.2, 0.25))


def test_sessions_named_by_date_do_not_split_a_cohort_scanned_once():
    (contrast,) = planned(TABLE.assign(session=np.arange(N).astype(str)), **GROUPS).contrasts
    assert (contrast.session, len(contrast.rows)) == (None, N)


def test_a_stray_or_confounded_session_does_not_stop_the_others():
    table = TABLE.assign(participant_id=[f"sub-{row:02d}" for row in range(N)], dose=NOISE)
    parts = {"0": table[:1], "1": table, "2": table.assign(dose=1.0 * PATIENT)}
    table = pd.concat([part.assign(session=name) for name, part in parts.items()])
    table = table.sort_values(["participant_id", "session"], ignore_index=True)
    comparison = planned(table, covariates=("dose",), **GROUPS)
    assert [contrast.session for contrast in comparison.contrasts] == ["1"]
    assert any("'dose'" in note and "in session 2" in note for note in comparison.notes)
    assert [one.name for one in planned(table, within="session").contrasts] == [
        "session[2]-session[1]"
    ]
