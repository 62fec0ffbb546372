import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from hmmfmri.cli import main
from hmmfmri.cli.options import parse, read_config
from hmmfmri.config import ABOUT, Settings, validate
from tools.describe_settings import FILES, ROOT, SCHEMA


def settings(*options):
    return parse(["run", "in", "out", *map(str, options)]).settings


def test_options_become_typed_settings():
    line = (
        "run in out participant --participant_label sub-02 01 --participant-label 01 --states 8 4"
        " --components none --na-values -9999 --predict --group-column DX --cores 3 -- --keep-going"
    )
    request = parse(line.split())
    found = request.settings
    assert (found.input, found.level) == (Path.cwd() / "in", "participant")
    assert (found.participant_label, found.states) == (["01", "02"], [4, 8])
    assert (found.components, found.na_values, found.predict) == ("none", ["-9999"], True)
    assert (request.cores, request.snakemake_arguments) == (3, ["--keep-going"])


def test_an_atlas_file_gets_its_full_path_and_a_name_stays():
    assert settings("--atlas", "atlas.nii.gz").atlas == str(Path.cwd() / "atlas.nii.gz")
    assert settings("--atlas", "Schaefer400").atlas == "Schaefer400"


def test_the_level_may_follow_an_option():
    assert settings("--tr", 2, "participant").level == "participant"


def test_a_path_has_one_spelling(tmp_path):
    spellings = [tmp_path / "a/../in", f"{tmp_path}/in/", tmp_path / "in/sub-01/.."]
    assert {Settings(input=path, output="out").input for path in spellings} == {tmp_path / "in"}


def test_options_override_a_config_file_whose_values_stay_as_typed(tmp_path):
    config = tmp_path / "settings.yaml"
    config.write_text(
        "participant-label: [01, 010]\ngroup_column: treated\ncontrol: no\nstates: 5\nbins: 3\n"
        "denoise: none\ntr: null\npredict: true\ncovariates:\n",
        encoding="utf-8-sig",
    )
    found = settings("--config", config, "--bins", 8, "--no-predict")
    assert (found.participant_label, found.control, found.states) == (["01", "010"], "no", [5])
    assert (found.bins, found.denoise, found.tr, found.predict) == (8, "none", None, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--states 1", "--states cannot be '1'"),
        ("--states 1000", "less than or equal to 100"),
        ("--tr nan", "--tr cannot be 'nan'"),
        ("--tr 0", "greater than 0"),
        ("--model hmm", "'cpd', 'ica'"),
        ("--components many", "'auto' or 'none'"),
        ("--control a", "--control needs --group-column"),
        ("--predict", "--predict needs --group-column"),
        ("--tr 2 --tr-column TR", "choose one"),
        ("--cores 0", "whole number from 1"),
        ("--stats 4", "unrecognized arguments: --stats"),
        ("--profile nowhere", "--profile nowhere"),
        ("--config missing.yaml", "Cannot read missing.yaml"),
    ],
)
def test_bad_options_exit_with_2_and_write_nothing(options, message, tmp_path, capsys):
    assert main(["run", str(tmp_path / "in"), str(tmp_path / "out"), *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"state: 4", "the nearest is 'states'"),
        (b"- states", "must hold `setting: value` lines"),
        (b"states: [4", "is not YAML"),
        (b"task: caf\xe9", "is not YAML in UTF-8"),
    ],
)
def test_a_bad_config_file_is_explained(content, message, tmp_path, capsys):
    (tmp_path / "bad.yaml").write_bytes(content)
    assert main(["run", "in", "out", "--config", str(tmp_path / "bad.yaml")]) == 2
    assert message in capsys.readouterr().err


def test_the_demo_takes_run_options():
    found = parse(["demo", "out", "--states", "3", "--model", "gaussian"]).settings
    assert (found.input, found.states) == (Path.cwd() / "out/sourcedata", [3])
    assert (found.model, found.group_column) == (["gaussian"], "group")


def test_help_is_grouped_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "hmmfmri", "run", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n{about.topic}:\n" in result.stdout for about in ABOUT.values())
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"numpy", "pandas", "snakemake", "rich"}


@pytest.mark.parametrize("path", FILES)
def test_files_that_follow_the_settings_are_current(path):
    assert (ROOT / path).read_text(encoding="utf-8") == FILES[path](), "run `make settings`"


def test_the_example_config_holds_every_default_and_fits_the_schema():
    path = ROOT / "config/config.yaml"
    values = yaml.safe_load(path.read_bytes())
    jsonschema.validate(values, json.loads((ROOT / SCHEMA).read_bytes()))
    assert list(values) == list(Settings.model_fields)
    defaults = Settings(input=values["input"], output=values["output"])
    assert validate(values) == validate(read_config(path)) == defaults
