import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aac.errors import InputError
from ablations.analysis.statistics import compare, correct, holm


def arm(seed, seeds=3, clips=40, seed_spread=0.05):
    random = np.random.default_rng(seed)
    return random.normal(0, seed_spread, (seeds, 1)) + random.normal(0.3, 0.1, (seeds, clips))


seeds = st.integers(0, 10_000)


def test_with_no_clip_noise_it_is_welchs_test_on_the_seeds():
    a, b = [0.25, 0.27, 0.24, 0.26], [0.29, 0.33, 0.28]
    found = compare(np.repeat(np.c_[a], 9, 1), np.repeat(np.c_[b], 9, 1))
    welch = stats.ttest_ind(b, a, equal_var=False)
    assert found.p_value == pytest.approx(welch.pvalue)
    assert (found.low, found.high) == pytest.approx(tuple(welch.confidence_interval()))


def test_with_no_clip_noise_pairing_is_the_paired_test_on_the_seeds():
    a, b = [0.25, 0.35, 0.15], [0.26, 0.37, 0.165]
    found = compare(np.repeat(np.c_[a], 9, 1), np.repeat(np.c_[b], 9, 1), paired=True)
    assert found.p_value == pytest.approx(stats.ttest_rel(b, a).pvalue)


@pytest.mark.parametrize("paired", [False, True])
def test_with_no_seed_noise_it_is_the_paired_test_on_the_clips(paired):
    a, b = arm(0, seeds=2)
    found = compare([a] * 3, [b] * 3, paired=paired)
    assert found.p_value == pytest.approx(stats.ttest_rel(b, a).pvalue)
    assert not found.more_seeds_help


def test_more_seeds_help_where_the_seeds_disagree():
    assert compare(arm(0, seed_spread=1), arm(1, seed_spread=1)).more_seeds_help


@given(seeds, st.booleans())
def test_identical_arms_give_p_of_one(seed, paired):
    found = compare(arm(seed), arm(seed), paired=paired)
    assert (found.difference, found.p_value, found.verdict) == (0, 1, "inconclusive")


def test_rounding_is_not_a_difference():
    scores = np.full((3, 5), 0.3)
    assert compare(scores, np.full((3, 5), 0.1 + 0.2), paired=True).p_value == 1
    assert compare(scores * 0, scores * 0).p_value == 1


@pytest.mark.parametrize(("a", "b", "clips"), [(1, 1, 9), (2, 2, 9), (5, 2, 9), (3, 3, 1)])
def test_too_few_seeds_or_clips_give_a_difference_but_no_verdict(a, b, clips):
    found = compare(np.zeros((a, clips)), np.ones((b, clips)))
    assert (found.difference, found.verdict) == (1, "no verdict")
    assert np.isnan([found.low, found.high, found.p_value, found.detectable]).all()


@given(seeds, st.booleans(), st.floats(1e-3, 1e3))
def test_sides_units_and_the_order_of_clips_do_not_matter(seed, paired, unit):
    a, b = arm(seed), arm(seed + 1)
    found = compare(a, b, paired=paired)
    turned = compare(unit * b[:, ::-1], unit * a[:, ::-1], paired=paired)
    assert turned.p_value == pytest.approx(found.p_value)
    assert (-turned.high / unit, -turned.low / unit) == pytest.approx((found.low, found.high))


@given(seeds, st.booleans(), st.floats(-0.4, 0.4))
def test_there_is_a_verdict_exactly_when_the_interval_leaves_out_zero(seed, paired, gain):
    found = compare(arm(seed), arm(seed + 1) + gain, paired=paired)
    expected = "better" if found.low > 0 else "worse" if found.high < 0 else "inconclusive"
    assert found.verdict == expected


def test_the_detectable_difference_is_found_about_four_times_in_five():
    pairs = [(arm(2 * i, seeds=5), arm(2 * i + 1, seeds=5)) for i in range(400)]
    gain = np.mean([compare(a, b).detectable for a, b in pairs])
    assert 0.72 < np.mean([compare(a, b + gain).verdict == "better" for a, b in pairs]) < 0.88


def test_holm_steps_down():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([]) == []


def test_a_comparison_without_a_p_still_counts():
    assert holm([np.nan, 0.02]) == pytest.approx([np.nan, 0.04], nan_ok=True)


@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_lies_between_no_correction_and_bonferronis(p):
    assert all(x <= y <= min(1, x * len(p)) for x, y in zip(p, holm(p), strict=True))


def test_correction_can_take_a_verdict_away():
    alone = compare(np.c_[[0, 1, 2]] + np.zeros(4), np.c_[[3, 4, 5]] + np.zeros(4))  # p = 0.021
    together = correct([alone] * 3)[0]
    assert (alone.verdict, together.verdict) == ("better", "inconclusive")
    assert together.detectable > alone.detectable


@pytest.mark.parametrize(
    ("candidate", "paired", "message"),
    [
        ([0.1, 0.2], False, r"candidate has shape \(2,\)"),
        ([[]], False, r"candidate has shape \(1, 0\)"),
        ([[0.1, 0.2], [0.3]], False, "all of one length"),
        ([["a dog", "rain"]], False, "not an array of numbers"),
        ([[0.1, 0.2], [0.3, np.nan]], False, "nan in row 1, column 1"),
        (np.zeros((2, 3)), False, "2 clips and the candidate 3"),
        (np.zeros((4, 2)), True, "3 seeds and the candidate 4"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(candidate, paired, message):
    with pytest.raises(InputError, match=message):
        compare(np.zeros((3, 2)), candidate, paired=paired)
