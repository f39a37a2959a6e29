"""A study's results, as tables, figures and models."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any, Self

from aac.errors import InputError, unknown
from ablations import report
from ablations.analysis import results as plain
from ablations.analysis.rows import validation
from ablations.analysis.summary import Summary, summarize
from ablations.report.headline import answer

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from aac import Captioner


@dataclass(frozen=True)
class Best:
    """A trained model. It can stand wherever the path of a model's folder is needed."""

    arm: str
    seed: int
    across: dict[str, Any]
    validation: float
    """Its CIDEr-D on the validation split, at its best epoch."""
    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def load(self, device: str | None = None) -> "Captioner":
        """Any code of your own that the model needs is trusted, because your study ran it."""
        from aac import Captioner

        return Captioner.load(self.path, device, trust_code=True)


@dataclass(frozen=True, repr=False)
class Results(plain.Results):
    folder: Path
    """Where its report is."""

    @classmethod
    def written(cls, results: plain.Results) -> Self:
        """Write the report of these results, unless it is up to date."""
        return cls(**vars(results), folder=report.write(results))

    @property
    def answer(self) -> str:
        """The report's headline."""
        return answer(self._summary)

    @property
    def scores(self) -> "DataFrame":
        """A row per cell, as in results.csv."""
        from ablations.report import frames

        return frames.scores(self)

    def table(self) -> "DataFrame":
        """A row per arm and `across` values: means over seeds, and the verdict on the arm."""
        from ablations.report import frames

        return frames.table(self._summary)

    def comparisons(self) -> "DataFrame":
        """A row per comparison, pooled effect and interaction, as in comparisons.csv."""
        from ablations.report import frames

        return frames.comparisons(self._summary)

    def captions(self) -> "DataFrame":
        """A row per cell and evaluation clip: its caption, loss and scores."""
        from ablations.report import frames

        return frames.captions(self)

    def plot(self, name: str = "scores") -> "Figure":
        """One of the report's figures, by the name of its file."""
        from ablations.report import figures

        return figures.draw(name, self._summary)

    def best(self, arm: str | None = None) -> Best:
        """The best seed of the arm with the best mean, on validation. Evaluation plays no part."""
        if arm is not None and arm not in self._summary.arms:
            raise unknown("arm", arm, self._summary.arms)
        rows = [row for row in self._summary.rows if row.done and arm in (None, row.arm)]
        if not rows:
            raise InputError("No run has finished, so there is no best model yet.")
        row = max(rows, key=lambda row: fmean(map(validation, row.done)))
        cell = max(row.done, key=validation)
        path = self.study.options.out / cell.model
        return Best(cell.arm, cell.seed, cell.across, validation(cell), path)

    def __repr__(self) -> str:
        return f"<Results in {self.folder}: {self.answer}>"

    def _repr_html_(self) -> str:
        from ablations.report.page import notebook

        return notebook(self._summary)

    @cached_property
    def _summary(self) -> Summary:
        return summarize(self)
