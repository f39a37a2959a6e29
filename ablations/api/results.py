"""A study's results, as tables, figures and models."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from ablations import report
from ablations.analysis import results as plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True)
class Results(plain.Results):
    folder: Path
    """Where its report is."""

    @classmethod
    def written(cls, results: plain.Results) -> Self:
        """Write the report of these results, unless it is up to date."""
        return cls(**vars(results) | {"folder": report.write(results)})

    @property
    def scores(self) -> "DataFrame":
        """A row per cell, as in results.csv."""
        from ablations.report import frames

        return frames.scores(self)

    def table(self) -> "DataFrame":
        """A row per arm and `across` values: means over seeds, and the verdict on the arm."""
        from ablations.analysis import summary
        from ablations.report import frames

        return frames.table(summary.summarize(self))

    def captions(self) -> "DataFrame":
        """A row per cell and evaluation clip: its caption, loss and scores."""
        from ablations.report import frames

        return frames.captions(self)

    def plot(self, name: str = "scores") -> "Figure":
        """One of the report's figures, by the name of its file."""
        from ablations.analysis import summary
        from ablations.report import figures

        return figures.draw(name, summary.summarize(self))
