"""The figures of a study and of a search."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from aac.errors import unknown
from ablations.analysis.summary import FLOOR, Row, Summary
from ablations.report import training
from ablations.report.style import GREY, PALETTE, canvas, footnote, looks, save, wrap

TRANSLATION = ("bleu_1", "bleu_2", "bleu_3", "bleu_4", "rouge_l", "meteor")
CAPTIONING = ("cider_d", "spice", "spider", "fense", "spider_fl")
VERDICTS: dict[str, dict[str, Any]] = {
    "better": {"color": PALETTE[0], "marker": ">"},
    "worse": {"color": PALETTE[3], "marker": "<"},
    "inconclusive": {"color": GREY, "marker": "o"},
    "no verdict": {"color": GREY, "marker": "x"},
}


def scores(summary: Summary) -> Figure:
    metric = summary.metric
    notes = footnote(summary, "Bars are means, dots are seeds and the dashed line is the floor.")
    with canvas(_height(summary.rows), notes) as figure:
        axes = figure.subplots()
        styles = looks(summary.arms)
        for y, row in _ladder(axes, summary.rows):
            axes.barh(y, row.mean(metric), 0.7, color=styles[row.arm]["color"], alpha=0.6, lw=0)
            _seeds(axes, row.values(metric), y)
        axes.axvline(summary.floor(metric), color=GREY, linestyle="--")
        axes.set(xlabel=summary.titles[metric], xlim=(0, None))
    return figure


def metrics(summary: Summary, family: tuple[str, ...]) -> Figure:
    """The paper's Figures 6 and 7, with the spread over seeds and the floor."""
    styles = looks([metric for metric in family if metric in summary.metrics])
    keys: dict[str, Artist] = {
        summary.titles[m]: Line2D([], [], ls="", **s) for m, s in styles.items()
    }
    notes = footnote(summary, "Means over seeds, with one standard deviation to each side.")
    with canvas(_height(summary.rows, 0.22) + 0.2, notes, keys) as figure:
        axes = figure.subplots()
        places = _ladder(axes, summary.rows, last=FLOOR)
        bottom = places[-1][0] + 1
        for index, (metric, style) in enumerate(styles.items()):
            shift = 0.1 * (index - (len(styles) - 1) / 2)
            means = [*(row.mean(metric) for _, row in places), summary.floor(metric)]
            spreads = [*(row.spread(metric) for _, row in places), 0]
            ys = [y + shift for y in [*(y for y, _ in places), bottom]]
            axes.errorbar(means, ys, xerr=spreads, ls="", markersize=3.2, **style)
        for y, _ in places[::2]:
            axes.axhspan(y - 0.5, y + 0.5, color="0.96", linewidth=0, zorder=0)
        axes.axhline(bottom - 0.5, color=GREY, linewidth=0.5)
        axes.set(xlabel="Score", xlim=(0, None))
    return figure


def differences(summary: Summary) -> Figure:
    metric, baseline = summary.metric, summary.results.study.file.baseline
    rows = [row for row in summary.rows if row.arm != baseline] or summary.rows
    shown = {summary.verdict(row) for row in rows if row.comparison}
    keys: dict[str, Artist] = {v: Line2D([], [], **s) for v, s in VERDICTS.items() if v in shown}
    notes = footnote(
        summary, "Lines are 95% intervals and dots are seeds. Verdicts are Holm-corrected."
    )
    with canvas(_height(rows, 0.22), notes, keys) as figure:
        axes = figure.subplots()
        for y, row in _ladder(axes, rows):
            base, found = summary.baseline(row), row.comparison
            if not (base and found):
                continue
            style = VERDICTS[found.verdict]
            axes.plot([found.low, found.high], [y, y], color=style["color"], linewidth=1.4)
            axes.plot(found.difference, y, markersize=5, **style)
            own = {cell.seed: cell.scores[metric].corpus for cell in base.done}
            gains = [
                cell.scores[metric].corpus - (own[cell.seed] if found.paired else base.mean(metric))
                for cell in row.done
            ]
            _seeds(axes, gains, y + 0.3)
        axes.axvline(0, color="black", linewidth=0.7)
        axes.set_xlabel(wrap(f"{summary.titles[metric]} minus that of {baseline}", 34))
    return figure


FIGURES: dict[str, Callable[[Summary], Figure]] = {
    "scores": scores,
    "differences": differences,
    "translation-metrics": partial(metrics, family=TRANSLATION),
    "captioning-metrics": partial(metrics, family=CAPTIONING),
    "curves": training.curves,
    "compute": training.compute,
}


