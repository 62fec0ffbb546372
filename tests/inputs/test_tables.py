"""Participants, events and confounds, as spreadsheets save them."""

import numpy as np
import pandas as pd
import pytest

from hmmfmri import InputError
from hmmfmri.inputs.tables.confounds import MOTION, Confounds
from hmmfmri.inputs.tables.events import read_events
from hmmfmri.inputs.tables.participants import read_participants, subject_values
from tests.inputs.datasets import confounds, write

PEOPLE = pd.DataFrame(
    {"participant_id": ["01", "sub-02", "03"], "dx": ["None", "NA", "None"], "age": [8.5, None, 30]}
)
EVENTS = pd.DataFrame({"onset": [0.5, 12.25], "duration": [2.5, 0], "label": ["a, b", "1"]})
DRESSES = {
    "clean": lambda table: table.to_csv(sep="\t", index=False, na_rep="n/a"),
    "windows": lambda table: "\ufeff" + table.to_csv(index=False, lineterminator="\r\n"),
    "old mac": lambda table: table.to_csv(index=False, lineterminator="\r"),
    "european": lambda table: table.to_csv(sep=";", decimal=",", index=False),
    "quoted": lambda table: table.to_csv(decimal=",", index=False, quoting=1),
    "capitals": lambda table: table.rename(columns=str.upper).to_csv(index=False, na_rep="N/A"),
    "empty rows": lambda table: table.to_csv(index=False).replace("\n", "\n,,\n\n"),
    "title": lambda table: "Study 1, 2024;;\n;;\n" + table.to_csv(sep=";", index=False),
    "hint": lambda table: "sep=;\n" + table.to_csv(sep=";", index=False),
    "padded": lambda table: table.to_csv(sep="\t", index=False).replace("\t", " \t "),
    "index": lambda table: table.to_csv(),
}
dresses = pytest.mark.parametrize("dress", DRESSES.values(), ids=DRESSES)


def read(dataset, text, **options):
    write(dataset.root / "participants.tsv", text)
    return read_participants(dataset.settings(**options))


def ages(*values):
    return "participant_id,age\n" + "".join(f"{n},{age}\n" for n, age in enumerate(values))


@dresses
def test_participants(dataset, dress):
    table = read(dataset, dress(PEOPLE), group_column="dx", covariates=["Age"])
    np.testing.assert_equal(
        table.to_dict("list"),
        {
            "participant_id": ["sub-01", "sub-02", "sub-03"],
            "session": [None] * 3,
            "dx": ["None", "NA", "None"],
            "Age": [8.5, np.nan, 30],
        },
    )


@dresses
def test_events(tmp_path, dress):
    pd.testing.assert_frame_equal(
        read_events(write(tmp_path / "e", dress(EVENTS)), "label"), EVENTS
    )


@dresses
def test_confounds(tmp_path, dress):
    names = [*MOTION, "framewise_displacement"]
    table = Confounds(write(tmp_path / "c", dress(confounds())), [])
    np.testing.assert_array_equal(table.columns(names), confounds()[names])


def test_unlabelled_events_are_dropped_and_bad_ones_named(tmp_path):
    path = write(
        tmp_path / "e", "onset\tduration\tkind\n1\tn/a\tgo\n2\t1\tn/a\nn/a\t1\tgo\n3\t1\tGo\n"
    )
    assert read_events(path, "kind").to_numpy().tolist() == [[1, 0, "go"], [3, 1, "go"]]
    with pytest.raises(InputError, match="no column block; it has onset, duration, kind"):
        read_events(path, "block")
    with pytest.raises(InputError, match=r"line 2: .* negative"):
        read_events(write(path, "onset\tduration\tkind\n1\t-1\tgo\n"), "kind")


def test_the_cni2019_phenotypes(dataset, shared_data):
    path = shared_data / "cni2019" / "phenotypic_training.csv"
    expected = pd.read_csv(path).sort_values("Subj", ignore_index=True)
    names = list(expected)[1:]
    table = read_participants(
        dataset.settings(participants=path, id_column="Subj", covariates=names)
    )
    assert table["participant_id"].tolist() == expected["Subj"].tolist()
    assert table[names].to_dict("list") == expected[names].to_dict("list")


@pytest.mark.parametrize("code", ["-9999", "-999.0", "999", "-9", "-1", "-99"])
def test_a_code_for_missing_is_never_a_number(dataset, code):
    with pytest.raises(InputError, match=f"--na-values {code}"):
        read(dataset, ages(20, 31, code), covariates=["age"])
    table = read(dataset, ages(20, 31, code), covariates=["age"], na_values=[str(int(float(code)))])
    np.testing.assert_array_equal(table["age"], [20, 31, np.nan])


