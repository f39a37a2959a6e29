"""Cells gathered over seeds: a row is one arm at one value of each `across` key."""

from collections import defaultdict
from dataclasses import dataclass
from math import nan
from statistics import fmean, stdev
from typing import Any

from ablations.analysis.results import Outcome, Predictions, Results
from ablations.study.definition import SIZES

LOSS_FALL = 0.01
"""A validation loss that falls by this share in the last fifth of the epochs is still falling."""


@dataclass(frozen=True, eq=False)
class Row:
    arm: str
    title: str
    """The arm's label, or else its name."""
    across: dict[str, Any]
    cells: list[Outcome]

    @property
    def group(self) -> str:
        return assignments(self.across)

    @property
    def place(self) -> str:
        """`group` without the keys."""
        return ", ".join(map(plain, self.across.values()))

    @property
    def label(self) -> str:
        return f"{self.title} ({self.place})" if self.across else self.title

    @property
    def done(self) -> list[Outcome]:
        return [cell for cell in self.cells if cell.state == "done"]

    @property
    def gaps(self) -> str:
        """Such as "1 failed, 2 missing". Empty if every seed is done."""
        return gaps(self.cells)

    @property
    def still_improving(self) -> bool:
        """Whether most seeds were still getting better on validation when training ended."""
        return 2 * sum(map(_still_improving, self.done)) > len(self.done)

    def values(self, column: str) -> list[float]:
        """A metric or a size for each finished seed, or nothing unless all of them have it."""
        return values(self.done, column)

    def mean(self, column: str) -> float:
        return mean(self.done, column)

    def spread(self, column: str) -> float:
        """The standard deviation over seeds."""
        found = self.values(column)
        return stdev(found) if len(found) > 1 else nan


def rows_of(results: Results) -> list[Row]:
    """Rows with the same `across` values lie together."""
    groups: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for cell in results.cells:
        groups[repr(cell.across)][cell.arm].append(cell)
    return [
        Row(arm, results.study.file.label(arm).text, cells[0].across, cells)
        for arms in groups.values()
        for arm, cells in arms.items()
    ]


def value(run: Outcome | Predictions, column: str) -> float | None:
    """A run's score on a metric, or one of its sizes."""
    if column not in SIZES:
        return run.scores[column].corpus if column in run.scores else None
    if column == "trainable":
        return getattr(run, column, 0) or None
    return run.caption_sizes.get(column)


def values(runs: list[Outcome] | list[Predictions], column: str) -> list[float]:
    found = [each for run in runs if (each := value(run, column)) is not None]
    return found if len(found) == len(runs) else []


def mean(runs: list[Outcome] | list[Predictions], column: str) -> float:
    found = values(runs, column)
    return fmean(found) if found else nan


def validation(cell: Outcome) -> float:
    """The best validation CIDEr-D of the stage that gave a finished cell its model."""
    last = cell.history[-1]["stage"]
    return max(epoch["validation_cider_d"] for epoch in cell.history if epoch["stage"] == last)


def gaps(cells: list[Outcome]) -> str:
    counts = {state: sum(c.state == state for c in cells) for state in ("failed", "missing")}
    return ", ".join(f"{count} {state}" for state, count in counts.items() if count)


def plain(value: Any) -> str:
    """A setting's value as a study file spells it."""
    return str(value).lower() if isinstance(value, bool) else str(value)


def assignments(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key} = {plain(value)}" for key, value in settings.items())


def _still_improving(cell: Outcome) -> bool:
    if len(cell.history) < 2:
        return False
    *before, last = cell.history
    earlier = before[-max(1, len(cell.history) // 5)]["validation_loss"]
    lowest = last["validation_loss"] < min(epoch["validation_loss"] for epoch in before)
    falling = lowest and last["validation_loss"] < (1 - LOSS_FALL) * earlier
    return falling or last["validation_cider_d"] > max(e["validation_cider_d"] for e in before)
