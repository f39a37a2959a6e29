import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aac.errors import InputError
from ablations.analysis.statistics import compare, compare_many, correct, holm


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


@pytest.mark.parametrize("paired", [False, True])
def test_the_seeds_that_are_said_to_detect_a_difference_do_so(paired):
    def pair(index, seeds):
        return [arm(2 * index + side, seeds, clips=200) for side in (0, 1)]

    needs = [compare(*pair(i, 8), paired=paired).seeds_to_detect(0.06) for i in range(30)]
    pairs = (pair(i, int(np.median(needs))) for i in range(400))
    found = [compare(a, b + 0.06, paired=paired).verdict == "better" for a, b in pairs]
    assert 0.7 < np.mean(found) < 0.9


def test_no_number_of_seeds_detects_what_the_clips_hide():
    a, b = arm(0, seeds=2)
    assert compare([a] * 3, [b] * 3).seeds_to_detect(0.001) is None


def test_seeds_that_agree_by_luck_earn_no_verdict_among_noisy_comparisons():
    gains = [[0.1, 0.101, 0.099], [0.0, 0.3, 0.0], [0.3, -0.1, 0.1], [-0.1, 0.1, 0.3]]
    base = arm(0, seed_spread=0)
    pairs = [(base, arm(i + 1, clips=40, seed_spread=0) + np.c_[g]) for i, g in enumerate(gains)]
    assert compare(*pairs[0], paired=True).verdict == "better"
    assert compare_many(pairs, paired=True)[0].verdict == "inconclusive"


@given(seeds, st.booleans(), st.floats(1e-3, 1e3), st.permutations(range(4)))
def test_a_studys_verdicts_do_not_depend_on_units_or_order(seed, paired, unit, order):
    pairs = [(arm(seed + i // 2), arm(seed + 9 + i)) for i in range(4)]
    found = compare_many(pairs, paired=paired)
    turned = compare_many([[unit * side for side in pairs[i]] for i in order], paired=paired)
    assert [c.p_holm for c in turned] == pytest.approx([found[i].p_holm for i in order])


@pytest.mark.filterwarnings("error")
def test_identical_arms_and_short_ones_lend_nothing_to_the_others():
    a, b = arm(0), arm(1)
    alone, same, short = compare_many([(a, b), (a, a), (a[:2], b[:2])], paired=True)
    assert (alone.low, alone.family) == (compare(a, b, paired=True).low, 3)
    assert (same.low, same.high, same.p_value, short.verdict) == (0, 0, 1, "no verdict")
    assert compare_many([]) == []
    with pytest.raises(InputError, match="Pair 2: The candidate has shape"):
        compare_many([(a, b), (a, b[0])])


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
