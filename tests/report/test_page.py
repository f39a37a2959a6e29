"""report.html in a real browser."""

import shutil
import subprocess
import zipfile
from dataclasses import replace

import numpy as np
import pytest

from ablations import report
from tests.browser import page as page
from tests.report.invented import ARMS, CAPTION, FILE, LEVELS, invent, without

pytestmark = pytest.mark.slow


@pytest.fixture
def visit(page, tmp_path):
    """Opens a report away from its folder. Any console error, dialog or request fails the test."""
    faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda r: r.url.startswith(("data:", address)) or faults.append(r.url))
    mailed = tmp_path / "mailed.html"
    address = mailed.as_uri()

    def visit(results):
        shutil.copy(results.folder / "report.html", mailed)
        page.goto(address)
        return page

    yield visit
    assert faults == []


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    results = invent(tmp_path_factory.mktemp("study"), arms={"a": 0, "b": 0.05}, clips=300)
    report.write(results)
    return results


def test_it_starts_with_the_question_and_its_answer(visit, study):
    page = visit(study)
    question, answer = filter(None, page.inner_text("body").splitlines()[:3])
    assert question == study.study.question
    assert "ablations run" in page.inner_text("#origin") and "300 evaluation" in page.inner_text(
        "#origin"
    )
    assert answer.startswith("On SPIDEr, b is better than a by 0.0")
    widths = page.eval_on_selector_all("figure img", "all => all.map(img => img.naturalWidth)")
    assert widths == [1050] * 6


def test_it_opens_on_the_clip_where_the_arms_disagree_most_and_plays_it(visit, study):
    page = visit(study)
    a, b = np.reshape([cell.scores["spider"].clips for cell in study.cells], (2, 3, -1)).mean(1)
    index = np.abs(a - b).argmax()
    clip, cell = study.corpus.splits["evaluation"][index], study.cells[4]
    assert page.inner_text("#name") == clip.name
    assert page.locator("#references li").all_inner_texts() == list(clip.captions)
    page.select_option("#seed", "1")
    assert page.locator("#captions tr").nth(1).locator("td").all_inner_texts() == [
        cell.captions[index],
        f"{cell.losses[index]:.3f}",
        f"{cell.scores['spider'].clips[index]:.3f}",
    ]
    assert page.eval_on_selector("#picture", "img => img.naturalWidth") > 0
    page.click("#stage", position={"x": 1, "y": 1})
    heard = page.eval_on_selector(
        "#player",
        "player => new Promise(end => { player.onended = () => end(player.currentTime);"
        " player.play(); })",
    )
    assert heard == pytest.approx(1, abs=0.15)

    page.select_option("#order", "worst")
    assert page.inner_text("#name") == f"clip {b.argmin()}.wav"


def test_clips_can_be_searched_filtered_and_scrolled_to(visit, study):
    page = visit(study)
    page.locator("#clips button").last.scroll_into_view_if_needed()
    page.locator("#clips button").nth(299).wait_for()
    page.locator("#clips button", has_not_text="♪").first.click()
    assert page.is_visible("#silent") and not page.is_visible("#player")
    page.fill("#search", "CLIP 123.wav")
    assert (page.inner_text("#count"), page.inner_text("#name")) == (
        "1 of 300 clips",
        "clip 123.wav",
    )
    page.fill("#search", "walrus")
    assert not page.is_visible("#detail")
    page.fill("#search", "")
    page.check("#audible")
    assert page.inner_text("#count") == "30 of 300 clips"


def test_markup_in_names_and_captions_stays_text(visit, troubled):
    page = visit(troubled)
    page.fill("#search", "onerror")
    assert page.inner_text("h1") == troubled.study.question
    assert page.inner_text("#name") == FILE
    assert page.inner_text("#references li") == page.inner_text("#captions td") == CAPTION
    assert page.locator("#captions th").all_inner_texts() == [f"{arm} (3)" for arm in ARMS]


