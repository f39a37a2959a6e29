"""What a study compares: pairs of arms, their means over `across` values, and interactions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, product
from math import nan
from typing import Any, Literal

import numpy as np

from ablations.analysis.rows import Row
from ablations.analysis.statistics import Comparison, Verdict, compare, correct, share
from ablations.analysis.variance import combined
from ablations.study.comparisons import Pair

ARM = "arm"
Rows = tuple[Row | None, Row | None]
"""A baseline and a candidate. `--only` can leave a row out."""
UNTESTED = Comparison(nan, paired=False)


@dataclass(frozen=True)
class Contrast:
    """Two arms, or two values of an `across` key."""

    factor: str
    """ARM, or the key."""
    baseline: Any
    candidate: Any
    name: str = ""


@dataclass(frozen=True, eq=False)
class Effect:
    kind: Literal["simple", "pooled", "main", "interaction"]
    """simple: two rows. pooled: two arms, averaged over the `across` values. main: two values of
    a key, averaged over all else. interaction: how `contrast` changes between the two of `over`."""
    contrast: Contrast
    parts: list[tuple[Row | None, Row]]
    """The pairs of rows that it is made of."""
    comparison: Comparison | None
    """None where a row has no scores."""
    over: Contrast | None = None

    @property
    def across(self) -> dict[str, Any]:
        """The values that are held fixed."""
        return self.parts[0][1].across if self.kind == "simple" else {}

    @property
    def verdict(self) -> Verdict:
        return (self.comparison or UNTESTED).verdict

    @property
    def decided(self) -> bool:
        return self.verdict in ("better", "worse")


def effects(rows: list[Row], pairs: Sequence[Pair], metric: str) -> list[Effect]:
    """Simple effects, then pooled ones, then the rest. Each of the three groups is corrected
    together with those before it, so that a whole report rarely has a false verdict."""
    factors = {ARM: [Contrast(ARM, pair.baseline, pair.candidate, pair.name) for pair in pairs]}
    for key in rows[0].across:
        first, *others = {repr(row.across[key]): row.across[key] for row in rows}.values()
        factors[key] = [Contrast(key, first, other) for other in others]
    simple = {factor: _simple(rows, contrasts, metric) for factor, contrasts in factors.items()}

    pooled = [_mean("pooled", parts, metric) for parts in simple[ARM] if len(parts) > 1]
    main = [_mean("main", parts, metric) for key in rows[0].across for parts in simple[key]]
    interactions = [
        _interaction(parts, over, metric)
        for first, second in combinations(factors, 2)
        for parts, over in product(simple[first], factors[second])
    ]
    found: list[Effect] = []
    for group in (list(chain(*simple[ARM])), pooled, main + interactions):
        corrected = _correct([effect.comparison for effect in found + group])[len(found) :]
        found += [replace(e, comparison=c) for e, c in zip(group, corrected, strict=True)]
    return found


def compare_rows(pairs: Sequence[Rows], metric: str) -> list[Comparison | None]:
    """Compare pairs as one family, in which those without scores still count."""
    return _correct(_share(pairs, metric))


def _simple(rows: list[Row], contrasts: list[Contrast], metric: str) -> list[list[Effect]]:
    """For each contrast, its effect at every value of the other factors."""
    at = {repr(_point(row)): row for row in rows}
    pairs = [
        (contrast, (at.get(repr(_point(row) | {contrast.factor: contrast.baseline})), row))
        for contrast in contrasts
        for row in rows
        if _is_at(row, contrast.factor, contrast.candidate)
    ]
    found: dict[int, list[Effect]] = {}
    compared = _share([pair for _, pair in pairs], metric)
    for (contrast, pair), comparison in zip(pairs, compared, strict=True):
        found.setdefault(id(contrast), []).append(Effect("simple", contrast, [pair], comparison))
    return list(found.values())


def _mean(kind: Any, parts: list[Effect], metric: str) -> Effect:
    effect = Effect(kind, parts[0].contrast, [pair for p in parts for pair in p.parts], None)
    found = [part.comparison for part in parts if part.comparison]
    if len(parts) == 1:
        return replace(effect, comparison=parts[0].comparison)
    if len(found) < len(parts) or not (seeds := _common_seeds(effect.parts)):
        return effect
    own = compare(*_sides(effect, seeds, metric), paired=all(each.paired for each in found))
    models = [_models(pair, each) for pair, each in zip(effect.parts, found, strict=True)]
    overlapping = len(set().union(*models)) < sum(map(len, models))
    return replace(effect, comparison=_borrow(own, found, overlapping))


def _interaction(parts: list[Effect], over: Contrast, metric: str) -> Effect:
    halves = [
        _mean("pooled", [p for p in parts if _is_at(p.parts[0][1], over.factor, level)], metric)
        for level in (over.baseline, over.candidate)
    ]
    effect = Effect("interaction", parts[0].contrast, halves[0].parts + halves[1].parts, None, over)
    found = [half.comparison for half in halves if half.comparison]
    if len(found) < 2 or not (seeds := _common_seeds(effect.parts)):
        return effect
    before, after = (b - a for a, b in (_sides(half, seeds, metric) for half in halves))
    return replace(effect, comparison=_borrow(compare(before, after, paired=True), found))


def _borrow(own: Comparison, parts: list[Comparison], overlapping: bool = False) -> Comparison:
    variances = [part.variance for part in parts if part.variance and part.variance.borrowed_df]
    if own.variance is None or len(variances) < len(parts):
        return own
    return own.with_variance(combined(own.variance, variances, overlapping))


def _sides(effect: Effect, seeds: set[int], metric: str) -> Iterator[np.ndarray]:
    """The baselines' and the candidates' scores. Runs with one seed may be alike, so each seed's
    runs are averaged first."""
    for side in zip(*effect.parts, strict=True):
        yield np.mean([_terms(row, metric, seeds) for row in side], axis=0)


def _common_seeds(pairs: Sequence[Rows]) -> set[int]:
    rows = [row for pair in pairs for row in pair if row]
    return set.intersection(*({cell.seed for cell in row.done} for row in rows))


def _share(pairs: Sequence[Rows], metric: str) -> list[Comparison | None]:
    alone = [_compare(*pair, metric) for pair in pairs]
    models = [_models(pair, found) for pair, found in zip(pairs, alone, strict=True)]
    return [None if found is UNTESTED else found for found in share(alone, models)]


def _compare(baseline: Row | None, candidate: Row | None, metric: str) -> Comparison:
    if not (baseline and candidate and baseline.values(metric) and candidate.values(metric)):
        return UNTESTED
    a, b = baseline.done, candidate.done
    paired = len(a) == len(b) and all(
        x.seed == y.seed and set(x.trained) & set(y.trained) for x, y in zip(a, b, strict=True)
    )
    return compare(_terms(baseline, metric), _terms(candidate, metric), paired=paired)


def _models(pair: Rows, comparison: Comparison) -> set[str]:
    """The trained stages that add noise to a comparison. Those that a pair shares cancel out."""
    start = -1 if comparison.paired else 0
    return {name for row in pair if row for cell in row.done for name in cell.trained[start:]}


def _correct(found: list[Comparison | None]) -> list[Comparison | None]:
    corrected = correct([comparison or UNTESTED for comparison in found])
    return [old and new for old, new in zip(found, corrected, strict=True)]


def _terms(row: Row, metric: str, seeds: set[int] | None = None) -> list[list[float]]:
    return [cell.scores[metric].terms for cell in row.done if seeds is None or cell.seed in seeds]


def _point(row: Row) -> dict[str, Any]:
    return {ARM: row.arm, **row.across}


def _is_at(row: Row, factor: str, level: Any) -> bool:
    return repr(_point(row)[factor]) == repr(level)
