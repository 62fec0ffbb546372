"""The workflow as Snakemake's own users meet it."""

import json
import re
import subprocess
import sys
from pathlib import Path

from testbed.commands import TABLES, contents, footprint, hmmfmri
from testbed.driver import finish

SNAKEFILE = Path(__file__).parents[2] / "Snakefile"
CONFIG = {
    **{"input": "in", "output": "out", "timeseries": TABLES[1], "tr": 2},
    **{"model": "gaussian", "states": 2, "restarts": 1, "draws": 99},
    **{"group_column": "group", "control": "control"},
}
TESTS = "group/model-gaussian_k-2/tests.tsv"


def snakemake(folder, *words, snakefile=SNAKEFILE, **changes):
    """The rules that it ran, or would run."""
    (folder / "config.json").write_text(json.dumps(CONFIG | changes))
    start = [sys.executable, "-m", "snakemake", "-s", snakefile, "--configfile", "config.json"]
    done = subprocess.run([*start, "-c1", *words], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return set(re.findall(r"^(?:local)?rule (\w+):", done.stdout + done.stderr, re.MULTILINE))


def test_a_table_can_be_asked_for_and_only_what_it_needs_is_run(study, tmp_path):
    (study.output / TESTS).unlink()
    for spelling in (TESTS, study.output / TESTS):
        assert snakemake(tmp_path, "-n", spelling) == {"compare"}
    assert snakemake(tmp_path, f"out/{TESTS}", covariates="age") == {"compare"}
    assert "age" in (study.output / "group/design.json").read_text()
    assert not (study.output / "group.html").exists()  # it showed the earlier tests


def test_rules_can_be_forced_and_looking_writes_nothing(study, tmp_path):
    before = footprint(study.output)
    assert snakemake(tmp_path, "-n") == set()
    assert {"clean", "fit", "group_page"} <= snakemake(tmp_path, "-n", "--forcerun", "clean")
    assert {"clean", "fit"} <= snakemake(tmp_path, "-np", low_pass=0.1)
    snakemake(tmp_path, "--list-rules", output="new")
    assert footprint(study.output) == before
    assert not (tmp_path / "new").exists()


def test_a_workflow_imports_it_as_a_module_and_reads_its_metrics(study, tmp_path):
    (tmp_path / "mine.smk").write_text(f"""
module states:
    snakefile: {str(SNAKEFILE)!r}
    config: config

use rule * from states as states_*

rule count:
    input: expand(rules.states_decode.output.metrics, model="gaussian", k=2)
    output: "count.txt"
    shell: "grep -c occupancy {{input}} > {{output}}"
""")
    earlier = contents(study.output, "model.npz")
    labels = [f"{number:02d}" for number in range(1, 9)]
    ran = snakemake(tmp_path, "count", snakefile="mine.smk", participant_label=labels)
    assert ran == {"states_assemble", "states_fit", "states_decode", "count"}
    assert (tmp_path / "count.txt").read_text() == "16\n"
    assert [contents(folder, "model.npz") for folder in tmp_path.glob("out/superseded/*")] == [
        earlier
    ]


def test_a_copy_without_times_is_not_fitted_again(study, tmp_path):
    for path in sorted(study.output.rglob("*.np[yz]"), key=lambda path: "runs" in path.parts):
        path.touch()
    assert snakemake(tmp_path, "-n", draws=199) == {
        "compare",
        "patterns",
        "group_page",
        "subject_pages",
        "all",
    }


def test_prediction_runs_through_snakemake(study):
    printed = hmmfmri(*study.command, "--predict")
    assert "Predicting groups: 7 of 7 jobs done" in printed
    assert "Fitting" not in printed
    assert json.loads((study.model / "prediction.json").read_bytes())["n_subjects"] == 10
    finish(*study.command)
    assert not list(study.model.glob("prediction.*"))
