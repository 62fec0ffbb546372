"""What the pages say, for each shape that a study can have."""

import html
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from hmmfmri.analysis.diagnostics.checks import seed_agreement
from hmmfmri.report.answer import summary
from hmmfmri.report.correspondence import correspondence
from hmmfmri.results.folder import Results
from hmmfmri.steps.group_page import group_page
from hmmfmri.store.derivatives import read_json, read_table, write_json, write_table
from hmmfmri.store.layout import Layout
from tests.report.made_up import REASON, made_up_output, subject_pages


def text(path):
    """What a reader sees of a page, outside its figures."""
    page = re.sub(r"<(svg|style|script)\b.*?</\1>", "", path.read_text("utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", page)).split())


def write_pages(case, subjects=("sub-01",)):
    group_page(*case)
    subject_pages(*case, subjects)
    return [text(case.settings.output / f"{name}.html") for name in ("group", *subjects)]


def change(case, **settings):
    return case._replace(settings=case.settings.model_copy(update=settings))


def change_tests(case, **columns):
    path = Layout(case.settings.output).results(case.fits[0]) / "tests.tsv"
    write_table(path, read_table(path).assign(**columns))


def change_design(case, **values):
    path = case.settings.output / "group" / "design.json"
    write_json(path, read_json(path) | values)


@pytest.fixture
def case(tmp_path):
    return made_up_output(tmp_path / "out", left_out=["sub-04"])


def test_the_answer_gives_who_was_analysed_and_each_effect_in_its_direction(case):
    sentences = summary(Results.planned(*case))
    assert sentences[0].startswith("Analysed: 5 runs of 5 subjects (control: 3, patient: 2);")
    assert sentences[1].startswith("Left out: 1 of 6 runs (control: 0 of 3, patient: 1 of 3)")
    assert sentences[2].startswith(
        "2 effects survive the correction for all 23 tests. 1 of them is"
    )
    assert sentences[3].endswith(
        "the occupancy of state 2 is 0.120 higher in patient than in control "
        "(95% CI 0.080 to 0.160, corrected p = 0.001; dynamic)."
    )
    # A ratio of exp(-0.1), from exp(-0.14) to exp(-0.06).
    assert sentences[4].endswith(
        "the dwell time of state 1 is 9.5% shorter in patient than in control "
        "(95% CI 5.8 to 13.1%, corrected p = 0.020; not shown to be dynamic)."
    )
    assert "1 of 2 checks gave a warning: states follow head motion." in sentences[5]


def test_the_answer_rests_on_the_study_wide_correction(case):
    change_tests(case, p=0.001, p_fwe=0.001, q_fdr=0.001, p_study=0.0504, dynamic=0)
    verdict = summary(Results.planned(*case))[2]
    assert verdict.startswith("No effect survives")
    assert "p = 0.0504" in verdict


def test_the_page_words_every_surviving_effect_and_the_terminal_the_first_three(case):
    change_tests(case, p_study=0.01)
    assert sum("corrected p" in line for line in summary(Results.planned(*case))) == 3
    assert write_pages(case)[0].count("corrected p = 0.010") == 23


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([["score"]], "occupancy of state 2 is 0.120 higher for each unit more of score"),
        ([["sex", "m", "f"]], "is 0.120 higher in sex m than in sex f"),
        ([["task", "b", "a"]], "is 0.120 higher in task b than in task a"),
        (
            [["task", "b", "a"], ["dx", "patient", "control"]],
            "the change in the occupancy of state 2 from task a to b is 0.120 higher in patient",
        ),
        ([["dx", "patient", "control"], ["age"]], "interaction of patient vs control with age"),
    ],
)
def test_each_kind_of_contrast_is_put_into_words(case, terms, expected):
    change_tests(case, contrast="it")
    change_design(case, terms={"it": terms}, within="task")
    assert expected in summary(Results.planned(*case))[3]


def test_a_finding_says_when_it_rests_on_fewer_subjects(case):
    change_tests(case, n=[6, 4, *[6] * 21])
    assert summary(Results.planned(*case))[3].endswith("defined for only 4 of the 6 subjects.")
    assert "† Some subjects have no such value" in write_pages(case)[0]


def test_unknown_motion_and_failed_checks_stand_out_in_the_opening_box(case):
    path = case.settings.output / "group" / "runs.tsv"
    write_table(path, read_table(path).assign(mean_fd=None))
    group_page(*case)
    box = (case.settings.output / "group.html").read_text("utf-8").split('id="data"')[0]
    warnings = re.findall(r'<p class="warning">(.*?)</p>', box)
    assert ["Head motion is unknown" in warnings[0], "follow head motion" in warnings[1]] == [
        True
    ] * 2


