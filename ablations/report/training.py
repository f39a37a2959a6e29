"""Figures of how the arms trained, and at what cost."""

from itertools import pairwise

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ablations.analysis.rows import Row
from ablations.analysis.summary import Summary
from ablations.report.notes import losses
from ablations.report.style import GREY, LINE, footnote, looks, styled_figure, wrap

CURVES = {"validation_loss": "Validation loss", "validation_cider_d": "Validation CIDEr-D"}


def curves(summary: Summary) -> Figure:
    styles = _looks(summary)
    keys = {arm: Line2D([], [], ms=3, **s) for arm, s in styles.items()}
    legend = [
        "Means over seeds, and their range." * (summary.seeds > 1),
        "A new training stage starts at a dotted line." * any(map(_stage_starts, summary.rows)),
        losses(summary),
    ]
    groups = {wrap(name, 46): rows for name, rows in summary.groups.items()}
    height = 0.4 + sum(1.1 + LINE * name.count("\n") for name in groups)
    with styled_figure(max(1.8, height), footnote(summary, *legend), keys) as figure:
        grid = figure.subplots(len(groups), len(CURVES), sharex=True, squeeze=False)
        for panels, (group, rows) in zip(grid, groups.items(), strict=True):
            # The title may run on over the next panel, whose blank title makes room for it.
            panels[0].set_title(group, loc="left", pad=3).set_in_layout(False)
            panels[1].set_title("\n".join(" " for _ in group.splitlines()), pad=3)
            for index, row in enumerate(rows):
                _curves_of(row, dict(zip(CURVES, panels, strict=True)), styles[row.title], index)
            for axes, name in zip(panels, CURVES.values(), strict=True):
                axes.set_ylabel(name, size=6.5)
                axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        for axes in grid[-1]:
            axes.set_xlabel("Epoch")
            axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    return figure


def _curves_of(row: Row, panels: dict[str, Axes], style: dict, index: int) -> None:
    history = pd.DataFrame([epoch for cell in row.done for epoch in cell.history])
    if history.empty:
        return
    for measure, axes in panels.items():
        by_epoch = history[measure].astype(float).groupby(history["epoch"])
        band = by_epoch.agg(["min", "mean", "max"]).dropna()
        step = max(1, len(band) // 4)  # markers are staggered, as arms share their first stage
        axes.plot(band["mean"], markersize=2.5, markevery=(index % step, step), **style)
        axes.fill_between(
            band.index, band["min"], band["max"], color=style["color"], alpha=0.15, lw=0
        )
        for epoch in _stage_starts(row):
            axes.axvline(epoch - 0.5, color=GREY, linestyle=":", linewidth=0.8)


def _stage_starts(row: Row) -> set[int]:
    pairs = (pair for cell in row.done for pair in pairwise(cell.history))
    return {after["epoch"] for before, after in pairs if before["stage"] != after["stage"]}


def _looks(summary: Summary) -> dict[str, dict]:
    return looks(list(dict.fromkeys(row.title for row in summary.rows)))


def compute(summary: Summary) -> Figure:
    metric = summary.metric
    longest = max(cell.seconds for cell in summary.results.cells)
    unit, seconds = ("hours", 3600) if longest > 7200 else ("minutes", 60)
    colors, groups = _looks(summary), looks(list(summary.groups))
    keys: dict[str, Artist] = {arm: Line2D([], [], ls="", **s) for arm, s in colors.items()}
    if len(groups) > 1:
        keys = {arm: Patch(color=s["color"]) for arm, s in colors.items()}
        keys |= {
            rows[0].place: Line2D([], [], ls="", color=GREY, marker=groups[name]["marker"])
            for name, rows in summary.groups.items()
        }
    stages = [stage for cell in summary.results.cells for stage in cell.trained]
    legend = [
        "Large marks are means and small ones are seeds." * (summary.seeds > 1),
        "The time includes stages that arms share." * (len(set(stages)) < len(stages)),
    ]
    with styled_figure(2.1, footnote(summary, *legend), keys) as figure:
        axes = figure.subplots()
        for row in summary.scored:
            marker = (groups[row.group] if len(groups) > 1 else colors[row.title])["marker"]
            style = {"color": colors[row.title]["color"], "marker": marker}
            times = [cell.seconds / seconds for cell in row.done]
            axes.plot(times, row.values(metric), ls="", ms=2.2, mew=0, alpha=0.6, **style)
            axes.plot(
                sum(times) / len(times), row.mean(metric), ms=6, mec="white", mew=0.5, **style
            )
        axes.set(
            xlabel=f"Training time per run ({unit})",
            ylabel=wrap(summary.titles[metric]),
            xlim=(0, None),
        )
    return figure