@pytest.mark.parametrize("values", [(85, 99, 130), (-1, 1, 0.5), (-12, -9, 4), (700, 999, 1200)])
def test_real_values_are_not_taken_for_codes(dataset, values):
    assert read(dataset, ages(*values), covariates=["age"])["age"].tolist() == list(values)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ages(20, 31, "89+"), r"line 4: '89\+' in column age is not a number.*--na-values"),
        (ages(*(f"{n} years" for n in range(20, 30))), "'20 years' in column age"),
        (ages('"1,234"', 900), "decimal mark or a thousands separator"),
        (ages('"1,5"', "1.250"), "decimal mark or a thousands separator"),
        (ages("1.200", 900, "34.000"), "'1.200' in column age may hold"),
        (ages("1 200", 900, "34 000"), "'1 200' in column age is not a number"),
        (ages(20, "8,5", 30), "line 3: 3 cell"),
        (ages(20, '"31', 40), "quote .* never closed"),
        (ages(20, 31) + "sub-0,21\n", "line 4: sub-0 is listed again"),
        (ages(20, 31) + ",21\n", "line 4: age is given, but no subject id"),
        ("participant_id,age,age\n1,2,3\n", "several columns named age"),
        ("participant_id,years\n1,2\n", "no column age; it has participant_id, years"),
        ("Subj,age\n1,2\n", "no column participant_id.*--id-column"),
        (ages("é").encode("cp1252"), "not UTF-8"),
        (ages(20).encode("utf-16"), "not UTF-8"),
        ("", "is empty"),
    ],
)
def test_the_cause_is_named(dataset, text, cause):
    with pytest.raises(InputError, match=cause):
        read(dataset, text, covariates=["age"])


def test_repeats_that_agree_and_levels_in_several_cases(dataset):
    text = "participant_id,dx,site\n1,control,1\nsub-1,Control,1.0\n2,CONTROL.,2\n3,=1+1,2\n"
    table = read(dataset, text, group_column="dx", control="Control", site_column="site")
    assert table["dx"].tolist() == ["Control", "Control", "=1+1"]
    assert table["site"].tolist() == ["1", "2", "2"]


def test_subjects_on_one_side_only_and_ids_without_their_zeros(dataset):
    text = "participant_id,age\n1,20\n02,30\n2,40\n3,45\n9,50\n"
    table = read(dataset, text, covariates=["age"])
    ids = ["sub-001", "sub-02", "sub-05", "sub-03", "sub-003"]
    units = pd.DataFrame({"participant_id": ids, "session": None}, index=[5, 4, 3, 2, 1])
    values = subject_values(table, units)
    assert values.index.equals(units.index)
    np.testing.assert_array_equal(values["age"], [20, 30, np.nan, np.nan, np.nan])


@pytest.mark.parametrize("sessions_file", [False, True])
def test_values_for_each_session(dataset, sessions_file):
    text = "participant_id,session_id,dx,score\n1,ses-a,x,3\n1,b,x,4\n2,,y,\n"
    if sessions_file:
        text = "participant_id,dx\n1,x\n2,y\n"
        write(dataset.root / "sub-1/sub-1_sessions.tsv", "session_id\tscore\nses-a\t3\nses-b\t4\n")
    table = read(dataset, text, group_column="dx", test=["score"])
    units = pd.DataFrame({"participant_id": ["sub-1", "sub-1", "sub-2"], "session": list("baa")})
    expected = {"dx": ["x", "x", "y"], "score": [4, 3, np.nan]}
    np.testing.assert_equal(subject_values(table, units).to_dict("list"), expected)


def test_one_listed_session_serves_files_that_name_none(dataset):
    text = "participant_id,session_id,age\n1,a,20\n2,a,30\n2,b,31\n"
    table = read(dataset, text, covariates=["age"])
    units = {"participant_id": ["sub-1", "sub-1", "sub-2"], "session": [None, "b", None]}
    np.testing.assert_equal(
        subject_values(table, pd.DataFrame(units))["age"].tolist(), [20, np.nan, np.nan]
    )


def test_the_table_is_needed_only_if_named_and_found_in_the_raw_dataset(dataset):
    raw, dataset.root = dataset.root, dataset.root / "derivatives" / "fmriprep"
    assert read_participants(dataset.settings()) is None
    with pytest.raises(InputError, match=r"raw dataset.*--participants"):
        read_participants(dataset.settings(covariates=["age"]))
    write(raw / "participants.tsv", ages(20))
    assert read_participants(dataset.settings(covariates=["age"]))["age"].tolist() == [20]
