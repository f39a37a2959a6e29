"""The y axis of a figure that names its rows from top to bottom, under headings."""

from dataclasses import dataclass, field
from typing import Self

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from ablations.report.style import LINE, wrap

HEADING_LETTERS = 36
MARGIN = 0.55  # inches for the x axis


@dataclass
class Ladder:
    """All positions are in inches from the top."""

    pitch: float
    """The least height of a row."""
    rows: list[tuple[float, str]] = field(default_factory=list)
    headings: list[tuple[float, str]] = field(default_factory=list)
    bottom: float = 0.0

    @classmethod
    def of(cls, rows: list[tuple[str, str]], pitch: float) -> Self:
        """`rows` has a heading, which may be empty, and a label for each row."""
        ladder, last = cls(pitch), ""
        for heading, label in rows:
            if heading and heading != last:
                ladder._add(ladder.headings, wrap(heading, HEADING_LETTERS))
            ladder._add(ladder.rows, wrap(label))
            last = heading
        return ladder

    @property
    def places(self) -> list[float]:
        return [y for y, _ in self.rows]

    @property
    def height(self) -> float:
        return self.bottom + MARGIN

    def draw(self, axes: Axes) -> None:
        across = axes.get_yaxis_transform()
        for y, heading in self.headings:
            label = axes.text(0.01, y + 0.02, heading, va="center", size=6.5, transform=across)
            label.set(in_layout=False, bbox={"color": "white", "pad": 1}, zorder=5)
        axes.set_yticks(self.places, [label for _, label in self.rows])
        axes.set_ylim(self.bottom + 0.02, -0.02)
        axes.grid(False, axis="y")
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))

    def _add(self, to: list[tuple[float, str]], text: str) -> None:
        height = self.pitch + LINE * text.count("\n")
        to.append((self.bottom + height / 2, text))
        self.bottom += height
