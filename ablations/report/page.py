"""report.html: one file that needs no network."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ablations.analysis.summary import Summary
from ablations.report import explorer, wording
from ablations.report.media import data_uri
from ablations.report.tables import Table

CAPTIONS = {
    "scores": "The primary metric",
    "differences": "Differences from the baseline",
    "translation-metrics": "Machine translation metrics",
    "captioning-metrics": "Captioning metrics",
    "curves": "Learning curves",
    "compute": "Score against training time",
    "front-ends": "One clip as each encoder is given it",
}


def page(
    summary: Summary, tables: list[Table], pictures: list[Path], media: dict[int, dict[str, Any]]
) -> str:
    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return jinja.get_template("report.html").render(
        results=summary.results,
        answer=wording.answer(summary),
        setting=wording.setting(summary),
        caveats=wording.caveats(summary.results),
        notes=wording.notes(summary),
        tables=tables,
        figures={CAPTIONS[p.stem]: data_uri("image/png", p.read_bytes()) for p in pictures},
        explorer=explorer.data(summary) | {"media": media} if summary.scored else None,
        seeds=len({cell.seed for cell in summary.results.cells}),
        excerpt=explorer.EXCERPT_SECONDS,
    )
