"""The data behind the report's caption explorer, kept small enough to mail."""

from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aac.data.corpus import Clip
from ablations.analysis.results import Outcome
from ablations.analysis.rows import Row
from ablations.analysis.summary import Summary

CAPTION_BYTES = 5_000_000
AUDIO_SECONDS = 600
AUDIO_CLIPS = 30
EXCERPT_SECONDS = 30


def data(summary: Summary) -> dict[str, Any]:
    """Each row's per-clip means over all seeds, and the captions of as many seeds as fit."""
    rows, metric = summary.scored, summary.metric
    kept = _seeds_that_fit(rows)
    return {
        "metric": summary.titles[metric],
        "pairs": [{"rows": rows, "name": name} for rows, name in pairs(summary).items()],
        "clips": [
            {"name": clip.name, "references": clip.captions}
            for clip in summary.results.corpus.splits["evaluation"]
        ],
        "seeds": kept,
        "arms": [
            {
                "label": row.label,
                "means": _rounded(_means(row, metric)) if row.values(metric) else None,
                "runs": {cell.seed: _run(cell, metric) for cell in row.cells if cell.seed in kept},
            }
            for row in summary.rows
        ],
    }


def pairs(summary: Summary) -> dict[tuple[int, int], str]:
    """The compared rows, by their places, with a name for each pair. The headline's comes first."""
    places = {row: index for index, row in enumerate(summary.rows)}
    scored, found = summary.scored, {}

    def gap(pair: tuple[Row, Row]) -> float:
        return abs(pair[1].mean(summary.metric) - pair[0].mean(summary.metric))

    for effect in [*summary.leading, *summary.of_kind("simple")]:
        both = [(a, b) for a, b in effect.parts if a and a in scored and b in scored]
        for a, b in sorted(both, key=gap, reverse=True):
            found[places[a], places[b]] = f"{b.label} vs {a.label}"
    return found or {(places[scored[0]], places[scored[-1]]): ""}


def examples(summary: Summary) -> dict[int, Clip]:
    """The clips that get audio: in turn, where each pair differs most, the best and the worst."""
    if not summary.scored:
        return {}
    means = {
        i: _means(r, summary.metric) for i, r in enumerate(summary.rows) if r.values(summary.metric)
    }
    gaps = [abs(means[a] - means[b]) for a, b in pairs(summary) if a != b]
    level = np.mean(list(means.values()), axis=0)
    orders = [np.argsort(-key, kind="stable") for key in [*gaps, level, -level]]
    ranked = dict.fromkeys(np.transpose(orders)[:AUDIO_CLIPS].ravel().tolist())
    clips, seconds = summary.results.corpus.splits["evaluation"], 0.0
    chosen = {}
    for index in list(ranked)[:AUDIO_CLIPS]:
        seconds += min(clips[index].seconds, EXCERPT_SECONDS)
        if seconds <= AUDIO_SECONDS:
            chosen[index] = clips[index]
    return chosen


def _seeds_that_fit(rows: list[Row]) -> list[int]:
    cells = [cell for row in rows for cell in row.done]
    kept: list[int] = []
    size = 0
    for seed in sorted({cell.seed for cell in cells}):
        captions = [text for cell in cells if cell.seed == seed for text in cell.captions]
        size += len("".join(captions).encode()) + 16 * len(captions)  # with a loss and a score
        if kept and size > CAPTION_BYTES:
            break
        kept.append(seed)
    return kept


def _run(cell: Outcome, metric: str) -> dict[str, Any]:
    if cell.state != "done" or metric not in cell.scores:
        return {"state": "not scored" if cell.state == "done" else cell.state}
    scores = _rounded(cell.scores[metric].clips)
    return {"captions": cell.captions, "losses": _rounded(cell.losses), "scores": scores}


def _means(row: Row, metric: str) -> np.ndarray:
    """Rounded as the page has them, so that the page ranks the clips as we do."""
    return np.mean([cell.scores[metric].clips for cell in row.done], axis=0).round(3)


def _rounded(values: ArrayLike) -> list[float | None]:
    """JSON has no NaN."""
    rounded = np.asarray(values, dtype=float).round(3).tolist()
    return [value if isfinite(value) else None for value in rounded]
