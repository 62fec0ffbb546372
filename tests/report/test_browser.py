"""The pages as a browser shows them."""

import io
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pytest
from PIL import Image

from hmmfmri.steps.group_page import group_page
from tests.report.made_up import add_optional_results, large_output, made_up_output, subject_pages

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
    assert page.evaluate("document.documentElement.scrollWidth") <= 1000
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


def test_print_fits_the_paper_and_keeps_what_survives(browser, odd_names):
    page, _ = open_page(browser, odd_names[0] / "group.html")
    page.locator(".tests th button").last.click()  # which puts the surviving tests last
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 680, "height": 1000})  # A4 within its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 680
    assert page.locator(".tests .significant:visible").count() == 2
    assert not page.locator("nav").is_visible()


def test_sites_prediction_validation_and_placement_are_legible(browser, tmp_path):
    case = made_up_output(tmp_path / "out", fits=[("supervised", 3)], labels=["go", "rest", "stop"])
    add_optional_results(case)
    settings = case.settings.model_copy(update={"predict": True, "model_dir": tmp_path})
    group_page(settings, *case[1:])
    subject_pages(settings, *case[1:], ["sub-02"])
    page, faults = open_page(browser, tmp_path / "out" / "group.html")
    check_layout(page)
    drawn, shown = page.locator("svg text").all_text_contents(), page.inner_text("main")
    assert {"north (n = 3)", "All sites (n = 6)", "0.81 (0.70 to 0.90)", "80.0"} <= set(drawn)
    assert "Covariates alone" not in drawn
    assert "Balanced accuracy on held-out runs is 0.70" in shown
    assert "Prediction: for research, not diagnosis" in shown
    assert faults == []
    page, faults = open_page(browser, tmp_path / "out" / "sub-02.html")
    assert "score is 1.25" in page.inner_text(".answer")
    rows = page.locator("table").last.locator("tbody tr").all_inner_texts()
    assert " ".join(rows[0].split()) == "task rest Occupancy (share) 3 stop 0.400 99 2.5"
    assert faults == []