@pytest.mark.parametrize(
    ("agreement", "shown"), [(0.797, "79.7%"), (0.79996, "79.996%"), (0.8, "80%"), (0.75, "75%")]
)
def test_a_value_is_never_rounded_onto_its_limit(agreement, shown):
    check = seed_agreement(agreement, [agreement])
    assert f"agrees on {shown} of" in check.sentence
    assert check.passed == (shown == "80%")


@pytest.mark.parametrize(
    ("counts", "words"),
    [
        (
            np.eye(4) * 8 + 23,
            "different states: .* 31% of the frames, where chance gives 25%. No pair",
        ),
        (np.eye(3)[::-1] * 90 + 3, "largely the same .* 1 with 3, 2 with 2 and 3 with 1"),
        ([[100, 0, 0], [0, 50, 50], [0, 50, 50]], r"only in part.*: 1 with 1\."),
    ],
)
def test_the_models_agreement_is_held_against_chance(counts, words):
    assert re.search(words, correspondence(np.array(counts)))


def test_the_summary_loads_no_drawing_or_fitting_library():
    heavy = "{'jinja2', 'PIL', 'nibabel', 'nilearn', 'numba', 'scipy'}"
    code = f"import sys, hmmfmri.report.answer; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_left_out_run_and_its_reason_come_before_the_models(case):
    group, left_out, last = write_pages(case, ["sub-04", "sub-06"])
    assert group.index(f"sub-04_task-rest_run-1.tsv{REASON}") < group.index("Their dynamics")
    assert "State 1 follows head motion." in group
    assert "In 5 runs: No DVARS." in group
    assert "simulated" not in group
    assert "No run of this subject was analysed" in left_out
    assert f"Left out: {REASON}" in left_out
    assert "← sub-05 sub-01 →" in last


def test_figures_are_saved_as_svg_files(case):
    group_page(*case)
    files = sorted((case.settings.output / "group" / "figures").iterdir())
    kinds = ["connectivity-1", "diagnostics", "durations", "group-transitions", "maps", "profiles"]
    kinds += ["sequences", "states-1", "task-rest_metrics", "transitions"]
    assert [path.name for path in files] == [f"model-cpd_k-3_{kind}.svg" for kind in kinds]
    for path in files:
        assert ElementTree.parse(path).getroot().tag == "{http://www.w3.org/2000/svg}svg"


def test_one_subject_and_no_groups(tmp_path):
    case = made_up_output(tmp_path / "out", n_subjects=1, groups=(), first_runs=[60, 90, 40])
    group, subject = write_pages(case)
    assert "Analysed: 3 runs of 1 subject;" in group
    assert "No comparison was asked for" in group
    assert "A row is one run." in group
    assert "A point is one run;" in group
    assert "bootstrap" not in group
    assert "There are no others to compare with." in subject
    assert "→" not in subject


def test_sessions_and_tasks_are_kept_apart(tmp_path):
    case = made_up_output(tmp_path / "out", sessions=("01", "02"), tasks=("go", "rest"))
    group, subject = write_pages(case)
    assert "session 01, task go: the occupancy" in group
    assert "Metrics by group, task go." in group
    assert "Metrics by group, task rest." in group
    assert subject.count("The dot is this subject") == 4
    figure = tmp_path / "out/group/figures/model-cpd_k-3_task-go_metrics.svg"
    assert ">patient, 02<" in figure.read_text("utf-8")


def test_the_baseline_session_is_drawn_first_with_its_own_values(tmp_path):
    case = made_up_output(tmp_path / "out", groups=(), sessions=("post", "pre"))
    group = tmp_path / "out" / "group"
    terms = {"change": [["session", "post", "pre"]]}
    change_design(case, contrasts=["change"], terms=terms, within="session")
    metrics = read_table(group / "model-cpd_k-3" / "metrics.tsv")
    metrics["value"] = metrics["session"].map({"pre": 1, "post": 9})
    write_table(group / "model-cpd_k-3" / "metrics.tsv", metrics)
    group_page(*case)
    figure = (group / "figures" / "model-cpd_k-3_task-rest_metrics.svg").read_text("utf-8")
    assert figure.index("pre<") < figure.index("post<")
    upper, lower = re.findall(r'd="M([\d.]+) [\d.]+h\.01', figure)[:2]
    assert float(upper) < float(lower)


