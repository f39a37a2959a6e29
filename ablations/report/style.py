"""What all figures share: one column wide, seaborn's colour-blind palette, a footnote."""

import io
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distribution
from itertools import cycle
from math import ceil
from pathlib import Path
from typing import Any

import matplotlib
import seaborn as sns
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from rich.cells import cell_len, chop_cells

from aac.files import replacing
from ablations.analysis.summary import Summary
from ablations.report import notes, wording

WIDTH = 3.5  # inches: a column of a two-column paper
LINE = 0.115  # inches per line of a label
NOTE_LETTERS = 76
LABEL_LETTERS = 24
LEGEND_LETTERS = 44
FORMATS = ("png", "pdf")
PALETTE = [*sns.color_palette("colorblind"), (0.1, 0.1, 0.1), (0.4, 0.2, 0.5)]
MARKERS = "os^DvPX<>*ph"
GREY = "0.35"

# Both fonts come with a package, so a figure is the same on every machine.
FONTS = ["DejaVu Sans", "NanumGothic"]
KOREAN = "koreanize_matplotlib/fonts/NanumGothic.ttf"
font_manager.fontManager.addfont(str(distribution("koreanize-matplotlib").locate_file(KOREAN)))
logging.getLogger("fontTools.subset").setLevel(logging.ERROR)  # it lists that font's unused tables

STYLE: dict[Any, Any] = {
    **sns.axes_style("whitegrid"),
    **dict.fromkeys(["font.size", "axes.labelsize", "axes.titlesize", "legend.fontsize"], 7),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize"], 7),
    **dict.fromkeys(["xtick.major.pad", "ytick.major.pad"], 0),
    **dict.fromkeys(["axes.linewidth", "grid.linewidth"], 0.5),
    "font.family": FONTS,
    "grid.color": "0.9",
    "legend.columnspacing": 1,
    "legend.frameon": False,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
    "text.parse_math": False,  # a $ in an arm's name is only a $
}


class NotebookFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        with matplotlib.rc_context(STYLE):
            self.savefig(file, format="png", dpi=150)
        return file.getvalue()


@contextmanager
def styled_figure(
    height: float, notes: Sequence[str], keys: Mapping[str, Artist] | None = None
) -> Iterator[Figure]:
    """A figure with `height` inches to draw in. The legend and the notes add to its height."""
    with matplotlib.rc_context(STYLE):
        figure = NotebookFigure((WIDTH, height), layout="constrained")
        yield figure
        text = "\n".join(wrap(note, NOTE_LETTERS) for note in notes)
        extras: list[Artist] = [figure.supxlabel(text, x=0.01, ha="left", size=5.8, color=GREY)]
        extras += [_legend(figure, keys)] if keys else []
        more = sum(extra.get_window_extent().height for extra in extras) / figure.dpi
        figure.set_figheight(height + more)
        # Lay it out once, while the style holds, and not again for each format.
        figure.draw_without_rendering()
        figure.set_layout_engine(None)


def _legend(figure: Figure, keys: Mapping[str, Artist]) -> Legend:
    """A legend with as many columns as fit."""
    labels = [wrap(label, LEGEND_LETTERS) for label in keys]
    columns = min(len(keys), 6)
    while True:
        legend = figure.legend([*keys.values()], labels, loc="outside upper center", ncols=columns)
        if columns == 1 or legend.get_window_extent().width < 0.98 * figure.bbox.width:
            return legend
        legend.remove()
        columns = ceil(len(keys) / ceil(len(keys) / (columns - 1)))  # with rows of equal length


def save(figure: Figure, folder: Path, name: str) -> None:
    with matplotlib.rc_context(STYLE):
        for kind in FORMATS:
            with replacing(folder / f"{name}.{kind}") as scratch:
                figure.savefig(scratch, format=kind, dpi=300)


def wrap(label: str, letters: int = LABEL_LETTERS) -> str:
    """Break a label into lines. Nothing is cut off, so two labels never become the same."""
    drawable = "".join(map(_drawable, " ".join(label.split())))
    lines = [""]
    for word in re.findall(r"[^ _-]*[ _-]|[^ _-]+", drawable):
        for piece in chop_cells(word, letters):
            if cell_len((lines[-1] + piece).rstrip()) > letters:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.strip() for line in lines)


@cache
def _drawable(letter: str) -> str:
    """A letter that the fonts lack is given by its number, not as an empty box."""
    fonts = (font_manager.get_font(font_manager.findfont(name)) for name in FONTS)
    known = any(font.get_char_index(ord(letter)) for font in fonts)
    return letter if known else f"(U+{ord(letter):04X})"


def looks(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """A colour and a marker for each name, so that colour is never the only cue."""
    styles = zip(names, cycle(PALETTE), cycle(MARKERS))
    return {name: {"color": color, "marker": marker} for name, color, marker in styles}


def footnote(summary: Summary, *legend: str) -> list[str]:
    floor = f"{wording.number(summary.floor(summary.metric))} {summary.titles[summary.metric]}"
    setting = f"{notes.setting(summary)} The floor is {floor}."
    return [*filter(None, [" ".join(legend).strip(), setting]), *wording.caveats(summary.results)]