def test_a_failed_cell_shows_in_the_table_and_in_the_explorer(visit, troubled):
    page = visit(troubled)
    page.select_option("#seed", "1")
    assert "(1 failed, 1 missing)" in page.inner_text("#scores")
    assert "(failed)" in page.locator("#captions tr").last.inner_text()


def test_the_explorer_works_without_the_baseline(visit, study, tmp_path):
    results = without(study, "failed", lambda cell: cell.arm == "a")
    results = replace(results, folder=report.write(results))
    assert visit(results).inner_text("#count") == "300 of 300 clips"


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """Nine metrics, long names, and a captions.csv that is large enough to be zipped."""
    gains = {"frozen": 0, "a-little": 0.03, "a-lot": 0.1}
    arms = {f"resnet54-audioset-mixup-and-finetuning-{arm}": gain for arm, gain in gains.items()}
    across = {"beam.size": [1, 3]}
    results = invent(tmp_path_factory.mktemp("wide"), arms, across, clips=300)
    report.write(results)
    return results


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs pdftotext")
def test_on_a4_paper_every_column_is_printed(visit, wide, tmp_path):
    visit(wide).pdf(path=tmp_path / "printed.pdf", format="A4")
    printed = subprocess.check_output(["pdftotext", "printed.pdf", "-"], cwd=tmp_path, text=True)
    row = wide.table().iloc[-1]
    assert all(f"{row[metric]:.3f}" in printed.split() for metric in LEVELS)
    assert {wide.titles[metric] for metric in LEVELS} <= set(printed.split())
    assert "Example captions" in printed and "JavaScript" not in printed


def test_on_a_phone_an_arm_and_its_verdict_are_on_screen_together(visit, wide):
    page = visit(wide)
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for table in ("#verdicts", "#effects"):
        row = page.locator(f"{table} tr", has_text="better").first
        name, verdict = row.locator("th").bounding_box(), row.locator("b").bounding_box()
        assert 0 <= name["x"] < verdict["x"] and verdict["x"] + verdict["width"] <= 390
    page.locator("#scores td").last.scroll_into_view_if_needed()
    assert page.locator("#scores th").last.bounding_box()["x"] >= 0


def test_a_mailed_page_offers_the_other_files(visit, wide):
    page = visit(wide)

    def download(name):
        with page.expect_download() as started:
            page.click(f"a[download='{name}']")
        assert started.value.suggested_filename == name
        return started.value.path()

    for name in ("table.tex", "comparisons.csv", "results.csv", "differences.pdf"):
        assert download(name).read_bytes() == (wide.folder / name).read_bytes()
    with zipfile.ZipFile(download("captions.csv.zip")) as archive:
        assert archive.read("captions.csv") == (wide.folder / "captions.csv").read_bytes()


def test_the_explorer_opens_on_the_headlines_pair_and_keeps_its_place(visit, wide):
    page = visit(wide)
    assert "a-little is better" in page.inner_text("#answer").split(". ")[0]
    assert "a-little" in page.inner_text("#arm-b option:checked")
    page.select_option("#pair", index=3)
    assert page.is_visible("#player")
    page.locator("#clips button").nth(150).click()
    name = page.inner_text("#name")
    page.select_option("#seed", "2")
    page.select_option("#arm-a", "1")
    page.reload()
    assert page.inner_text("#name") == name
    assert (page.input_value("#seed"), page.input_value("#arm-a")) == ("2", "1")
    current, pane = (page.locator(s).bounding_box() for s in (".clip[aria-current]", "#clips"))
    assert pane["y"] <= current["y"] < pane["y"] + pane["height"]


def test_without_scripts_example_captions_take_the_explorers_place(page, wide):
    plain = page.context.browser.new_page(java_script_enabled=False)
    plain.goto((wide.folder / "report.html").as_uri())
    assert not plain.is_visible("#explorer")
    assert "needs JavaScript" in plain.inner_text("#examples")
    assert plain.locator("#examples dd").count() == 9