def test_a_page_of_many_sessions_and_models_keeps_to_its_size(tmp_path):
    fits = [(model, 12) for model in ("cpd", "ica", "gaussian", "segment")]
    sessions = [f"{number:02}" for number in range(30)]
    case = made_up_output(tmp_path / "out", 1, 100, fits, (), sessions, first_runs=[200])
    subject_pages(*case, ["sub-01"])
    page = tmp_path / "out" / "sub-01.html"
    assert page.stat().st_size <= 500_000
    assert "to ses-29 task-rest run-1." in text(page)
    assert "Further figures were left out" in text(page)


def with_selection(tmp_path, recommended, at_edge):
    case = made_up_output(tmp_path / "out", fits=[("cpd", 2), ("cpd", 3), ("cpd", 5)])
    table = pd.DataFrame({"k": [2, 3, 5], "recommended": recommended, "at_edge": at_edge})
    scores = {"surrogate_gain": [0.1, 0.3, 0.2], "surrogate_gain_error": 0.01}
    table = table.assign(model="cpd", split_half_agreement=[0.5, 0.4, 0.3], **scores)
    write_table(tmp_path / "out/group/selection.tsv", table)
    return write_pages(case)


def change_diagnostics(case, **values):
    path = Layout(case.settings.output).results(case.fits[0]) / "diagnostics.json"
    write_json(path, read_json(path) | values)


def test_the_recommended_number_of_states_leads(tmp_path):
    group, subject = with_selection(tmp_path, [0, 1, 0], 0)
    assert "3 states. Verdict: distinct states. Go on. This is the recommended number" in group
    assert "edge of the range" not in group
    assert "with 2, 3 and 5 states" in group
    assert "Coupled CPD, 3 states" in subject
    assert "5 states" not in subject


def test_a_recommendation_at_the_edge_of_the_range_says_so(tmp_path):
    assert "edge of the range; try more" in with_selection(tmp_path, [0, 0, 1], [0, 0, 1])[0]


def test_without_a_recommendation_the_most_repeatable_fit_leads(tmp_path):
    group, subject = with_selection(tmp_path, 0, 0)
    assert "No number of states is recommended" in group
    assert "Recommended:" not in group
    assert "Coupled CPD, 2 states" in subject


@pytest.mark.parametrize(
    ("setup", "repeats", "reason"),
    [("activity", True, "it had the best support"), ("patterns", False, "It is the fallback")],
)
def test_the_page_says_what_was_chosen_and_why(tmp_path, setup, repeats, reason):
    case = made_up_output(tmp_path / "out")
    trial = {"setup": "activity", "agreement": 0.41, "gain": 0.2, "error": 0.01}
    trial |= {"repeats": repeats, "beats_surrogates": True}
    change_diagnostics(case, setup=setup, candidates=["activity", "patterns"], trials=[trial])
    change_diagnostics(case, channels="slow", n_components=12, variance_kept=0.3)
    change_diagnostics(case, global_signal_removed=True)
    group = write_pages(case)[0]
    assert f"--setup {setup}), in 12 slow components (30% of the variance) without the" in group
    assert reason in group
    assert ("repeats too little" in group) != repeats


def test_the_methods_follow_the_settings_and_cite_only_what_was_used(tmp_path):
    case = made_up_output(tmp_path / "out", fits=[("segment", 3)])
    options = {"lags": 2, "duration": "poisson", "covariance_type": "full"}
    change_diagnostics(case, n_components=9, variance_kept=0.634, channels="principal")
    change_diagnostics(case, options=options)
    case = change(case, seed=7, standardise="centre")
    paragraph, references = (
        write_pages(case)[0].split("tools and the atlas.")[1].split("References")
    )
    for fact in ("order 2", "Poisson", "seed 7", "centred", "9 principal components (63%"):
        assert fact in paragraph
    assert "adjusted for mean FD" in paragraph
    assert "999 draws" in paragraph
    assert "Of the 6 subjects whose states were decoded, 6 were tested" in paragraph
    assert "intervals invert the same test" in paragraph
    cited = set(re.findall(r"([A-Z]\w+)(?: et al\.| and \w+)?, (\d{4})", paragraph))
    listed = set(re.findall(r"(?:^|\.) ?([A-Z]\w+) [A-Z]+\b[^()]*\((\d{4})\)", references))
    assert cited == listed
    assert ("Yu", "2010") in cited
    assert "Penny" not in references
