"""Whether systems differ, when both the seeds and the evaluation clips are samples."""

from bisect import bisect_left
from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from hashlib import sha256
from math import isnan, nan
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from aac.errors import InputError
from ablations.analysis.variance import Variance, measure, shared
from ablations.study.file import MAX_SEEDS

ALPHA = 0.05
POWER = 0.8
MIN_SEEDS = 3
ROUNDING = 1e-12  # relative to the scores: a smaller difference is a rounding error
WORTHWHILE = 0.85  # twice the seeds help if they shrink the detectable difference to this share

Verdict = Literal["better", "worse", "inconclusive", "no verdict"]


@dataclass(frozen=True)
class Comparison:
    """Candidate minus baseline. With fewer than 3 seeds, all figures but `difference` are NaN."""

    difference: float
    paired: bool
    low: float = nan
    high: float = nan
    """The 95% interval, which is not corrected for other comparisons."""
    p_value: float = nan
    p_holm: float = nan
    """`p_value` corrected for the comparisons made beside this one. It decides the verdict."""
    family: int = 1
    """How many comparisons were corrected together."""
    variance: Variance | None = None

    @property
    def verdict(self) -> Verdict:
        if isnan(self.p_holm):
            return "no verdict"
        if self.p_holm >= ALPHA:
            return "inconclusive"
        return "better" if self.difference > 0 else "worse"

    @property
    def detectable(self) -> float:
        """The true difference that gets a verdict four times in five."""
        return self._detectable(self.variance.seed_count) if self.variance else nan

    @property
    def detectable_with_twice_the_seeds(self) -> float:
        return self._detectable(2 * self.variance.seed_count) if self.variance else nan

    @property
    def more_seeds_help(self) -> bool:
        """False where the evaluation clips, not the seeds, set the limit."""
        if self.variance is None:
            return True
        return self.detectable_with_twice_the_seeds < WORTHWHILE * self.detectable

    def seeds_to_detect(self, difference: float) -> int | None:
        """Seeds per arm that find this true difference four times in five. None if 1,000 do not."""
        counts = range(MIN_SEEDS, MAX_SEEDS + 1)
        index = bisect_left(counts, True, key=lambda n: self._detectable(n) <= abs(difference))
        return counts[index] if index < len(counts) else None

    def with_variance(self, variance: Variance) -> "Comparison":
        margin = float(variance.margin(1 - ALPHA / 2))
        low, high = self.difference - margin, self.difference + margin
        p = float(variance.p_value(self.difference))
        return replace(self, low=low, high=high, p_value=p, p_holm=p, variance=variance)

    def _detectable(self, seeds: int) -> float:
        if self.variance is None:
            raise InputError(f"An estimate needs at least {MIN_SEEDS} seeds on each side.")
        variance = self.variance.with_seeds(seeds)
        return float(variance.margin(1 - ALPHA / self.family / 2) + variance.margin(POWER))


def compare(baseline: ArrayLike, candidate: ArrayLike, *, paired: bool = False) -> Comparison:
    """Compare two (seeds, clips) arrays of scores on the same clips, higher being better.

    Pass `paired` if row i of both arrays goes back to the same trained model, as when two arms
    branch from one frozen stage. Otherwise the numbers of seeds may differ.
    """
    a, b = _matrix("baseline", baseline), _matrix("candidate", candidate)
    if a.shape[1] != b.shape[1]:
        raise InputError(
            f"The baseline has {a.shape[1]} clips and the candidate {b.shape[1]}. "
            "Give both as seeds × clips, on the same clips."
        )
    if paired and len(a) != len(b):
        raise InputError(
            f"The baseline has {len(a)} seeds and the candidate {len(b)}. "
            "Paired systems need the same seeds, in the same order."
        )
    difference = float(b.mean() - a.mean())
    found = Comparison(difference if abs(difference) > ROUNDING * np.abs(a).max() else 0.0, paired)
    if min(len(a), len(b)) < MIN_SEEDS or a.shape[1] < 2:
        return found
    return found.with_variance(measure(a, b, paired))


def compare_many(
    pairs: Iterable[tuple[ArrayLike, ArrayLike]], *, paired: bool = False
) -> list[Comparison]:
    """Compare the (baseline, candidate) pairs of one study, as its report does.

    The comparisons share their estimates of seed variance, and their verdicts are Holm-corrected.
    """
    found, arms = [], []
    for number, pair in enumerate(pairs, 1):
        try:
            if len(pair) != 2:
                raise InputError(f"It has {len(pair)} items. Give (baseline, candidate).")
            found.append(compare(*pair, paired=paired))
        except InputError as error:
            raise InputError(f"Pair {number}: {error}") from None
        arms.append({sha256(np.asarray(side, float).tobytes()).digest() for side in pair})
    return correct(share(found, arms))


def share(comparisons: Sequence[Comparison], models: Sequence[Set[Hashable]]) -> list[Comparison]:
    """Let the paired comparisons share their seed variance, and the unpaired ones theirs."""
    found = list(comparisons)
    for paired in (False, True):
        # Two arms with the same scores say nothing about how much seeds vary.
        peers = {
            index: c.variance
            for index, c in enumerate(comparisons)
            if c.paired == paired and c.variance and c.variance.seeds + c.variance.residual
        }
        variances = shared(list(peers.values()), [models[index] for index in peers])
        for index, variance in zip(peers, variances, strict=True):
            found[index] = found[index].with_variance(variance)
    return found


def holm(p_values: ArrayLike) -> list[float]:
    """Holm's step-down correction. A NaN stays one, and still counts as a comparison."""
    p = np.asarray(p_values, dtype=float)
    order = np.argsort(p)  # NaNs go last
    corrected = np.empty_like(p)
    corrected[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected, 1).tolist()


def correct(comparisons: Sequence[Comparison]) -> list[Comparison]:
    """The same comparisons, with verdicts that hold for all of them at once."""
    p_values = holm([comparison.p_value for comparison in comparisons])
    return [
        replace(comparison, p_holm=p, family=len(comparisons))
        for comparison, p in zip(comparisons, p_values, strict=True)
    ]


def _matrix(name: str, scores: ArrayLike) -> np.ndarray:
    try:
        matrix = np.asarray(scores, dtype=float)
    except (TypeError, ValueError):
        raise InputError(
            f"The {name} is not an array of numbers. Give a row per seed, all of one length."
        ) from None
    if matrix.ndim != 2 or not matrix.size:
        raise InputError(
            f"The {name} has shape {matrix.shape}. Give seeds × clips: a row per seed and "
            "a column per clip."
        )
    if not np.isfinite(matrix).all():
        row, column = np.argwhere(~np.isfinite(matrix))[0]
        raise InputError(
            f"The {name} holds {matrix[row, column]} in row {row}, column {column}. "
            "Every seed needs a finite score for every clip."
        )
    return matrix
