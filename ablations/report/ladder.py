"""The y axis of a figure that names its rows from top to bottom, under headings."""

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ablations.report.style import LINE, wrap

HEADING_LETTERS = 36
MARGIN = 0.55  # inches for the x axis


class Ladder:
    """All positions are in inches from the top."""

    def __init__(self, rows: list[tuple[str, str]], pitch: float) -> None:
        """Each row is a heading, which may be empty, and a label. `pitch` is its least height."""
        self._pitch, self._bottom = pitch, 0.0
        self._headings: list[tuple[float, str]] = []
        self._labels = [wrap(label) for _, label in rows]
        self.places: list[float] = []
        last = ""
        for (heading, _), label in zip(rows, self._labels, strict=True):
            if heading and heading != last:
                text = wrap(heading, HEADING_LETTERS)
                self._headings.append((self._make_room(text), text))
            self.places.append(self._make_room(label))
            last = heading
        self.height = self._bottom + MARGIN

    def draw(self, axes: Axes) -> None:
        across = axes.get_yaxis_transform()
        for y, heading in self._headings:
            label = axes.text(0.01, y + 0.02, heading, va="center", size=6.5, transform=across)
            label.set(in_layout=False, bbox={"color": "white", "pad": 1}, zorder=5)
        axes.set_yticks(self.places, self._labels)
        axes.set_ylim(self._bottom + 0.02, -0.02)
        axes.grid(False, axis="y")
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))

    def _make_room(self, text: str) -> float:
        """Add a line for this text at the bottom, and return its middle."""
        top, height = self._bottom, self._pitch + LINE * text.count("\n")
        self._bottom += height
        return top + height / 2
