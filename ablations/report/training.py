"""Figures of how the arms trained, and at what cost."""

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from ablations.analysis.summary import Row, Summary
from ablations.report.style import GREY, canvas, footnote, looks, wrap

CURVES = {"validation_loss": "Validation loss", "validation_cider_d": "Validation CIDEr-D"}


def curves(summary: Summary) -> Figure:
    styles = looks(summary.arms)
    keys: dict[str, Artist] = {arm: Line2D([], [], ms=3, **s) for arm, s in styles.items()}
    legend = "Means over seeds, and their range. Fine-tuning starts at the dotted line."
    groups = summary.groups
    with canvas(max(2, 0.5 + 1.05 * len(groups)), footnote(summary, legend), keys) as figure:
        grid = figure.subplots(len(groups), len(CURVES), sharex=True, squeeze=False)
        for panels, (group, rows) in zip(grid, groups.items(), strict=True):
            title = panels[0].set_title(wrap(group, 56), loc="left", pad=3)
            title.set_in_layout(len(group) < 24)  # a long one may run on over the next panel
            for index, row in enumerate(rows):
                _curves_of(row, dict(zip(CURVES, panels, strict=True)), styles[row.arm], index)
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
    boundary = history["epoch"][history["stage"] == "finetune"].min() - 0.5
    for measure, axes in panels.items():
        by_epoch = history[measure].astype(float).groupby(history["epoch"])
        band = by_epoch.agg(["min", "mean", "max"]).dropna()
        step = max(1, len(band) // 4)  # markers are staggered, as arms share their first stage
        axes.plot(band["mean"], markersize=2.5, markevery=(index % step, step), **style)
        axes.fill_between(
            band.index, band["min"], band["max"], color=style["color"], alpha=0.15, lw=0
        )
        axes.axvline(boundary, color=GREY, linestyle=":", linewidth=0.8)


def compute(summary: Summary) -> Figure:
    metric = summary.metric
    longest = max(cell.seconds for cell in summary.results.cells)
    unit, seconds = ("hours", 3600) if longest > 7200 else ("minutes", 60)
    colors, groups = looks(summary.arms), looks(list(summary.groups))
    keys: dict[str, Artist] = {arm: Line2D([], [], ls="", **s) for arm, s in colors.items()}
    if len(groups) > 1:
        keys = {arm: Patch(color=s["color"]) for arm, s in colors.items()}
        keys |= {
            rows[0].place: Line2D([], [], ls="", color=GREY, marker=groups[name]["marker"])
            for name, rows in summary.groups.items()
        }
    legend = "Large marks are means and small ones seeds. Time includes shared stages."
    with canvas(2.1, footnote(summary, legend), keys) as figure:
        axes = figure.subplots()
        for row in summary.scored:
            marker = (groups[row.group] if len(groups) > 1 else colors[row.arm])["marker"]
            style = {"color": colors[row.arm]["color"], "marker": marker}
            times = [cell.seconds / seconds for cell in row.done]
            axes.plot(times, row.values(metric), ls="", ms=2.2, mew=0, alpha=0.6, **style)
            axes.plot(
                sum(times) / len(times), row.mean(metric), ms=6, mec="white", mew=0.5, **style
            )
        axes.set(
            xlabel=f"Training time per run ({unit})", ylabel=summary.titles[metric], xlim=(0, None)
        )
    return figure
