"""A study's rows, and the effects that compare them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from math import nan
from typing import Any

from ablations.analysis.effects import Effect, effects
from ablations.analysis.results import Results
from ablations.analysis.rows import Row, rows_of
from ablations.study.definition import Definition


@dataclass(frozen=True)
class Summary:
    results: Results
    rows: list[Row]
    effects: list[Effect]

    @property
    def study(self) -> Definition:
        return self.results.study

    @property
    def metric(self) -> str:
        return self.results.metric

    @property
    def titles(self) -> dict[str, str]:
        return self.results.titles

    @cached_property
    def metrics(self) -> list[str]:
        return metrics(self.results)

    @cached_property
    def groups(self) -> dict[str, list[Row]]:
        return {name: list(rows) for name, rows in groupby(self.rows, lambda row: row.group)}

    @property
    def arms(self) -> list[str]:
        return list(dict.fromkeys(row.arm for row in self.rows))

    @property
    def scored(self) -> list[Row]:
        return [row for row in self.rows if row.values(self.metric)]

    @property
    def seeds(self) -> int:
        return len({cell.seed for cell in self.results.cells})

    @cached_property
    def leading(self) -> list[Effect]:
        """The effects that answer the study's question, those with a verdict first."""
        pooled = self.of_kind("pooled")
        complete = pooled and all(effect.verdict != "no verdict" for effect in pooled)
        found = pooled if complete else self.of_kind("simple") or self.of_kind("main")
        return sorted(found, key=lambda effect: not effect.decided)

    @cached_property
    def further(self) -> list["Summary"]:
        """Of each further evaluation corpus."""
        return list(map(summarize, self.results.further.values()))

    def of_kind(self, *kinds: str) -> list[Effect]:
        return [effect for effect in self.effects if effect.kind in kinds]

    def effects_of(self, row: Row) -> list[Effect]:
        """The comparisons of two rows in which this one is the candidate."""
        return [effect for effect in self.of_kind("simple") if effect.parts[0][1] is row]

    def role(self, row: Row) -> str:
        """What stands in place of a verdict for a row that is no comparison's candidate."""
        file = self.study.file
        baselines = {pair.baseline for pair in file.comparisons} | {file.baseline}
        return "baseline" if row.arm in baselines else "not compared"

    def find(self, arm: str, across: dict[str, Any]) -> Row | None:
        return next((row for row in self.rows if (row.arm, row.across) == (arm, across)), None)

    def floor(self, metric: str) -> float:
        return self.results.floor[metric].corpus if metric in self.results.floor else nan


def summarize(results: Results) -> Summary:
    rows = rows_of(results)
    return Summary(results, rows, effects(rows, results.study.file.comparisons, results.metric))


def metrics(results: Results) -> list[str]:
    """The metrics that anything was scored on, and the primary one."""
    present = {results.metric, *results.floor, *(m for cell in results.cells for m in cell.scores)}
    return [metric for metric in results.titles if metric in present]
