"""report.html, one file that needs no network, and the part of it that a notebook shows."""

from datetime import date
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ablations.analysis.summary import Summary
from ablations.report import advice, arms, explorer, notes
from ablations.report.downloads import downloads
from ablations.report.headline import answer
from ablations.report.media import data_uri
from ablations.report.tables import Table, sizes, tables

CAPTIONS = {
    "scores": "The primary metric",
    "differences": "Differences",
    "translation-metrics": "Machine translation metrics",
    "captioning-metrics": "Captioning metrics",
    "data-size": "Score against the number of training clips",
    "curves": "Learning curves",
    "compute": "Score against training time",
    "front-ends": "One clip as each encoder is given it",
}


def page(
    summary: Summary,
    shown: list[Table],
    pictures: list[Path],
    files: list[Path],
    media: dict[int, dict[str, Any]],
) -> str:
    return _render(
        "report.html",
        summary,
        tables=shown,
        sizes=sizes(summary),
        arms=arms.descriptions(summary),
        common=arms.common(summary),
        steps=advice.next_steps(summary),
        command=advice.command(summary.study),
        date=date.today().isoformat(),
        figures={CAPTIONS[p.stem]: data_uri("image/png", p.read_bytes()) for p in pictures},
        downloads=downloads(files),
        explorer=explorer.data(summary) | {"media": media} if summary.scored else None,
        losses=notes.losses(summary),
        excerpt=explorer.EXCERPT_SECONDS,
    )


def notebook(summary: Summary) -> str:
    """The answer and the tables, in the notebook's own style."""
    return _render("notebook.html", summary, tables=tables(summary))


def _render(template: str, summary: Summary, **values: Any) -> str:
    jinja = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    jinja.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    caveats = notes.warnings(summary)
    return jinja.get_template(template).render(
        summary=summary,
        answer=answer(summary),
        caveats=caveats,
        notes=[note for note in notes.notes(summary) if note not in caveats],
        **values,
    )
