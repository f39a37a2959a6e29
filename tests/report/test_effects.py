"""Named comparisons, pooled effects, main effects and interactions."""

from dataclasses import replace

import numpy as np
import pytest

from tests.report.invented import invent, score, without

ENCODERS = {"encoder.name": ["cnn10", "resnet54"]}
FACTORIAL = {"decoder.positions": [False, True], "beam.normalize": [False, True]}


def shifted(results, gain):
    """The same results with `gain(cell)` added to each cell's SPIDEr."""
    cells = [
        replace(c, scores={"spider": score(np.add(c.scores["spider"].terms, gain(c)))})
        for c in results.cells
    ]
    return replace(results, cells=cells)


def test_a_study_makes_the_comparisons_that_it_names_and_pools_them(tmp_path):
    file = {"comparisons": [["frozen", "longer"], ["longer", "last-1"]]}
    results = invent(tmp_path, across=ENCODERS, file=file)
    found = results.comparisons()
    assert list(found)[:8] == [
        *("candidate", "baseline", "encoder.name"),
        *("difference", "low", "high", "p", "verdict"),
    ]
    assert found.kind.value_counts().to_dict() == {
        "simple": 4,
        "pooled": 2,
        "main": 1,
        "interaction": 2,
    }
    *each, pooled = found.query("candidate == 'last-1' and baseline == 'longer'").iloc
    assert pooled["encoder.name"] is None
    assert pooled.difference == pytest.approx(np.mean([one.difference for one in each]))
    assert pooled.low < 0.1 < pooled.high
    assert pooled.high - pooled.low < np.mean([one.high - one.low for one in each])
    assert list(results.table().verdict[:4]) == [
        "baseline",
        "inconclusive",
        "better",
        "not compared",
    ]


def test_a_factorial_without_arms_gets_main_effects_and_their_interaction(tmp_path):
    def gain(cell):
        positions, normalize = cell.across.values()
        return 0.1 * positions + 0.1 * (positions and normalize)

    results = shifted(invent(tmp_path, {"defaults": 0}, FACTORIAL, clips=100), gain)
    found = results.comparisons()
    assert list(found.candidate) == [
        "decoder.positions = true",
        "beam.normalize = true",
        "decoder.positions = true minus decoder.positions = false, at beam.normalize = true",
    ]
    truth = [0.15, 0.05, 0.1]
    assert all(found.low < truth) and all(found.high > truth) and set(found.verdict) == {"better"}
    assert "decoder.positions = true is better than false" in results.answer
    assert "depends on beam.normalize" in results.answer


@pytest.mark.parametrize("shares_models", [True, False])
def test_pooling_over_copies_of_the_same_runs_does_not_narrow_the_interval(tmp_path, shares_models):
    results = invent(tmp_path, {"a": 0, "b": 0.01}, {"beam.size": [1, 2, 3, 4]}, clips=100)
    first = {(c.arm, c.seed): c for c in reversed(results.cells)}
    copies = [replace(c, scores=first[c.arm, c.seed].scores) for c in results.cells]
    if shares_models:
        copies = [replace(c, trained=first[c.arm, c.seed].trained) for c in copies]
    found = replace(results, cells=copies).comparisons()
    widths = (found.high - found.low).groupby(found.kind).mean()
    assert widths["pooled"] == pytest.approx(widths["simple"])


def test_a_pooled_effect_uses_only_seeds_that_finished_everywhere_and_says_so(tmp_path):
    def lost(cell):
        return (cell.arm, cell.seed, cell.across["encoder.name"]) == ("b", 0, "cnn10")

    results = invent(tmp_path, {"a": 0, "b": 0.1}, ENCODERS, seeds=4)
    results = without(
        shifted(results, lambda c: 9 * (c.arm == "b" and c.seed == 0)), "failed", lost
    )
    pooled = results.comparisons().query("kind == 'pooled'").iloc[0]
    assert pooled.difference == pytest.approx(0.1, abs=0.02)
    assert "seeds that finished in all of them" in results._repr_html_()


def test_if_one_group_failed_the_answer_comes_from_the_other(tmp_path):
    results = invent(tmp_path, {"a": 0, "b": 0.1}, ENCODERS)
    results = without(results, "failed", lambda cell: cell.across["encoder.name"] == "cnn10")
    assert "b at resnet54 is better than a" in results.answer
    assert "Too few runs have finished to judge 1 comparison" in results.answer