def draw(name: str, summary: Summary) -> Figure:
    if name not in FIGURES:
        raise unknown("figure", name, FIGURES)
    return FIGURES[name](summary)


def worth_drawing(summary: Summary) -> list[str]:
    """The figures that have something to show. `scores` always has: the floor, and what failed."""
    has_data = {
        "scores": True,
        "differences": any(row.comparison for row in summary.rows),
        "translation-metrics": any(r.values(m) for r in summary.rows for m in TRANSLATION),
        "captioning-metrics": any(r.values(m) for r in summary.rows for m in CAPTIONING),
        "curves": any(cell.history for row in summary.rows for cell in row.done),
        "compute": bool(summary.scored),
    }
    return [name for name in FIGURES if has_data[name]]


def search(
    trials: pd.DataFrame, importances: dict[str, float], folder: Path, notes: Sequence[str] = ()
) -> None:
    """Write history.* and importance.* for trials with the columns number, value and state."""
    folder.mkdir(parents=True, exist_ok=True)
    save(history(trials, notes), folder, "history")
    save(importance(importances, notes), folder, "importance")


def history(trials: pd.DataFrame, notes: Sequence[str] = ()) -> Figure:
    states = trials["state"].map(lambda state: str(getattr(state, "name", state)).lower())
    trials = trials.assign(state=states, value=trials["value"].astype(float)).sort_values("number")
    valued = trials.dropna(subset="value")
    styles = looks(sorted(set(valued["state"])))
    keys: dict[str, Artist] = {state: Line2D([], [], ls="", **s) for state, s in styles.items()}
    keys["best so far"] = Line2D([], [], color=GREY)
    tally = ", ".join(f"{count} {state}" for state, count in states.value_counts().items())
    with canvas(2, [f"Trials: {tally or 'none'}.", *notes], keys) as figure:
        axes = figure.subplots()
        for state, some in valued.groupby("state"):
            sns.scatterplot(some, x="number", y="value", s=16, ax=axes, **styles[str(state)])
        best = trials["value"].where(trials["state"] == "complete").cummax().ffill()
        axes.step(trials["number"], best, where="post", color=GREY, zorder=0.9)
        axes.set(xlabel="Trial", ylabel="Validation score")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def importance(importances: dict[str, float], notes: Sequence[str] = ()) -> Figure:
    names = sorted(importances, key=lambda name: -importances[name])
    lacking = [] if names else ["Too few trials have finished to tell which settings matter."]
    with canvas(0.6 + 0.2 * len(names), [*lacking, *notes]) as figure:
        axes = figure.subplots()
        if names:
            sns.barplot(x=[importances[n] for n in names], y=names, color=PALETTE[0], ax=axes)
        axes.set(xlabel="Importance", xlim=(0, 1))
    return figure


def _height(rows: list[Row], pitch: float = 0.17) -> float:
    """Inches for a `_ladder` of these rows."""
    headings = len({row.group for row in rows if row.group})
    two_lines = any("\n" in _name(row) for row in rows)
    return 0.6 + (len(rows) + headings) * (max(pitch, 0.25) if two_lines else pitch)


def _ladder(axes: Axes, rows: list[Row], last: str = "") -> list[tuple[int, Row]]:
    """Name the rows down the y axis, under a heading for each group. Gives each row's place."""
    places: list[tuple[int, Row]] = []
    y = 0
    for row in rows:
        if row.group and not (places and places[-1][1].group == row.group):
            heading = wrap(row.group, 60)
            across = axes.get_yaxis_transform()
            label = axes.text(0.01, y + 0.1, heading, va="center", size=6.5, transform=across)
            label.set(in_layout=False, bbox={"color": "white", "pad": 1}, zorder=5)
            y += 1
        places.append((y, row))
        y += 1
    labels = {place: _name(row) for place, row in places} | ({y: last} if last else {})
    axes.set_yticks(list(labels), list(labels.values()))
    axes.set_ylim(max(labels) + 0.6, -0.6)
    axes.grid(False, axis="y")
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return places


def _name(row: Row) -> str:
    return f"{wrap(row.arm)}\n({row.gaps})" if row.gaps else wrap(row.arm)


def _seeds(axes: Axes, values: list[float], y: float) -> None:
    axes.plot(values, [y] * len(values), "o", markersize=2.2, mew=0, color="black", alpha=0.7)
