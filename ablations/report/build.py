"""Writes a study's report folder."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
from filelock import FileLock

from aac.files import replacing
from ablations.analysis.results import Results
from ablations.analysis.rows import mean
from ablations.analysis.summary import Summary, summarize
from ablations.report import explorer, figures, frames, manifest, markup, media, views, wording
from ablations.report.page import CAPTIONS, page
from ablations.report.spreadsheet import write_csv
from ablations.report.style import FORMATS, save
from ablations.report.tables import floor_name, sizes, tables
from ablations.study.definition import SIZES

FIGURE_FILES = {f"{name}.{kind}" for name in CAPTIONS for kind in FORMATS}


def build(results: Results, folder: Path, fingerprint: str) -> None:
    summary = summarize(results)
    with FileLock(folder / ".lock"), ThreadPoolExecutor(2) as pool:
        # The codecs release the GIL, so audio is encoded while the figures are drawn.
        sounds = {i: pool.submit(media.embed, c) for i, c in explorer.examples(summary).items()}
        view_key = views.key(summary)
        view_is_current = manifest.read(folder).get("view") == view_key
        for leftover in [folder / manifest.NAME, *folder.glob(f".{'[0-9a-f]' * 32}.tmp")]:
            leftover.unlink(missing_ok=True)

        shown = tables(summary)
        texts = {
            "table.md": markup.markdown(summary, shown + sizes(summary)),
            "table.tex": markup.latex(summary, shown),
        }
        sheets = _sheets(summary)
        for number, other in enumerate(summary.further, 2):
            ending = f"-{number}-{re.sub(r'[^0-9A-Za-z]+', '-', other.results.corpus.name)[:40]}"
            sheets |= {n.replace(".", f"{ending}."): sheet for n, sheet in _sheets(other).items()}
        for name, text in texts.items():
            _write_text(folder / name, text)
        for name, sheet in sheets.items():
            write_csv(folder / name, sheet)

        drawn = _draw(summary, folder, view_is_current)
        figure_files = [f"{name}.{kind}" for name in drawn for kind in FORMATS]
        for stale in FIGURE_FILES.difference(figure_files):
            (folder / stale).unlink(missing_ok=True)

        pictures = [folder / f"{name}.png" for name in drawn]
        embedded = {index: sound.result() for index, sound in sounds.items()}
        files = [folder / name for name in [*texts, *sheets, *(f"{name}.pdf" for name in drawn)]]
        _write_text(folder / "report.html", page(summary, shown, pictures, files, embedded))
        written = [*texts, *sheets, *figure_files, "report.html"]
        manifest.record(folder, written, fingerprint=fingerprint, view=view_key)


def _sheets(summary: Summary) -> dict[str, pd.DataFrame]:
    results = summary.results
    table = frames.table(summary)
    columns = [*summary.metrics, *SIZES]
    others = [
        {"arm": system, "seeds": len(files), **{name: mean(files, name) for name in columns}}
        for system, files in results.outside.items()
    ]
    rest = pd.DataFrame([*others, {"arm": floor_name(summary), **table.attrs["floor"]}])
    counts = dict.fromkeys(["seeds", "failed", "missing"], "Int64")
    kinds = counts | dict.fromkeys(summary.rows[0].across, "object")
    captions = frames.captions(results, [summary.metric]).round({"loss": 4, summary.metric: 4})
    scores, comparisons = frames.scores(results), frames.comparisons(summary)
    if disclaimer := wording.disclaimer(results.corpus):
        scores["notes"] = captions["notes"] = comparisons["notes"] = disclaimer
    return {
        "results.csv": scores,
        "table.csv": pd.concat([table.astype(kinds), rest]).assign(
            notes=" ".join(table.attrs["notes"])
        ),
        "comparisons.csv": comparisons,
        "captions.csv": captions,
    }


def _draw(summary: Summary, folder: Path, view_is_current: bool) -> list[str]:
    names = figures.worth_drawing(summary)
    for name in names:
        save(figures.draw(name, summary), folder, name)
    if not views.worth_drawing(summary):
        return names
    if not view_is_current:
        save(views.draw(summary), folder, views.NAME)
    return [*names, views.NAME]


def _write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
