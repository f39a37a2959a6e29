"""What all figures share: one column wide, seaborn's colour-blind palette, a footnote."""

import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import seaborn as sns
from matplotlib.artist import Artist
from matplotlib.figure import Figure

from aac.files import replacing
from ablations.analysis.summary import Summary
from ablations.report import wording

WIDTH = 3.5  # inches: a column of a two-column paper
LINE = 0.11  # inches per line of a footnote or legend
NOTE_LETTERS = 78
LEGEND_LETTERS = 58
LABEL_LETTERS = 24
FORMATS = ("png", "pdf")
PALETTE = [*sns.color_palette("colorblind"), (0.1, 0.1, 0.1), (0.4, 0.2, 0.5)]
MARKERS = "os^DvPX<>*ph"
GREY = "0.35"

STYLE: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize", "legend.fontsize"], 7),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 7),
    **dict.fromkeys(["xtick.major.pad", "ytick.major.pad"], 0),
    **dict.fromkeys(["axes.linewidth", "grid.linewidth"], 0.5),
    "font.family": "DejaVu Sans",  # ships with matplotlib, so a figure is the same everywhere
    "grid.color": "0.9",
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a $ in an arm's name is only a $
}


@contextmanager
def canvas(
    height: float, notes: Sequence[str], keys: dict[str, Artist] | None = None
) -> Iterator[Figure]:
    """A figure with `height` inches to draw in, between the legend and the notes."""
    lines = [line for note in notes for line in textwrap.wrap(note, NOTE_LETTERS)]
    labels = [wrap(label) for label in keys or {}]
    columns = max(1, min(len(labels), LEGEND_LETTERS // (6 + max(map(len, labels), default=0))))
    if sum(6 + len(label) for label in labels) <= LEGEND_LETTERS:
        columns = max(1, len(labels))
    legend_lines = -(-len(labels) // columns) * 1.3
    with matplotlib.rc_context(STYLE):
        figure = Figure((WIDTH, height + LINE * (len(lines) + legend_lines)), layout="constrained")
        yield figure
        if keys:
            figure.legend(
                list(keys.values()),
                labels,
                loc="outside upper center",
                ncols=columns,
                frameon=False,
                columnspacing=1,
                handlelength=1.4,
                handletextpad=0.5,
            )
        figure.supxlabel("\n".join(lines), x=0.01, ha="left", size=5.8, color=GREY)
        # Lay it out once, while the style holds, and not again for each format.
        figure.draw_without_rendering()
        figure.set_layout_engine(None)


def save(figure: Figure, folder: Path, name: str) -> None:
    with matplotlib.rc_context(STYLE):
        for kind in FORMATS:
            with replacing(folder / f"{name}.{kind}") as scratch:
                figure.savefig(scratch, format=kind, dpi=300)


def wrap(label: str, letters: int = LABEL_LETTERS) -> str:
    return textwrap.fill(label, letters, max_lines=2, placeholder="…")


def looks(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each name, so that colour is never the only cue."""
    styles = zip(names, cycle(PALETTE), cycle(MARKERS))
    return {name: {"color": color, "marker": marker} for name, color, marker in styles}


def footnote(summary: Summary, legend: str) -> list[str]:
    floor = f"{wording.number(summary.floor(summary.metric))} {summary.titles[summary.metric]}"
    setting = f"{wording.setting(summary)} The floor is {floor}."
    return [legend, setting, *wording.caveats(summary.results)]
