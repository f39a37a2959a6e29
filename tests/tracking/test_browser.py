"""MLflow's pages as a user sees them. Each test leaves screenshots in its folder."""

import shutil
import wave

import pytest
from playwright.sync_api import expect, sync_playwright

from ablations import report
from tests.browser import FLAGS, is_remote
from tests.report.invented import invent
from tests.search.invented import invent_trials, tunable
from tests.tracking.records import Mlflow, cell, sync
from tests.tracking.serving import serving
from tracking.launch import LATEST, page

pytestmark = pytest.mark.slow

PATIENCE = 60_000  # ms
ARMS = {"resnet54 frozen": 0, "resnet54 last-2": 1}
SUMMARY = "*last-2* <b>wins</b> [by](http://example.org) 1_0_0"


@pytest.fixture(scope="module")
def links(tmp_path_factory, tones):
    """Two searches and two launches of a study, served from a copy of a folder that is gone."""
    cluster = tmp_path_factory.mktemp("cluster")
    out, links = cluster / "runs", {}
    for name, scores in (("first search", [0.9, 0.8]), ("second search", [0.1, None, 0.4, 0.3])):
        study = tunable(cluster, tones, {"train.epochs": len(scores)})
        invent_trials(study, scores)
        study.search(len(scores))
        links[name] = Mlflow(out).experiment("tune-tones-small").tags[LATEST]
    links = {name: page("1", view) for name, view in links.items()}

    with wave.open(str(cluster / "rain.wav"), "wb") as audio:
        audio.setparams((1, 2, 16_000, 0, "NONE", ""))
        audio.writeframes(bytes(range(256)) * 250)
    (cluster / "early").mkdir()
    (cluster / "early/report.html").write_text("The early answer")
    files = {"audio/rain, heavy.wav": cluster / "rain.wav"}
    runs = [
        cell(arm, seed, epochs=10, score=lowest + seed / 8, files=files, seconds=20)
        for seed in range(6)
        for arm, lowest in ARMS.items()
    ]
    early = cell(key="other settings", score=9)
    links["early"] = sync(out, runs[0], early, id="early", report=cluster / "early", summary="Soon")
    clotho = report.write(invent(cluster, across={"train.batch": [8, 16]}, clips=1045, seconds=20))
    compared = [run.key for run in runs[:2]]
    links["study"] = sync(out, *runs, report=clotho, summary=SUMMARY, compared=compared)

    laptop = shutil.copytree(out, tmp_path_factory.mktemp("laptop") / "my runs")
    shutil.rmtree(cluster)
    with serving(laptop, studies=2) as (_, printed):
        site = printed["study"].partition("#")[0]
        yield {name: f"{site}#{link.partition('#')[2]}" for name, link in links.items()} | {
            "": site
        }


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)
    expect.set_options(timeout=None)


@pytest.fixture
def visit(links, browser, tmp_path):
    """Opens a link as a user who has never seen this server."""
    context = browser.new_context(viewport={"width": 1440, "height": 900})
    context.set_default_timeout(PATIENCE)
    context.route(is_remote, lambda route: route.abort())

    def open_link(name):
        (tab := context.new_page()).goto(links[name])
        return tab

    yield open_link
    for number, tab in enumerate(context.pages):
        tab.screenshot(path=tmp_path / f"{number}.png")
    context.close()


def follow(tab, name):
    with tab.context.expect_page() as opened:
        tab.get_by_role("link", name=name, exact=True).click()
    return opened.value


def row_of(tab, text):
    """A row of the table of runs. Its pinned and its scrolling part are two elements."""
    index = tab.get_by_role("row").filter(has_text=text).first.get_attribute("row-index")
    return tab.locator(f"[role=row][row-index='{index}']")


def assert_shows_the_means(tab):
    for arm, lowest in ARMS.items():
        label = tab.get_by_text(f"Group: {arm}")
        assert label.evaluate("label => label.scrollWidth <= label.clientWidth")
        expect(row_of(tab, f"Group: {arm}").get_by_text(f"{lowest}.3125")).to_be_in_viewport()
    expect(tab.get_by_text("12 matching runs")).to_be_visible()


def test_the_bare_address_opens_on_the_means_which_outlast_a_reload_and_back(visit):
    tab = visit("")
    assert_shows_the_means(tab)
    expect(tab.get_by_text(SUMMARY)).to_be_in_viewport()
    expect(row_of(tab, "last-2, seed 5").get_by_text("20.0s")).to_be_visible()
    tab.reload()
    assert_shows_the_means(tab)

    tab.get_by_role("link", name="last-2, seed 5").click()
    tab.get_by_role("tab", name="Artifacts").click()
    tab.get_by_text("audio", exact=True).click()
    tab.get_by_text("rain, heavy.wav", exact=True).click()
    player = tab.locator("audio").element_handle()
    tab.wait_for_function("audio => audio.duration === 2", arg=player)
    while "/runs/" in tab.url:
        tab.go_back()
    assert_shows_the_means(tab)


def test_curves_and_captions_compare_the_arms(visit):
    tab = visit("study")
    charts = follow(tab, "Curves")
    chart = charts.get_by_test_id("experiment-view-compare-runs-card").filter(has_text="train_loss")
    expect(chart.locator(".scatterlayer .points .point")).to_have_count(20)
    expect(charts.get_by_test_id("experiment-view-compare-runs-card")).to_have_count(2)
    lines = chart.locator(".js-plotly-plot").evaluate("plot => plot.data")
    starts = sorted({line["y"][0] for line in lines if len(line["y"]) == 10})
    assert starts == pytest.approx([1.3125, 2.3125])

    captions = follow(tab, "Captions")
    clip, one, other = (
        captions.get_by_text(text).bounding_box()
        for text in ("001.wav", "frozen hears rain 1", "last-2 hears rain 1")
    )
    assert clip["x"] < one["x"] != other["x"]
    assert one["y"] == other["y"] == pytest.approx(clip["y"], abs=40)


def test_a_report_of_clothos_size_works_inside_mlflow(visit):
    frame = follow(visit("study"), "Report").frame_locator("iframe")
    expect(frame.get_by_role("heading", name="How many encoder blocks")).to_be_visible()
    frame.locator("#search").fill("clip 1044.wav")
    found = frame.get_by_text("clip 1044.wav").first
    found.scroll_into_view_if_needed()
    expect(found).to_be_visible()


def test_an_old_link_keeps_its_own_runs_summary_and_report(visit):
    tab = visit("early")
    expect(tab.get_by_text("2 matching runs")).to_be_visible()
    expect(tab.get_by_text("Soon")).to_be_in_viewport()
    expect(tab.get_by_text(SUMMARY)).to_be_hidden()
    frame = follow(tab, "Report").frame_locator("iframe")
    expect(frame.get_by_text("The early answer")).to_be_visible()


def test_a_second_search_shows_its_own_winner_settings_pruned_trials_and_importance(visit):
    tab = visit("second search")
    expect(tab.get_by_text("4 matching runs")).to_be_visible()
    top = tab.locator("[role=row][row-index='0']")
    for text in ("trial 2 (winner)", "0.4", "0.003"):
        expect(top.get_by_text(text, exact=True)).to_be_in_viewport()
    expect(tab.get_by_text("trial 1 (pruned)")).to_be_visible()
    expect(tab.get_by_text("Trial 2 wins")).to_contain_text("Importance: ")
    expect(
        follow(tab, "Importance").locator("img[src^='data:image'], img[src^='blob:']").first
    ).to_be_visible()
