"""The pages as a browser shows them."""

import io
from itertools import product
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hmmfmri import Results
from hmmfmri.steps.group_page import group_page
from testbed.cohorts import state_maps
from testbed.driver import finish
from tests.report.made_up import large_output, made_up_output, subject_pages

# Texts that reach outside their figure, or lie on one another.
CROWDED = """() => [...document.querySelectorAll("figure svg")].flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")].filter(text => text.textContent !== "*");
    const boxes = texts.map(text => text.getBoundingClientRect());
    const overlap = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 2
        && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;
    return texts.filter((text, i) => boxes[i].left < frame.left - 2
        || boxes[i].right > frame.right + 2 || boxes[i].top < frame.top - 2
        || boxes[i].bottom > frame.bottom + 2
        || boxes.slice(0, i).some(other => overlap(boxes[i], other))
    ).map(text => `${svg.parentElement.ariaLabel}: ${text.textContent}`);
})"""
BROKEN_PICTURES = """async () => (await Promise.allSettled(
    [...document.querySelectorAll("svg image")].map(element => {
        const picture = new Image();
        picture.src = element.href.baseVal;
        return picture.decode();
    }))).filter(outcome => outcome.status === "rejected").length"""
PATHS = "paths => paths.map(path => path.getAttribute('d'))"
FIGURE_BOXES = """() => [...document.querySelectorAll("figure svg")].map(svg => {
    const box = svg.getBoundingClientRect();
    return [box.left, box.top, box.right, box.bottom];
})"""


