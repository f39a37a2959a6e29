"""The report folder."""

import csv
import re
import shutil
import subprocess
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from PIL import Image

from aac.data.tables import read_predictions
from aac.settings import Settings
from ablations import report
from ablations.analysis.summary import summarize
from ablations.report import explorer, figures, manifest, markup, views
from ablations.report.spreadsheet import write_csv
from ablations.report.tables import tables
from ablations.study.changes import flatten
from ablations.study.definition import SIZES
from tests.report.invented import ARMS, CAPTION, FILE, LEVELS, changed, invent, restudied, without

CAVEATS = [
    "demo run on synthetic sound",
    "1 failed, 1 missing",
    "2 clips skipped",
    "train.epochs = 7",
    "METEOR not scored: Java was not found",
    "floor",
]


def read(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def flat(text):
    return " ".join(text.split())


def times(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("[!.]*")}


@pytest.mark.parametrize("name", ["report.html", "table.md", "table.tex", "table.csv"])
def test_every_table_carries_every_caveat(troubled, name):
    text = (troubled.folder / name).read_text(encoding="utf-8")
    expected = [*CAVEATS, "Loss is NaN", "preset paper, 3 seeds", "some-scorer 1.2"]
    assert [part for part in expected if part not in text] == []
    assert "Encoder weights: keywords" in text
    assert ("Install it" in text) == (name == "report.html")
    assert re.search(r"floor.*0\.06[45]", text, re.DOTALL)


def test_the_terminal_carries_every_caveat(troubled, capsys):
    report.show(troubled)
    shown = flat(capsys.readouterr().out)
    assert [part for part in [*CAVEATS, "Loss is NaN"] if part not in shown] == []


@pytest.mark.parametrize("name", [name for name in figures.FIGURES if name != "data-size"])
def test_every_figure_carries_every_caveat_and_is_one_column_wide(troubled, name):
    note = flat(troubled.plot(name).get_supxlabel())
    assert [part for part in CAVEATS if part not in note] == []
    assert "Install" not in note
    with Image.open(troubled.folder / f"{name}.png") as picture:
        assert picture.width == 3.5 * 300
    assert b"/Type3" not in (troubled.folder / f"{name}.pdf").read_bytes()


def test_results_csv_has_a_row_for_every_cell(troubled):
    rows = read(troubled.folder / "results.csv")
    metrics = [name for name in LEVELS if name != "meteor"]
    columns = ["arm", "seed", "beam.size", *metrics, "model", "state", *SIZES]
    assert list(rows[0]) == [*columns, "notes"]
    assert all("demo run on synthetic sound" in row["notes"] for row in rows)
    assert [row["state"] for row in rows] == ["done"] * 10 + ["failed", "missing"]
    assert float(rows[4]["spider"]) == troubled.cells[4].scores["spider"].corpus
    assert (rows[4]["model"], rows[-1]["spider"]) == (troubled.cells[4].model, "")


def test_no_spreadsheet_gets_a_formula(troubled):
    for name in ("results.csv", "table.csv", "captions.csv"):
        assert read(troubled.folder / name)[0]["arm"] == "'=SUM(A1)"
    first = read(troubled.folder / "captions.csv")[0]
    assert (first["file_name"], first["caption"]) == (f"'{FILE}", f"'{CAPTION}")


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0")), st.floats(-9, 9))
def test_text_stays_text_and_numbers_stay_numbers(tmp_path_factory, text, number):
    path = tmp_path_factory.getbasetemp() / "sheet.csv"
    write_csv(path, pd.DataFrame({"+a": [text, f"={text}", number], "b": number}))
    plain, formula, mixed = read(path)
    assert plain["'+a"] == text or (plain["'+a"] == f"'{text}" and text.lstrip()[0] in "=+-@")
    assert formula["'+a"] == f"'={text}"
    assert float(mixed["'+a"]) == float(mixed["b"]) == number


def test_markdown_renders_names_as_they_are(troubled):
    text = (troubled.folder / "table.md").read_text(encoding="utf-8")
    page = MarkdownIt("commonmark").enable("table").render(text)
    assert "<script" not in page and "<img" not in page
    assert all(f'left">{arm}' in unescape(page) for arm in ARMS)


def typeset(latex, folder, packages="booktabs", layout="twocolumn"):
    (folder / "table.tex").write_text(latex, encoding="utf-8")
    (folder / "paper.tex").write_text(
        rf"\documentclass[{layout}]{{article}}\usepackage{{{packages}}}"
        r"\begin{document}\input{table}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=folder, check=True)
    return flat(subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=folder, text=True))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_the_latex_compiles_and_prints_names_as_they_are(troubled, tmp_path):
    printed = typeset((troubled.folder / "table.tex").read_text(encoding="utf-8"), tmp_path)
    for text in ["=SUM(A1)", "<script>alert(1)</script>", "[50%", "&] $x", "\\bad{", "100% & co"]:
        assert text in printed


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_nine_metrics_fit_a_page_of_one_column(tmp_path):
    summary = summarize(invent(tmp_path, {"frozen": 0, "the last two blocks": 0.1}))
    typeset(markup.latex(summary, tables(summary)), tmp_path, layout="onecolumn")
    assert "Overfull" not in (tmp_path / "paper.log").read_text(errors="replace")


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_korean_is_romanised_unless_the_paper_can_print_it(tmp_path):
    summary = summarize(invent(tmp_path, {"기준": 0, "b": 0.1}))
    latex = markup.latex(summary, tables(summary))
    assert "against gijun" in typeset(latex, tmp_path)
    (tmp_path / "kotex.sty").write_text(  # a stand-in that can print these two letters
        r"\ProvidesPackage{kotex}\DeclareUnicodeCharacter{AE30}{X}\DeclareUnicodeCharacter{C900}{Y}"
    )
    assert "against XY" in typeset(latex, tmp_path, "booktabs,kotex")


def test_only_a_label_that_is_marked_as_latex_is_not_escaped(tmp_path):
    labels = {"a": "Plain $a$", "b": {"text": "alpha = 1", "latex": r"$\alpha = 1$"}}
    summary = summarize(invent(tmp_path, {"a": 0, "b": 0.1}, file={"labels": labels}))
    latex, text = (write(summary, tables(summary)) for write in (markup.latex, markup.markdown))
    assert r"{}Plain \$a\$ &" in latex and r"{}$\alpha = 1$ &" in latex
    assert "| alpha = 1 |" in text and r"\alpha" not in text


def test_names_that_start_with_a_hyphen_are_read_back_as_they_were(tmp_path):
    names = ["-mixup", "-0Gj8-vB1q4_30", "- soft rain.wav"]
    write_csv(tmp_path / "a.csv", pd.DataFrame({"file_name": [*names, "-1+A1"], "caption": "a"}))
    assert list(pd.read_csv(tmp_path / "a.csv").file_name) == [*names, "'-1+A1"]
    assert list(read_predictions(tmp_path / "a.csv"))[:3] == names


@pytest.mark.filterwarnings("error")
def test_arms_may_be_called_floor_or_be_named_in_korean(tmp_path):
    results = invent(tmp_path, {"floor": 0, "미세 조정": 0.1})
    folder = report.write(results)  # a missing glyph would warn
    names = ["floor", "미세 조정", "floor (one caption)"]
    assert [row["arm"] for row in read(folder / "table.csv")] == names
    figure = results.plot("captioning-metrics")
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == names


def test_long_names_stay_apart_and_leave_the_curves_their_room(tmp_path):
    def panel_height(arms, across):
        results = invent(tmp_path, dict.fromkeys(arms, 0), {"encoder.name": across}, seeds=1)
        figure = results.plot("curves")
        labels = [text.get_text().replace("\n", "") for text in figure.legends[0].get_texts()]
        assert labels == list(arms)
        return figure.axes[0].get_position().height * figure.get_figheight()

    long = [f"{'a-very-long-name-' * 4}{index}" for index in range(6)]
    assert panel_height(long, long[:2]) == pytest.approx(panel_height("abc", ["x", "y"]), rel=0.1)


def test_a_figure_explains_only_what_it_shows(tmp_path):
    results = invent(tmp_path, {"a": 0, "b": 0}, seeds=1)
    assert "dotted" in results.plot("curves").get_supxlabel()
    frozen = changed(results, bool, history=results.cells[0].history[:4])
    assert not re.search("dotted|range", frozen.plot("curves").get_supxlabel())
    assert not re.search("Holm|interval", frozen.plot("differences").get_supxlabel())


def test_a_report_is_rewritten_only_if_the_results_or_its_files_changed(troubled, tmp_path):
    before = times(troubled.folder)
    report.write(restudied(troubled, options={"workers": 7}))
    assert times(troubled.folder) == before

    moved = replace(troubled, folder=shutil.copytree(troubled.folder, tmp_path / "copy"))
    assert manifest.is_current(moved.folder, manifest.fingerprint(moved))
    cell = moved.cells[0]
    spider = replace(cell.scores["spider"], terms=cell.scores["spider"].terms[::-1])
    changes = [{"captions": cell.captions[::-1]}, {"scores": cell.scores | {"spider": spider}}]
    others = [replace(moved, cells=[replace(cell, **c), *moved.cells[1:]]) for c in changes]
    for other in [*others, restudied(moved, {"question": "Why?"}), replace(moved, unscored={})]:
        assert not manifest.is_current(moved.folder, manifest.fingerprint(other))
    (moved.folder / "curves.pdf").unlink()
    assert not manifest.is_current(moved.folder, manifest.fingerprint(moved))


def test_if_every_cell_failed_it_says_so(tmp_path):
    folder = report.write(without(invent(tmp_path), "failed", bool, "Disk full"))
    assert {path.name for path in folder.glob("*.png")} == {"scores.png"}
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "No answer" in page and "Disk full" in page
    assert {row["state"] for row in read(folder / "results.csv")} == {"failed"}


def test_one_arm_one_seed_and_one_short_clip_make_a_report(tmp_path):
    results = invent(tmp_path, arms={"only": 0}, seeds=1, clips=1, seconds=0.01, epochs=0)
    report.write(results)
    assert [row["arm"] for row in read(results.folder / "table.csv")] == ["only", "floor"]
    assert "data:audio/mpeg" in (results.folder / "report.html").read_text(encoding="utf-8")


def test_the_explorer_keeps_to_its_budget_by_showing_fewer_seeds(tmp_path, monkeypatch):
    summary = summarize(invent(tmp_path, seeds=5, clips=50, seconds=25))
    monkeypatch.setattr(explorer, "CAPTION_BYTES", 40_000)  # a seed takes about 15,000
    assert explorer.data(summary)["seeds"] == [0, 1]
    assert len(explorer.examples(summary)) == 600 / 25


def test_every_comparison_has_audio_for_the_clips_where_it_differs_most(tmp_path):
    summary = summarize(invent(tmp_path, across={"beam.size": [1, 3]}, clips=300))
    data, heard = explorer.data(summary), explorer.examples(summary)
    assert len(data["pairs"]) == 6
    for pair in data["pairs"]:
        a, b = (np.array(data["arms"][row]["means"]) for row in pair["rows"])
        assert set(np.argsort(-abs(a - b), kind="stable")[:3]) <= heard.keys()


def with_settings(results, **arms):
    cells = [replace(c, settings=Settings(flatten(arms[c.arm]))) for c in results.cells]
    return replace(results, cells=cells)


def test_each_front_end_and_fold_gets_a_panel(tmp_path):
    results = with_settings(
        invent(tmp_path, arms=dict.fromkeys("abcd", 0), seeds=1),
        a={},
        b={"encoder": {"name": "cnn14"}},
        c={"encoder": {"name": "ast", "fold": "simple"}},
        d={"encoder": {"name": "ast", "fold": "time-preserving"}},
    )
    panels = views.draw(summarize(results)).axes
    assert [axes.images[0].get_array().shape for axes in panels] == [(64, 101), *[(128, 1024)] * 2]


@pytest.mark.slow
def test_the_front_ends_are_not_drawn_again_when_only_scores_change(tmp_path):
    results = invent(tmp_path, arms={"a": 0, "b": 0}, seeds=1, epochs=0)
    results = with_settings(results, a={}, b={"features": {"hop_ms": 20.0}})
    report.write(results)
    before = times(results.folder)
    report.write(replace(results, metric="cider_d"))
    kept = {name for name, time in times(results.folder).items() if time == before[name]}
    assert kept == {"front-ends.png", "front-ends.pdf"}


@pytest.mark.parametrize("importances", [{"train.lr": 0.8, "decoder.dim": 0.2}, {}])
def test_a_search_gets_its_two_figures(tmp_path, importances):
    states = ["COMPLETE", "PRUNED", "FAIL", "COMPLETE"]
    trials = pd.DataFrame({"number": range(4), "value": [0.2, 0.9, None, 0.4], "state": states})
    figures.search(trials, importances, tmp_path)
    assert set(times(tmp_path)) == {
        "history.png",
        "history.pdf",
        "importance.png",
        "importance.pdf",
    }
    assert list(figures.history(trials).axes[0].lines[0].get_ydata()) == [0.2, 0.2, 0.2, 0.4]
