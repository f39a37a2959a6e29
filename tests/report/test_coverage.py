"""How often the 95% interval holds the true difference. Run with -s to see the figures."""

from functools import cache

import numpy as np
import pytest
from scipy.special import expit

from aac.metrics.bleu import terms
from ablations.analysis.statistics import compare

MIXES = {
    # Standard deviations of a seed's effect, and of how much a clip favours one arm.
    "mostly clips": (0.002, 0.10),
    "even": (0.010, 0.10),
    "mostly seeds": (0.030, 0.10),
    "seeds alone": (0.030, 0.0),
}
GAIN = 0.02
WORDS = 11 - np.arange(4)  # 1- to 4-grams in a caption
ODDS = np.array([0.2, -1.2, -2.2, -3.2])  # of a match, for a BLEU-4 near 0.15


def scores(random, seeds, clips, mix, paired):
    """Two arms on a skewed per-clip metric. Paired ones share a large effect of each seed."""
    seed_spread, clip_spread = MIXES[mix]
    common = random.gamma(1.0, 0.25, clips) + paired * random.normal(0, 0.03, (seeds, 1))
    return [
        common
        + gain
        + random.normal(0, seed_spread, (seeds, 1))
        + random.normal(0, clip_spread, clips)
        + (random.exponential(0.12, (seeds, clips)) - 0.12)
        for gain in (0, GAIN)
    ]


def bleu_4(random, seeds, clips, mix, paired):
    """Two arms' pseudo-values, from counts of n-grams that match by chance."""
    seed_spread, clip_spread = MIXES[mix]
    common = random.normal(0, 0.8, clips) + paired * random.normal(0, 0.1, (seeds, 1))
    lengths = np.stack([np.full(clips, 11), random.integers(9, 15, clips)], -1)
    fixed = np.broadcast_to(np.c_[np.tile(WORDS, (clips, 1)), lengths], (seeds, clips, 6))
    arms = []
    for gain in (0, GAIN):
        own = random.normal(0, seed_spread, (seeds, 1)) + random.normal(0, clip_spread, clips)
        chance = expit((common + 5 * (gain + own))[..., None] + ODDS)
        arms.append(np.concatenate([random.binomial(WORDS, chance), fixed], -1))
    return [terms(counts, 4) for counts in arms]


@cache
def true_bleu_difference(mix, paired):
    """BLEU-4 from its definition on endless clips, averaged over seeds, by quadrature."""
    seed_spread, clip_spread = MIXES[mix]
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    weights = weights / weights.sum()
    seeds = nodes * np.hypot(5 * seed_spread, 0.1 * paired)
    clips = nodes * np.hypot(0.8, 5 * clip_spread)

    def mean(gain):
        precision = expit(seeds[:, None, None] + ODDS[:, None] + clips + 5 * gain) @ weights
        return precision.prod(-1) ** 0.25 @ weights * np.exp(1 - 11.5 / 11)

    return mean(GAIN) - mean(0)


def coverage(draw, truth, seeds, clips, mix, paired, repeats):
    random = np.random.default_rng([seeds, list(MIXES).index(mix), paired])
    found = (
        compare(*draw(random, seeds, clips, mix, paired), paired=paired) for _ in range(repeats)
    )
    return float(np.mean([comparison.low <= truth <= comparison.high for comparison in found]))


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("seeds", [3, 5])
def test_intervals_cover_on_a_small_corpus(seeds, paired):
    assert 0.93 <= coverage(scores, GAIN, seeds, 100, "even", paired, 2000) <= 0.97


@pytest.mark.slow
@pytest.mark.parametrize("mix", MIXES)
@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("draw", [scores, bleu_4])
def test_intervals_cover_at_clothos_size(draw, seeds, paired, mix):
    truth = GAIN if draw is scores else true_bleu_difference(mix, paired)
    repeats = 4000 if draw is scores else 1500
    covered = coverage(draw, truth, seeds, 1045, mix, paired, repeats)
    print(f"\n{draw.__name__}, {seeds} seeds, paired {paired}, {mix}: {covered:.1%}")
    assert 0.93 <= covered <= 0.97


def test_unpaired_intervals_cover_a_little_less_if_only_one_arm_varies_with_the_seed():
    """The worst case of Satterthwaite's approximation at 3 seeds."""

    def lopsided(random, seeds, clips, mix, paired):
        steady, other = scores(random, seeds, clips, mix, paired)
        return steady, other + random.normal(0, 0.08, (seeds, 1))

    covered = coverage(lopsided, GAIN, 3, 100, "mostly clips", False, 4000)
    print(f"\nlopsided: {covered:.1%}")
    assert 0.91 <= covered <= 0.97