def open_page(browser, path):
    """The page with every fold open, and a list that gathers its errors and requests."""
    page, faults = browser.new_page(viewport={"width": 1000, "height": 800}, offline=True), []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    own = (path.as_uri(), "data:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.goto(path.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
    return page, faults


def broken_links(page):
    ids = page.evaluate("[...document.querySelectorAll('[id]')].map(element => element.id)")
    assert len(ids) == len(set(ids))
    links = [urlparse(link) for link in page.evaluate("[...document.links].map(a => a.href)")]
    assert links
    return [
        link.geturl()
        for link in links
        if link.scheme != "file"
        or not Path(url2pathname(link.path)).is_file()
        or link.fragment not in ["", *ids]
    ]


def check_layout(page):
    assert page.evaluate(CROWDED) == []
    assert page.evaluate(BROKEN_PICTURES) == 0
    for width in (390, 768, 1280, 1000):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not any("nan" in path for path in page.locator("path").evaluate_all(PATHS))


@pytest.mark.parametrize(("name", "least"), [("group.html", 15), ("sub-01.html", 6)])
def test_the_demo_has_no_error_request_broken_link_or_empty_figure(
    browser, demo_output, name, least
):
    page, faults = open_page(browser, demo_output / name)
    check_layout(page)
    assert broken_links(page) == []
    assert "These data are simulated" in page.inner_text("main")
    # Without their labels, figures must still show something.
    page.add_style_tag(content="svg text { display: none }")
    screen = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("L")
    ink = [(np.asarray(screen.crop(box)) < 235).mean() for box in page.evaluate(FIGURE_BOXES)]
    assert len(ink) >= least
    assert min(ink) > 0.01
    assert faults == []


def test_twelve_states_400_regions_and_1000_subjects_stay_legible_and_small(browser, tmp_path):
    case = large_output(tmp_path / "out")
    group_page(*case)
    subject_pages(*case, ["sub-01"])
    for name, most in (("group.html", 8_000_000), ("sub-01.html", 500_000)):
        page, faults = open_page(browser, tmp_path / "out" / name)
        check_layout(page)
        assert faults == []
        assert (tmp_path / "out" / name).stat().st_size <= most
    assert {f"task-rest run-{run}" for run in range(1, 13)} <= set(
        page.locator("svg text").all_text_contents()
    )
    for caption in ("The dot is this subject", "estimated again from this subject"):
        assert page.inner_text("main").count(caption) == len(case.fits)
    assert "The atlas on the mean image" in page.inner_text("main")


@pytest.fixture(scope="module")
def odd_names(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd") / "é [a] {b} #1"
    names = ("=1+1", "<b>x</b>", "$a_b$", "</svg><script>alert(1)</script>")
    fits = [("supervised", 4)]
    case = made_up_output(folder, 8, fits=fits, groups=names, labels=names, left_out=["sub-08"])
    group_page(*case)
    subject_pages(*case, [f"sub-0{number}" for number in range(1, 9)])
    return folder, names


def test_names_stay_text(browser, odd_names):
    folder, names = odd_names
    for path in (folder / "group.html", folder / "sub-02.html"):
        page, faults = open_page(browser, path)
        drawn = page.locator("svg text").all_text_contents()
        assert set(names[:3]) <= set(drawn)
        assert "<b>x</b>" in page.inner_text(".answer")
        assert "x" not in page.locator("b").all_text_contents()
        assert page.locator("script").count() == 1
        assert page.locator("i").count() == 0
        assert broken_links(page) == []
        assert faults == []


def test_the_table_of_tests_sorts_by_value(browser, odd_names):
    page, _ = open_page(browser, odd_names[0] / "group.html")
    column = page.locator(".tests th").all_inner_texts().index("t")
    for descending in (False, True):
        page.locator(".tests th button").nth(column).click()
        shown = page.locator(f".tests td:nth-child({column + 1})").all_inner_texts()
        values = [float(text) for text in shown]
        assert len(values) == 3 * (4 * 4 + 16 + 2)
        assert values == sorted(values, reverse=descending)


def test_effects_sort_by_their_size_and_a_sort_returns_to_the_first_row(browser, odd_names):
    page, _ = open_page(browser, odd_names[0] / "group.html")
    headings, frame = (
        page.locator(".tests th").all_inner_texts(),
        page.locator(".scroll:has(.tests)"),
    )
    frame.evaluate("frame => frame.scrollTop = 900")
    page.locator(".tests th button").nth(headings.index("Effect (95% CI)")).click()
    sizes = page.locator(f".tests td:nth-child({headings.index('d') + 1})").all_inner_texts()
    assert list(map(float, sizes)) == sorted(map(float, sizes))
    assert frame.evaluate("frame => frame.scrollTop") == 0


def test_figures_keep_their_numbers_and_open_larger(browser, odd_names):
    page, _ = open_page(browser, odd_names[0] / "group.html")
    opened = page.locator("figcaption > b").all_text_contents()
    assert [text.split(".")[0] for text in opened] == [
        f"Figure {n + 1}" for n in range(len(opened))
    ]
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator(".enlarge").first.click()
    assert page.locator("dialog svg").bounding_box()["width"] > 1000
    page.keyboard.press("Escape")
    assert not page.locator("dialog").is_visible()


def test_a_focused_link_is_never_under_the_top_bar(browser, odd_names):
    page, _ = open_page(browser, odd_names[0] / "group.html")
    page.locator(".roster a").last.focus()
    bar, hidden = page.locator("nav").bounding_box()["height"], []
    while page.evaluate("!document.activeElement.closest('nav')"):
        top = page.evaluate(
            "document.activeElement.matches('a') ? "
            "document.activeElement.getBoundingClientRect().top : 999"
        )
        hidden += [top] * (top < bar)
        page.keyboard.press("Shift+Tab")
    assert hidden == []


def test_print_fits_the_paper_and_keeps_what_survives(browser, odd_names):
    page, _ = open_page(browser, odd_names[0] / "group.html")
    page.locator(".tests th button").last.click()  # which puts the surviving tests last
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert page.locator(".tests .significant:visible").count() == 2
    assert not page.locator("nav").is_visible()


@pytest.fixture(scope="module")
def rich_study(tmp_path_factory):
    """Sessions, sites, three groups, a score, events and a run that is left out; then `apply`."""
    folder, generator = tmp_path_factory.mktemp("rich"), np.random.default_rng(0)
    maps, numbers = state_maps(3, generator), np.arange(1, 25)
    for number, session in product(numbers, ("pre", "post")):
        path = np.repeat(
            generator.integers(3, size=1 if (number, session) == (5, "post") else 10), 8
        )
        stem = folder / f"in/sub-{number:02d}/sub-{number:02d}_ses-{session}_task-go"
        stem.parent.mkdir(parents=True, exist_ok=True)
        np.save(f"{stem}_timeseries.npy", maps[path] + generator.normal(size=(len(path), 16)))
        events = {
            "onset": 16 * np.arange(len(path) // 8),
            "duration": 16,
            "trial_type": np.array(["go", "rest", "stop"])[path[::8]],
        }
        pd.DataFrame(events).to_csv(f"{stem}_events.tsv", sep="\t", index=False)
    people = {"participant_id": numbers, "group": np.resize(["control", "a", "b"], 24)}
    people |= {"site": np.repeat(["north", "south"], 12), "score": generator.normal(size=24)}
    pd.DataFrame(people).to_csv(folder / "in/participants.tsv", sep="\t", index=False)
    reading = ["--timeseries", "sub-{subject}/*.npy", "--regions-in", "columns", "--tr", "2"]
    options = (
        "--model gaussian supervised --states 2 3 --setup plain --restarts 1 --draws 199 --predict "
        "--group-column group --control control --site-column site --test score --label-delay 0"
    )
    finish("run", folder / "in", folder / "out", *reading, *options.split())
    model = folder / "out/group/model-supervised_k-3"
    finish(
        "apply", model, folder / "in", folder / "new", *reading, "--participant-label", "02", "03"
    )
    return folder


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "out/group.html",
            [
                *("Runs left out", "Number of states", "Transitions by group", "Confusion matrix"),
                *("The strongest effects at each site", "Prediction: for research, not diagnosis"),
                *("go most closely with this score", "any difference by group", "b vs a"),
                *("The states follow the task", "Occupancy around events", "--exclude sub-05"),
                *("Do the states themselves differ?", "once the states are paired"),
            ],
        ),
        ("out/sub-05.html", ["Left out:", "session pre", "The subject's own states"]),
        ("new/group.html", ["Placement among the training data", "a saved model"]),
        ("new/sub-02.html", ["The saved classifier's score is", "The most unusual metrics"]),
    ],
)
def test_every_part_of_a_real_analysis_is_legible(browser, rich_study, name, expected):
    page, faults = open_page(browser, rich_study / name)
    check_layout(page)
    shown = page.inner_text("main")
    assert [text for text in expected if text not in shown] == []
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.remove())")
    assert "nats a frame" not in page.inner_text("main")
    assert broken_links(page) == faults == []


def test_the_table_of_subjects_finds_who_stays_longest_in_one_state(browser, rich_study):
    page, _ = open_page(browser, rich_study / "out/group.html")
    for _ in range(2):
        page.locator(".roster th button", has_text="Stasis, supervised").click()
    fit = Results(rich_study / "out")["supervised"]
    stasis = {
        subject: fit.states(subject)
        .query("censored == 0")["state"]
        .value_counts(normalize=True)
        .max()
        for subject in fit.metrics["participant_id"].unique()
    }
    assert stasis[page.locator(".roster a").first.inner_text()] == max(stasis.values())
