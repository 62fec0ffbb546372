"""Who is who, and settings that cannot be meant."""

import numpy as np
import pandas as pd
import pytest

from hmmfmri import InputError
from hmmfmri.cli.options import parse
from hmmfmri.inputs.tables.participants import read_participants
from testbed.cohorts import write_run
from testbed.driver import Analysis
from tests.inputs.datasets import write

TABLE = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4)), columns=list("abcd"))


def plan(dataset, scanned, listed):
    for name in scanned:
        write(dataset.root / f"s{name}.csv", TABLE)
    write(dataset.root / "participants.tsv", pd.DataFrame({"participant_id": listed, "age": 30}))
    return dataset.plan(timeseries="s{subject}.csv", tr=2, covariates=["age"])


def test_ids_that_match_loosely_and_in_part_are_refused(dataset):
    with pytest.raises(InputError, match=r"both scans \(00000\) and rows \(03\)"):
        plan(dataset, ["00000", "00001", "00002"], ["sub-01", "sub-02", "sub-03"])


def test_listed_subjects_without_a_scan_are_named(dataset):
    notes = plan(dataset, ["001", "002"], [1, 2, 3, 4]).notes
    assert notes == ["2 listed subject(s) have no scan: sub-3, sub-4."]


def test_a_value_that_looks_like_a_code_can_be_real(dataset):
    table = pd.DataFrame({"participant_id": list("abcd"), "change": [2, -9, 0, 5]})
    write(dataset.root / "participants.tsv", table)
    with pytest.raises(InputError, match="--na-values -9; if not, --real-values -9"):
        read_participants(dataset.settings(test=["change"]))
    found = read_participants(dataset.settings(test=["change"], real_values=[-9]))
    assert found["change"].tolist() == [2, -9, 0, 5]


@pytest.mark.parametrize("again", ["low_pass", "low-pass"])
def test_a_key_that_is_given_twice_is_refused(tmp_path, again):
    config = write(tmp_path / "settings.yaml", f"low_pass: 0.1\nseed: 1\n{again}: 0.2\n")
    with pytest.raises(InputError, match="line 3 gives low_pass again"):
        parse(["run", "in", "out", "--config", str(config)])


def test_a_model_too_large_for_its_data_or_the_memory_is_refused(tmp_path):
    generator = np.random.default_rng(0)
    write_run(tmp_path / "in", 1, generator.normal(size=(200, 16)))
    analysis = Analysis.of_tables(tmp_path / "in", tmp_path / "out", "--model ica --lags 20")
    with pytest.raises(InputError, match=r"at 252 frames a state; lower .*--lags"):
        analysis.make("fit")
    write_run(tmp_path / "wide", 1, pd.DataFrame(generator.normal(size=(3, 4000))).add_prefix("a"))
    with pytest.raises(InputError, match=r"needs over [\d,]+ GB"):
        Analysis.of_tables(tmp_path / "wide", tmp_path / "new", "--components none --lags 50")
