"""Whole studies, simulated: false verdicts, coverage and power. Run with -s to see the figures."""

import numpy as np
import pytest

from ablations import compare_many
from ablations.analysis.variance import combined, measure, shared

SEED_SD, GAIN = 0.004, 0.02
CLIPS = 100
# The noise of a caption, and how much a clip favours one arm, are those of SPIDEr on 1,045 clips.
# They are scaled to fewer clips, so that a mean over the clips varies as much as it does there.
NOISE, FAVOUR = np.sqrt(CLIPS / 1045) * np.array([0.09, 0.04])
NOISIER = {
    "equal": np.s_[:0],
    "one arm": np.s_[0, -1],
    "baseline": np.s_[:, 0],
    "one group": np.s_[0],
}


def studies(count, groups, arms, seeds, noisier, paired):
    """Scores with no true difference, as (groups, arms, studies, seeds, clips)."""
    random = np.random.default_rng([groups, arms, seeds, list(NOISIER).index(noisier), paired])
    spread = np.full((groups, arms, 1, 1, 1), SEED_SD)
    spread[NOISIER[noisier]] *= 3
    scores = random.standard_exponential((groups, arms, count, seeds, CLIPS), np.float32) - 1
    scores *= NOISE
    scores += random.normal(0, spread, (groups, arms, count, seeds, 1))
    scores += random.normal(0, FAVOUR, (groups, arms, count, 1, CLIPS))
    scores += random.gamma(1, 0.25, (count, 1, CLIPS))
    scores += paired * random.normal(0, 0.03, (groups, 1, count, seeds, 1))
    return scores


def effects(scores, paired):
    """The difference and variance of each effect of the arms, by kind, as a report finds them."""
    gains = scores[:, 1:] - scores[:, :1]
    places = list(np.ndindex(gains.shape[:2]))
    own = [measure(scores[g, 0], scores[g, a + 1], paired) for g, a in places]
    simple = dict(zip(places, shared(own, [{g} for g, _ in places]), strict=True))
    means, groups = gains.mean((-1, -2)), range(len(scores))
    found = {"simple": [(means[place], simple[place]) for place in places]}
    for arm in range(gains.shape[1] if len(groups) > 1 else 0):
        mean = measure(scores[:, 0].mean(0), scores[:, arm + 1].mean(0), paired)
        pooled = combined(mean, [simple[g, arm] for g in groups])
        found.setdefault("pooled", []).append((means[:, arm].mean(0), pooled))
        for g in groups[1:]:
            change = measure(gains[0, arm], gains[g, arm], True)
            variance = combined(change, [simple[0, arm], simple[g, arm]])
            found.setdefault("interaction", []).append((means[g, arm] - means[0, arm], variance))
    return found


def rates(count, *design, paired):
    """For each kind of effect: any false verdict, coverage, and power at Holm's strictest step."""
    found = effects(studies(count, *design, paired), paired)
    figures, false, family = {}, [], 0
    for kind, some in found.items():
        family += len(some)
        level = 0.05 / family
        p = np.array([variance.p_value(difference) for difference, variance in some])
        # A difference of differences of 0.04 is an interaction of 0.02 in a factorial's terms.
        gain = 2 * GAIN if kind == "interaction" else GAIN
        power = np.mean(some[0][1].p_value(some[0][0] + gain) < level)
        false.append((p < level).any(0))
        figures[kind] = (false[-1].mean(), np.mean(p >= 0.05), power)
    return figures, np.any(false, 0).mean()


@pytest.mark.parametrize("paired", [True, False])
def test_the_simulation_judges_a_study_as_compare_many_does(paired):
    scores = studies(1, 2, 4, 3, "one arm", paired).astype(float)
    pairs = [(group[0, 0], arm[0]) for group in scores for arm in group[1:]]
    simulated = [v.p_value(d)[0] for d, v in effects(scores, paired)["simple"]]
    assert [c.p_value for c in compare_many(pairs, paired=paired)] == pytest.approx(simulated)


@pytest.mark.parametrize("paired", [True, False])
def test_three_seeds_find_a_gain_of_two_points_four_times_in_five(paired):
    figures, any_false = rates(4000, 2, 4, 3, "equal", paired=paired)
    assert any_false <= 0.05
    for _, coverage, power in figures.values():
        assert 0.93 <= coverage <= 0.98 and power >= 0.8


@pytest.mark.slow
@pytest.mark.parametrize("paired", [True, False])
def test_sharing_costs_the_one_noisy_arm_some_coverage(paired):
    difference, variance = effects(studies(4000, 2, 4, 3, "one arm", paired), paired)["simple"][2]
    print(f"\nthe noisy arm: {(coverage := np.mean(variance.p_value(difference) >= 0.05)):.1%}")
    assert coverage >= 0.85


@pytest.mark.slow
@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize(
    ("design", "noisier"),
    [
        (design, noisier)
        for design in [(2, 4, 3), (1, 4, 3), (3, 4, 5), (1, 4, 5)]
        for noisier in NOISIER
        if design[0] > 1 or noisier != "one group"
    ],
    ids=str,
)
def test_few_studies_get_a_false_verdict_and_intervals_cover(design, noisier, paired):
    figures, any_false = rates(4000 if design[0] > 2 else 8000, *design, noisier, paired=paired)
    shown = [f"{kind} " + " ".join(f"{x:.1%}" for x in some) for kind, some in figures.items()]
    print(f"\n{design} {noisier}, paired {paired}:", *shown, f"any {any_false:.1%}", sep=" | ")
    assert any_false <= (0.05 if noisier == "equal" else 0.06)
    assert all(0.93 <= coverage <= 0.98 for _, coverage, _ in figures.values())
