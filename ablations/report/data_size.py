"""The learning curve: the score against the number of training clips."""

from collections import defaultdict

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from aac.data.selection import share
from ablations.analysis.rows import Row, plain
from ablations.analysis.summary import Summary
from ablations.report.style import GREY, footnote, looks, styled_figure, wrap

FRACTION = "data.fraction"


def curves(summary: Summary) -> dict[str, list[Row]]:
    """Each set of rows that were given the same settings apart from the share, smallest first."""
    arms = summary.study.file.arms
    found = defaultdict(list)
    for row in sorted(summary.scored, key=_fraction):
        others = row.across | arms[row.arm]
        others.pop(FRACTION, None)
        found[repr(sorted(others.items()))].append(row)
    return {_name(rows): rows for rows in found.values() if len(set(map(_fraction, rows))) > 1}


def figure(summary: Summary) -> Figure:
    metric, lines = summary.metric, curves(summary)
    clips, styles = summary.results.corpus.splits["development"], looks(list(lines))
    keys = {name: Line2D([], [], **style) for name, style in styles.items()}
    seeds = "Lines join the means, and dots are seeds." * (summary.seeds > 1)
    notes = footnote(summary, seeds, "The dashed line is the floor.")
    sizes = {row: len(share(clips, _fraction(row))) for rows in lines.values() for row in rows}
    with styled_figure(2.1, notes, keys if len(keys) > 1 else {}) as drawn:
        axes = drawn.subplots()
        for name, rows in lines.items():
            means = [row.mean(metric) for row in rows]
            axes.plot([sizes[row] for row in rows], means, markersize=4, **styles[name])
            for row in rows:
                values = row.values(metric)
                dots = [sizes[row]] * len(values), values
                axes.plot(*dots, "o", markersize=2.2, mew=0, color=styles[name]["color"], alpha=0.6)
        axes.axhline(summary.floor(metric), color=GREY, linestyle="--")
        axes.set(xscale="log", xlabel="Training clips", ylabel=wrap(summary.titles[metric]))
        ticks = sorted(set(sizes.values()))
        axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
        axes.minorticks_off()
    return drawn


def _fraction(row: Row) -> float:
    return row.cells[0].settings.data.fraction


def _name(rows: list[Row]) -> str:
    """The arm with the most data stands for its curve."""
    place = [plain(value) for name, value in rows[-1].across.items() if name != FRACTION]
    return ", ".join([rows[-1].title, *place])
