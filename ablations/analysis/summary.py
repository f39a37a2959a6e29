"""Cells gathered over seeds into rows, each compared with its baseline."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import nan
from statistics import fmean, stdev
from typing import Any

from ablations.analysis.results import Outcome, Results
from ablations.analysis.statistics import Comparison, compare, correct

TITLES = {
    "bleu_1": "BLEU-1",
    "bleu_2": "BLEU-2",
    "bleu_3": "BLEU-3",
    "bleu_4": "BLEU-4",
    "rouge_l": "ROUGE-L",
    "meteor": "METEOR",
    "cider_d": "CIDEr-D",
    "spice": "SPICE",
    "spider": "SPIDEr",
    "fense": "FENSE",
    "spider_fl": "SPIDEr-FL",
}
"""In the order of the paper's columns."""

FLOOR = "floor"


@dataclass(frozen=True)
class Row:
    """One arm at one value of each `across` key."""

    arm: str
    across: dict[str, Any]
    cells: list[Outcome]
    comparison: Comparison | None = None
    """With the baseline. None for the baseline itself, and where either has no scores."""

    @property
    def group(self) -> str:
        return ", ".join(f"{key} = {plain(value)}" for key, value in self.across.items())

    @property
    def place(self) -> str:
        """`group` without the keys."""
        return ", ".join(map(plain, self.across.values()))

    @property
    def label(self) -> str:
        return f"{self.arm} ({self.place})" if self.across else self.arm

    @property
    def done(self) -> list[Outcome]:
        return [cell for cell in self.cells if cell.state == "done"]

    @property
    def gaps(self) -> str:
        """Such as "1 failed, 2 missing". Empty if every seed is done."""
        return gaps(self.cells)

    def values(self, metric: str) -> list[float]:
        """The score of each finished seed, or none unless all of them have it."""
        scores = [cell.scores[metric].corpus for cell in self.done if metric in cell.scores]
        return scores if len(scores) == len(self.done) else []

    def mean(self, metric: str) -> float:
        values = self.values(metric)
        return fmean(values) if values else nan

    def spread(self, metric: str) -> float:
        """The standard deviation over seeds."""
        values = self.values(metric)
        return stdev(values) if len(values) > 1 else nan


@dataclass(frozen=True)
class Summary:
    results: Results
    rows: list[Row]
    """Rows with the same `across` values lie together."""

    @property
    def metric(self) -> str:
        return self.results.metric

    @property
    def titles(self) -> dict[str, str]:
        return self.results.titles

    @property
    def metrics(self) -> list[str]:
        return metrics(self.results)

    @property
    def groups(self) -> dict[str, list[Row]]:
        return {name: list(rows) for name, rows in groupby(self.rows, lambda row: row.group)}

    @property
    def arms(self) -> list[str]:
        return list(dict.fromkeys(row.arm for row in self.rows))

    @property
    def scored(self) -> list[Row]:
        return [row for row in self.rows if row.values(self.metric)]

    def find(self, arm: str, across: dict[str, Any]) -> Row | None:
        return next((row for row in self.rows if (row.arm, row.across) == (arm, across)), None)

    def baseline(self, row: Row) -> Row | None:
        return self.find(self.results.study.file.baseline, row.across)

    def floor(self, metric: str) -> float:
        return self.results.floor[metric].corpus if metric in self.results.floor else nan

    def verdict(self, row: Row) -> str:
        if row.comparison:
            return row.comparison.verdict
        return "baseline" if row.arm == self.results.study.file.baseline else "no verdict"


def summarize(results: Results) -> Summary:
    groups: dict[str, dict[str, list[Outcome]]] = defaultdict(lambda: defaultdict(list))
    for cell in results.cells:
        groups[repr(cell.across)][cell.arm].append(cell)
    rows = [Row(arm, c[0].across, c) for arms in groups.values() for arm, c in arms.items()]
    summary = Summary(results, rows)
    places = [index for index, row in enumerate(rows) if row.arm != results.study.file.baseline]
    pairs = [(summary.baseline(rows[index]), rows[index]) for index in places]
    compared = dict(zip(places, compare_rows(pairs, results.metric), strict=True))
    return Summary(results, [replace(r, comparison=compared.get(i)) for i, r in enumerate(rows)])


def compare_rows(
    pairs: Sequence[tuple[Row | None, Row | None]], metric: str
) -> list[Comparison | None]:
    """Compare (baseline, candidate) pairs as one family, in which failed ones still count."""
    found = [_compare(*pair, metric) for pair in pairs]
    corrected = correct([comparison or Comparison(nan, paired=False) for comparison in found])
    return [new if old else None for old, new in zip(found, corrected, strict=True)]


def _compare(baseline: Row | None, candidate: Row | None, metric: str) -> Comparison | None:
    if not (baseline and candidate and baseline.values(metric) and candidate.values(metric)):
        return None
    a, b = (sorted(row.done, key=lambda cell: cell.seed) for row in (baseline, candidate))
    paired = len(a) == len(b) and all(
        x.seed == y.seed and set(x.trained) & set(y.trained) for x, y in zip(a, b, strict=True)
    )
    first, second = ([cell.scores[metric].terms for cell in cells] for cells in (a, b))
    return compare(first, second, paired=paired)


def metrics(results: Results) -> list[str]:
    """The metrics that anything was scored on, and the primary one."""
    present = {results.metric, *results.floor, *(m for cell in results.cells for m in cell.scores)}
    return [metric for metric in results.titles if metric in present]


def gaps(cells: list[Outcome]) -> str:
    counts = {state: sum(c.state == state for c in cells) for state in ("failed", "missing")}
    return ", ".join(f"{count} {state}" for state, count in counts.items() if count)


def plain(value: Any) -> str:
    """A setting's value as a study file spells it."""
    return str(value).lower() if isinstance(value, bool) else str(value)
