"""Results as pandas tables."""

from math import nan
from typing import Any

import pandas as pd

from ablations.analysis.results import Outcome, Results
from ablations.analysis.summary import Row, Summary, metrics
from ablations.report import wording

FIGURES = ("difference", "low", "high", "p_value", "p_holm", "detectable")


def scores(results: Results) -> pd.DataFrame:
    names = metrics(results)
    return pd.DataFrame(
        _identity(cell)
        | {name: cell.scores[name].corpus if name in cell.scores else nan for name in names}
        | {"model": cell.model, "state": cell.state}
        for cell in results.cells
    )


def table(summary: Summary) -> pd.DataFrame:
    """The floor and the footnotes are in `attrs`."""
    frame = pd.DataFrame(_record(summary, row) for row in summary.rows)
    frame.attrs["floor"] = {metric: summary.floor(metric) for metric in summary.metrics}
    frame.attrs["notes"] = wording.notes(summary)
    return frame


def captions(results: Results, names: list[str] | None = None) -> pd.DataFrame:
    """With each clip's score on the metrics in `names`, by default all."""
    files = [clip.name for clip in results.corpus.splits["evaluation"]]
    names = names or metrics(results)
    parts = [
        pd.DataFrame(
            _identity(cell)
            | {"file_name": files, "caption": cell.captions or "", "loss": cell.losses or nan}
            | {name: cell.scores[name].clips if name in cell.scores else nan for name in names}
            | {"state": cell.state}
        )
        for cell in results.cells
    ]
    return pd.concat(parts, ignore_index=True)


def _identity(cell: Outcome) -> dict[str, Any]:
    return {"arm": cell.arm, "seed": cell.seed, **cell.across}


def _record(summary: Summary, row: Row) -> dict[str, Any]:
    comparison = row.comparison
    return {
        "arm": row.arm,
        **row.across,
        "seeds": len(row.done),
        **{state: sum(c.state == state for c in row.cells) for state in ("failed", "missing")},
        **{metric: row.mean(metric) for metric in summary.metrics},
        "sd": row.spread(summary.metric),
        **{name: getattr(comparison, name) if comparison else nan for name in FIGURES},
        "more_seeds_help": comparison.more_seeds_help if comparison else None,
        "paired": comparison.paired if comparison else None,
        "verdict": summary.verdict(row),
    }
