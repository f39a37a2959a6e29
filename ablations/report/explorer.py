"""The data behind the report's caption explorer, kept small enough to mail."""

from itertools import chain
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aac.data.corpus import Clip
from ablations.analysis.results import Outcome
from ablations.analysis.summary import Row, Summary

CAPTION_BYTES = 6_000_000
AUDIO_SECONDS = 600
AUDIO_CLIPS = 30
EXCERPT_SECONDS = 30


def data(summary: Summary) -> dict[str, Any]:
    """Each row's per-clip means over all seeds, and the captions of as many seeds as fit."""
    rows, metric = summary.scored, summary.metric
    kept = _seeds_that_fit(rows)
    return {
        "metric": summary.titles[metric],
        "pair": first_pair(summary),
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


def first_pair(summary: Summary) -> list[int]:
    """The places of the two rows that the explorer opens on: the largest effect in the study."""
    rows, scored = summary.rows, summary.scored
    pair = [scored[0], scored[-1]]
    largest = -1.0
    for row in rows:
        if row.comparison and abs(row.comparison.difference) > largest:
            largest, pair = abs(row.comparison.difference), [summary.baseline(row) or row, row]
    return [next(i for i, row in enumerate(rows) if row is chosen) for chosen in pair]


def telling(summary: Summary) -> dict[int, Clip]:
    """The clips to embed, by place: where the first pair disagrees, where all do, the extremes."""
    if not summary.scored:
        return {}
    means = np.array([_means(row, summary.metric) for row in summary.scored])
    a, b = (_means(summary.rows[index], summary.metric) for index in first_pair(summary))
    gap, spread, best = (
        np.argsort(-key, kind="stable") for key in (abs(a - b), means.std(0), means.mean(0))
    )
    orders = [gap[::2], gap[1::2], spread] if len(means) > 1 else []
    ranked = chain(*zip(*orders, best, best[::-1], strict=False), best)
    clips, seconds = summary.results.corpus.splits["evaluation"], 0.0
    chosen = {}
    for index in list(dict.fromkeys(map(int, ranked)))[:AUDIO_CLIPS]:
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
    return np.mean([cell.scores[metric].clips for cell in row.done], axis=0)


def _rounded(values: ArrayLike) -> list[float | None]:
    """JSON has no NaN."""
    rounded = np.asarray(values, dtype=float).round(3).tolist()
    return [value if isfinite(value) else None for value in rounded]
