"""The figures of a study and of a search."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from aac.errors import unknown
from aac.metrics import METRICS, metric
from ablations.analysis.effects import Effect
from ablations.analysis.rows import Row
from ablations.analysis.summary import Summary
from ablations.report import data_size, training
from ablations.report.headline import name_of, text
from ablations.report.ladder import Ladder
from ablations.report.style import GREY, PALETTE, footnote, looks, save, styled_figure, wrap
from ablations.report.tables import floor_name, heading

VERDICTS: dict[str, dict[str, Any]] = {
    "better": {"color": PALETTE[0], "marker": ">"},
    "worse": {"color": PALETTE[3], "marker": "<"},
    "inconclusive": {"color": GREY, "marker": "o"},
    "no verdict": {"color": GREY, "marker": "x"},
}


def scores(summary: Summary) -> Figure:
    name, ladder = summary.metric, Ladder(_named(summary.rows), 0.17)
    seeds = "Bars are means and dots are seeds." * (summary.seeds > 1)
    notes = footnote(summary, seeds, "The dashed line is the floor.")
    with styled_figure(ladder.height, notes) as figure:
        ladder.draw(axes := figure.subplots())
        styles = looks(summary.arms)
        for y, row in zip(ladder.places, summary.rows, strict=True):
            axes.barh(y, row.mean(name), 0.12, color=styles[row.arm]["color"], alpha=0.6, lw=0)
            _seeds(axes, row.values(name), y)
        axes.axvline(summary.floor(name), color=GREY, linestyle="--")
        axes.set_xlabel(wrap(summary.titles[name], 34))
    return figure


def metrics(summary: Summary, family: str) -> Figure:
    """The paper's Figures 6 and 7, with the spread over seeds and the floor."""
    styles, rows = looks(_of_family(summary, family)), summary.rows
    keys = {summary.titles[m]: Line2D([], [], ls="", **s) for m, s in styles.items()}
    spread = "Means over seeds, with one standard deviation to each side." * (summary.seeds > 1)
    ladder = Ladder([*_named(rows), ("", floor_name(summary))], 0.22)
    with styled_figure(ladder.height, footnote(summary, spread), keys) as figure:
        ladder.draw(axes := figure.subplots())
        for index, (name, style) in enumerate(styles.items()):
            shift = 0.13 * ((index + 0.5) / len(styles) - 0.5)
            means = [*(row.mean(name) for row in rows), summary.floor(name)]
            spreads = [*(row.spread(name) for row in rows), 0]
            ys = [y + shift for y in ladder.places]
            axes.errorbar(means, ys, xerr=spreads, ls="", markersize=3.2, **style)
        for y in ladder.places[:-1:2]:
            axes.axhspan(y - 0.11, y + 0.11, color="0.96", linewidth=0, zorder=0)
        axes.axhline(ladder.places[-1] - 0.11, color=GREY, linewidth=0.5)
        axes.set(xlabel="Score", xlim=(min(0, axes.dataLim.x0), None))
    return figure


def differences(summary: Summary) -> Figure:
    order = {row: index for index, row in enumerate(summary.rows)}
    effects = sorted(summary.of_kind("simple"), key=lambda effect: order[effect.parts[0][1]])
    effects += summary.of_kind("pooled") if effects else summary.of_kind("main")
    found = [effect.comparison for effect in effects if effect.comparison]
    shown: set[str] = {comparison.verdict for comparison in found}
    keys = {v: Line2D([], [], **s) for v, s in VERDICTS.items() if v in shown}
    legend = [
        "Lines are 95% intervals." * any(c.variance for c in found),
        "Dots are seeds." * any(len(effect.parts) == 1 for effect in effects),
        "Verdicts are Holm-corrected." * any(c.variance and c.family > 1 for c in found),
    ]
    ladder = Ladder([(heading(summary, e), text(name_of(summary, e))) for e in effects], 0.22)
    with styled_figure(ladder.height, footnote(summary, *legend), keys) as figure:
        ladder.draw(axes := figure.subplots())
        for y, effect in zip(ladder.places, effects, strict=True):
            if comparison := effect.comparison:
                style = VERDICTS[comparison.verdict]
                axes.plot([comparison.low, comparison.high], [y, y], color=style["color"], lw=1.4)
                axes.plot(comparison.difference, y, markersize=5, **style)
                _seeds(axes, _gains(effect, summary.metric), y + 0.065)
        axes.axvline(0, color="black", linewidth=0.7)
        axes.set_xlabel(wrap(f"Difference in {summary.titles[summary.metric]}", 34))
    return figure


FIGURES: dict[str, Callable[[Summary], Figure]] = {
    "scores": scores,
    "differences": differences,
    "translation-metrics": partial(metrics, family="translation"),
    "captioning-metrics": partial(metrics, family="captioning"),
    "data-size": data_size.figure,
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
        "differences": any(e.comparison for e in summary.of_kind("simple") or summary.effects),
        "translation-metrics": bool(summary.scored and _of_family(summary, "translation")),
        "captioning-metrics": bool(summary.scored and _of_family(summary, "captioning")),
        "data-size": bool(data_size.curves(summary)),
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
    keys = {state: Line2D([], [], ls="", **s) for state, s in styles.items()}
    keys["best so far"] = Line2D([], [], color=GREY)
    tally = ", ".join(f"{count} {state}" for state, count in states.value_counts().items())
    with styled_figure(2, [f"Trials: {tally or 'none'}.", *notes], keys) as figure:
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
    with styled_figure(0.6 + 0.2 * len(names), [*lacking, *notes]) as figure:
        axes = figure.subplots()
        if names:
            sns.barplot(x=[importances[n] for n in names], y=names, color=PALETTE[0], ax=axes)
        axes.set(xlabel="Importance", xlim=(0, 1))
    return figure


def _of_family(summary: Summary, family: str) -> list[str]:
    """Users' metrics go with the captioning metrics."""
    families = {name: metric(name).family for name in METRICS}
    return [name for name in summary.metrics if families.get(name, "captioning") == family]


def _named(rows: list[Row]) -> list[tuple[str, str]]:
    return [(row.group, f"{row.title} ({row.gaps})" if row.gaps else row.title) for row in rows]


def _gains(effect: Effect, name: str) -> list[float]:
    """Each seed's difference, for an effect of two rows."""
    (baseline, candidate), *more = effect.parts
    if more or not (baseline and effect.comparison):
        return []
    ours = candidate.values(name)
    theirs = (
        baseline.values(name) if effect.comparison.paired else [baseline.mean(name)] * len(ours)
    )
    return [b - a for a, b in zip(theirs, ours, strict=True)]


def _seeds(axes: Axes, values: list[float], y: float) -> None:
    axes.plot(values, [y] * len(values), "o", markersize=2.2, mew=0, color="black", alpha=0.7)
