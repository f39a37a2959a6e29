"""Results as pandas tables. They call an arm by its name, never by its label."""

from math import nan
from typing import Any

import pandas as pd

from ablations.analysis.effects import ARM, UNTESTED, Contrast, Effect
from ablations.analysis.results import Outcome, Results
from ablations.analysis.rows import Row, plain, value
from ablations.analysis.summary import Summary, metrics
from ablations.report.notes import notes
from ablations.study.definition import SIZES

FIGURES = ("difference", "low", "high", "p_value", "p_holm", "detectable")


def scores(results: Results) -> pd.DataFrame:
    def numbers(cell: Outcome, names: Any) -> dict[str, float]:
        return {name: nan if (found := value(cell, name)) is None else found for name in names}

    names = metrics(results)
    return pd.DataFrame(
        _identity(cell)
        | numbers(cell, names)
        | {"model": cell.model, "state": cell.state}
        | numbers(cell, SIZES)
        for cell in results.cells
    ).astype({"trainable": "Int64", "vocabulary_size": "Int64"})


def table(summary: Summary) -> pd.DataFrame:
    """The floor and the footnotes are in `attrs`."""
    frame = pd.DataFrame(_record(summary, row) for row in summary.rows)
    frame.attrs["floor"] = {metric: summary.floor(metric) for metric in summary.metrics}
    frame.attrs["notes"] = notes(summary)
    return frame


def comparisons(summary: Summary) -> pd.DataFrame:
    """A row per effect. An `across` column is empty where the effect does not hold it fixed."""
    keys = list(summary.rows[0].across)
    figures = ["difference", "low", "high", "p", "verdict", "p_uncorrected", "detectable", "paired"]
    columns = ["candidate", "baseline", *keys, *figures, "kind", "metric"]
    records = []
    for effect in summary.effects:
        found = effect.comparison or UNTESTED
        records.append(
            [
                *(_side(effect, side) for side in ("candidate", "baseline")),
                *(effect.across.get(key) for key in keys),
                *(found.difference, found.low, found.high, found.p_holm, found.verdict),
                *(found.p_value, found.detectable, found.paired, effect.kind, summary.metric),
            ]
        )
    kinds = dict.fromkeys(["difference", "low", "high", "p", "p_uncorrected", "detectable"], float)
    return pd.DataFrame(records, columns=columns, dtype=object).astype(kinds)


def captions(results: Results, names: list[str] | None = None) -> pd.DataFrame:
    """With each clip's score on the metrics in `names`, by default all."""
    files = [clip.name for clip in results.corpus.splits["evaluation"]]
    names = names or metrics(results)
    parts = [
        pd.DataFrame(
            {key: [fixed] * len(files) for key, fixed in _identity(cell).items()}
            | {"file_name": files, "caption": cell.captions or "", "loss": cell.losses or nan}
            | {name: cell.scores[name].clips if name in cell.scores else nan for name in names}
            | {"state": cell.state}
        )
        for cell in results.cells
    ]
    return pd.concat(parts, ignore_index=True)


def _identity(cell: Outcome) -> dict[str, Any]:
    return {"arm": cell.arm, "seed": cell.seed, **cell.across}


def _side(effect: Effect, side: str) -> str:
    def level(contrast: Contrast, side: str) -> str:
        name = plain(getattr(contrast, side))
        return name if contrast.factor == ARM else f"{contrast.factor} = {name}"

    if effect.over is None:
        return level(effect.contrast, side)
    gain = " minus ".join(level(effect.contrast, each) for each in ("candidate", "baseline"))
    return f"{gain}, at {level(effect.over, side)}"


def _record(summary: Summary, row: Row) -> dict[str, Any]:
    """With the first comparison in which the row is the candidate."""
    effect = next(iter(summary.effects_of(row)), None)
    comparison = effect and effect.comparison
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
        "verdict": effect.verdict if effect else summary.role(row),
        "baseline": effect.contrast.baseline if effect else None,
        **{name: row.mean(name) for name in SIZES},
    }
