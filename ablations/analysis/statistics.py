"""Whether two systems differ, when both the seeds and the evaluation clips are samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, isnan, nan, sqrt
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from aac.errors import InputError

ALPHA = 0.05
POWER = 0.8
MIN_SEEDS = 3
ROUNDING = 1e-12  # relative to the scores: a smaller difference is the arithmetic's, not the arms'
WORTHWHILE = 0.85  # twice the seeds help if they shrink the detectable difference to this share

Verdict = Literal["better", "worse", "inconclusive", "no verdict"]


@dataclass(frozen=True)
class Variance:
    """The squared standard error of a difference, by where it comes from."""

    seeds: tuple[tuple[float, int], ...]
    """The seeds' part and their number: for each arm, or once for paired arms."""
    clips: tuple[float, int]
    """The clips' part and their number."""

    @property
    def error(self) -> float:
        return sqrt(sum(part for part, _ in (*self.seeds, self.clips)))

    @property
    def freedom(self) -> float:
        """Satterthwaite's degrees of freedom."""
        if not self.error:
            return inf
        parts = [*self.seeds, self.clips]
        if len(self.seeds) == 1:
            # A lone estimate from few seeds is often too low, and then earns too much freedom:
            # coverage falls to 92% at 3 seeds. Weigh it by the mean of true over estimated
            # variance on n degrees of freedom, n / (n - 2).
            part, n = parts[0]
            parts[0] = part * n / (n - 2), n
        total = sum(part for part, _ in parts)
        return 1 / sum((part / total) ** 2 / (n - 1) for part, n in parts)

    def margin(self, quantile: float) -> float:
        return float(stdtrit(self.freedom, quantile)) * self.error if self.error else 0.0

    def with_twice_the_seeds(self) -> "Variance":
        return replace(self, seeds=tuple((part / 2, 2 * n) for part, n in self.seeds))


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
        return self._detectable(self.variance) if self.variance else nan

    @property
    def detectable_with_twice_the_seeds(self) -> float:
        return self._detectable(self.variance.with_twice_the_seeds()) if self.variance else nan

    @property
    def more_seeds_help(self) -> bool:
        """False where the evaluation clips, not the seeds, set the limit."""
        if self.variance is None:
            return True
        return self.detectable_with_twice_the_seeds < WORTHWHILE * self.detectable

    def _detectable(self, variance: Variance) -> float:
        return variance.margin(1 - ALPHA / self.family / 2) + variance.margin(POWER)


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
    if abs(difference) <= ROUNDING * np.abs(a).max():
        difference = 0.0
    if min(len(a), len(b)) < MIN_SEEDS or a.shape[1] < 2:
        return Comparison(difference, paired)

    variance = _variance([b - a] if paired else [a, b], b.mean(axis=0) - a.mean(axis=0))
    if variance.error:
        p = 2 * float(stdtr(variance.freedom, -abs(difference) / variance.error))
    else:
        p = 0.0 if difference else 1.0
    margin = variance.margin(1 - ALPHA / 2)
    return Comparison(
        difference, paired, difference - margin, difference + margin, p, p, variance=variance
    )


def holm(p_values: Sequence[float]) -> list[float]:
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


def _variance(matrices: list[np.ndarray], clip_differences: np.ndarray) -> Variance:
    seeds = tuple((float(m.mean(axis=1).var(ddof=1)) / len(m), len(m)) for m in matrices)
    count = len(clip_differences)
    # The seed means and the clip means both carry the residual noise: count it once.
    clips = clip_differences.var(ddof=1) / count - sum(map(_residual, matrices))
    return Variance(seeds, (max(0.0, float(clips)), count))


def _residual(scores: np.ndarray) -> float:
    """What noise that is neither a seed's nor a clip's adds to the variance of the mean."""
    left = scores - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True) + scores.mean()
    seeds, clips = scores.shape
    return float((left**2).sum()) / ((seeds - 1) * (clips - 1)) / scores.size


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
