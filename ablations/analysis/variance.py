"""How uncertain a difference between two arms is, and how comparisons share what they know.

docs/statistics.md has the formulas. Scores have the shape (..., seeds, clips). Leading axes are
carried through every function, so that a simulation can run thousands of studies at once.
"""

from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import stdtr, stdtrit

Number = Any
"""A float, or an array with the leading axes of the scores."""

NEAR, FAR = 1.5, 3
"""The most degrees of freedom that a comparison borrows from the comparisons that share a model
with it, and from the rest. With more, an unusually noisy arm gets too many false verdicts."""
OWN_SHARE = 0.6
"""Sharing never takes a comparison's seed variance below this share of its own estimate."""
TINY = 1e-9


@dataclass(frozen=True)
class Variance:
    """The squared standard error of a difference, by where it comes from."""

    seeds: Number
    """The part that comes from the seeds. It includes `residual`."""
    residual: Number
    """The part of `seeds` that is noise on single clips. Many clips make it a precise figure."""
    clips: Number
    """The part that comes from the choice of evaluation clips."""
    seed_count: int
    clip_count: int
    own_df: Number
    """Degrees of freedom of `seeds` that come from the comparison's own seeds."""
    borrowed_df: Number = 0

    @property
    def error(self) -> Number:
        return np.sqrt(self.seeds + self.clips)

    @property
    def df(self) -> Number:
        """Satterthwaite's degrees of freedom."""
        df = self.own_df + self.borrowed_df
        # An estimate from few seeds is often too low, and would then earn too many degrees of
        # freedom. So it is weighed by the mean of true over estimated variance.
        seeds = self.seeds * (df + 1) / (df - 1)
        return _satterthwaite([(seeds, df), (self.clips, self.clip_count - 1)])

    def margin(self, quantile: float) -> Number:
        return stdtrit(self.df, quantile) * self.error

    def p_value(self, difference: Number) -> Number:
        t = _divided(np.abs(difference), self.error, np.where(difference, np.inf, 0))
        return 2 * stdtr(self.df, -t)

    def with_seeds(self, count: int) -> Self:
        """What to expect if each arm had this many seeds."""
        share = self.seed_count / count
        return replace(
            self,
            seeds=self.seeds * share,
            residual=self.residual * share,
            seed_count=count,
            own_df=self.own_df * (count - 1) / (self.seed_count - 1),
        )


def measure(baseline: np.ndarray, candidate: np.ndarray, paired: bool) -> Variance:
    """The variance of one comparison, from its own scores alone."""
    matrices = [candidate - baseline] if paired else [baseline, candidate]
    parts = [(m.mean(-1).var(-1, ddof=1) / m.shape[-2], m.shape[-2] - 1) for m in matrices]
    residual, count = sum(map(_residual, matrices)), baseline.shape[-1]
    # The seed means and the clip means both carry the residual noise, so count it once.
    clips = (candidate.mean(-2) - baseline.mean(-2)).var(-1, ddof=1) / count - residual
    return Variance(
        seeds=sum(part for part, _ in parts),
        residual=residual,
        clips=np.maximum(0, clips),
        seed_count=min(m.shape[-2] for m in matrices),
        clip_count=count,
        own_df=_satterthwaite(parts),
    )


def shared(variances: Sequence[Variance], models: Sequence[Set[Hashable]]) -> list[Variance]:
    """Move each seed variance towards those of the other comparisons (after Smyth 2004).

    `models` names the trained models behind each comparison. What is shared is the ratio of seed
    variance to residual, because a large change is noisier than a small one in both.
    """
    if len(variances) < 2:
        return list(variances)
    scales = _scales(variances)
    ratios = _divided(np.array([v.seeds for v in variances]), scales, 0)
    found = []
    for index, own in enumerate(variances):
        others = [other for other in range(len(variances)) if other != index]
        near = [other for other in others if models[index] & models[other]]
        far = [other for other in others if not models[index] & models[other]]
        near_df, far_df = min(NEAR, len(near)), min(FAR, len(far))
        weights = np.zeros(len(variances))
        weights[near] = 3 * near_df / max(1, len(near))  # their spread is more like our own
        weights[far] = far_df / max(1, len(far))
        prior = scales[index] * np.average(ratios, 0, weights)
        borrowed, df = near_df + far_df, own.seed_count - 1
        found.append(_with(own, (borrowed * prior + df * own.seeds) / (borrowed + df), borrowed))
    return found


def combined(own: Variance, parts: Sequence[Variance], overlapping: bool = False) -> Variance:
    """The variance of a mean or a difference of comparisons, given theirs after sharing.

    If `parts` overlap, they share trained models, and their mean may vary as much as each of them.
    """
    scale, *scales = _scales([own, *parts])
    seeds = np.array([part.seeds for part in parts])
    prior = seeds.mean(0) if overlapping else scale * _divided(seeds, scales, 0).mean(0)
    return _with(own, prior, min(part.borrowed_df for part in parts))


def _with(own: Variance, seeds: Number, borrowed_df: float) -> Variance:
    least = np.maximum(own.residual, OWN_SHARE * own.seeds)
    return replace(own, seeds=np.maximum(seeds, least), borrowed_df=borrowed_df)


def _scales(variances: Sequence[Variance]) -> np.ndarray:
    """The residuals. If there are none, equal scales take their place."""
    residuals = np.array([variance.residual for variance in variances])
    return residuals + TINY * np.mean([variance.seeds for variance in variances], 0)


def _residual(scores: np.ndarray) -> Number:
    """What noise that is neither a seed's nor a clip's adds to the variance of the mean."""
    left = scores - scores.mean(-2, keepdims=True)
    seeds, clips = scores.shape[-2:]
    return left.var(-1, ddof=1).sum(-1) / (seeds - 1) / (seeds * clips)


def _satterthwaite(parts: Sequence[tuple[Number, Number]]) -> Number:
    total = sum(part for part, _ in parts)
    return 1 / sum(_divided(part, total, 1 / len(parts)) ** 2 / df for part, df in parts)


def _divided(top: Number, bottom: Number, otherwise: Number) -> Number:
    positive = np.greater(bottom, 0)
    return np.where(positive, top / np.where(positive, bottom, 1), otherwise)
