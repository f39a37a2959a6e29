"""What is compared with what, and what is said of it."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from aac.errors import InputError
from ablations import report
from ablations.analysis.statistics import compare_many
from ablations.analysis.summary import summarize
from ablations.report.tables import tables
from tests.report.invented import LEVELS, changed, invent, score, without

ENCODERS = {"encoder.name": ["cnn10", "resnet54"]}


def terms(results, arm, encoder):
    cells = [c for c in results.cells if (c.arm, c.across["encoder.name"]) == (arm, encoder)]
    return [cell.scores["spider"].terms for cell in cells]


def test_each_arm_meets_the_baseline_at_the_same_across_values(tmp_path):
    results = invent(tmp_path, across=ENCODERS)
    table = results.table().set_index(["arm", "encoder.name"])
    pairs = [
        (terms(results, "frozen", encoder), terms(results, arm, encoder))
        for encoder in ("cnn10", "resnet54")
        for arm in ("longer", "last-2", "last-1")
    ]
    expected = compare_many(pairs)[-1]
    row = table.loc["last-1", "resnet54"]
    assert (row.low, row.high, row.p_holm) == pytest.approx(
        (expected.low, expected.high, expected.p_holm)
    )
    assert row.spider == pytest.approx(np.mean(terms(results, "last-1", "resnet54")))
    assert list(table.verdict) == ["baseline", "inconclusive", "better", "worse"] * 2
    assert table.p_holm.min() == pytest.approx(6 * table.p_value.min())


def test_intervals_come_from_the_terms_not_from_the_clips_own_scores(tmp_path):
    results = invent(tmp_path)
    cells = [
        replace(c, scores={"spider": replace(c.scores["spider"], clips=[0.0] * 12)})
        for c in results.cells
    ]
    assert replace(results, cells=cells).table().low.equals(results.table().low)


def test_arms_are_paired_only_if_every_seed_shares_a_trained_stage(tmp_path):
    results = invent(tmp_path)

    def trained(cell):
        shares = cell.arm in ("frozen", "last-1") or (cell.arm == "longer" and cell.seed > 0)
        return (f"stage {cell.seed}", *cell.trained) if shares else cell.trained

    results = replace(results, cells=[replace(c, trained=trained(c)) for c in results.cells])
    assert list(results.table().paired) == [None, False, True, False]


def test_arms_that_lost_different_seeds_are_not_paired(tmp_path):
    results = invent(tmp_path, arms={"a": 0, "b": 0.1}, seeds=4)
    results = replace(results, cells=[replace(c, trained=(str(c.seed),)) for c in results.cells])
    table = without(results, "failed", lambda c: (c.arm, c.seed) in [("a", 0), ("b", 3)]).table()
    assert not table.paired[1]
    assert table.difference[1] == pytest.approx(table.spider[1] - table.spider[0])


def test_a_failed_arm_does_not_ease_the_correction_of_the_others(tmp_path):
    table = without(invent(tmp_path), "failed", lambda cell: cell.arm == "longer").table()
    assert table.p_holm.min() == pytest.approx(3 * table.p_value.min())
    assert (table.failed[1], table.verdict[1]) == (3, "no verdict")


def test_the_best_of_each_group_is_bold_and_the_columns_are_the_papers(tmp_path):
    table = tables(summarize(invent(tmp_path, across=ENCODERS)))[0]
    assert [line.label for line in table.lines if line.bold] == ["last-1", "last-1"]
    assert " ".join(table.columns) == (
        "BLEU-1 BLEU-2 BLEU-3 BLEU-4 ROUGE-L METEOR CIDEr-D SPICE SPIDEr"
    )


@pytest.mark.parametrize("columns", [80, 60])
def test_a_narrow_terminal_cuts_no_number(tmp_path, capsys, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    results = invent(
        tmp_path, arms={"a-rather-long-name-for-the-baseline": 0, "[red]b:smile:": 0.1}
    )
    extras = {"fense": score(np.full(12, 0.456)), "spider_fl": score(np.full(12, 0.789))}
    results = replace(results, cells=[replace(c, scores=c.scores | extras) for c in results.cells])
    report.show(results)
    shown, row = capsys.readouterr().out, results.table().iloc[1]
    assert max(map(len, shown.splitlines())) <= columns
    assert all(f" {row[metric]:.3f}" in shown for metric in [*LEVELS, *extras])
    assert f"[{row.low:+.3f}, {row.high:+.3f}]" in shown
    assert "[red]b:smile:" in shown


def test_results_give_their_cells_captions_and_figures(tmp_path):
    results = without(invent(tmp_path), "failed", lambda c: (c.arm, c.seed) == ("last-2", 2))
    captions, cell = results.captions(), results.cells[1]
    assert (len(results.scores), len(captions)) == (12, 12 * 12)
    row = captions.query("arm == 'frozen' and seed == 1 and file_name == 'clip 5.wav'").iloc[0]
    assert (row.caption, row.loss) == (cell.captions[5], cell.losses[5])
    assert row.spice == cell.scores["spice"].clips[5]
    assert captions.state.iloc[-1] == "failed"
    bars = [bar.get_width() for bar in results.plot().axes[0].patches]
    assert bars == pytest.approx(list(results.table().spider))
    with pytest.raises(InputError, match="Did you mean 'curves'"):
        results.plot("curve")


def test_showing_a_finished_study_loads_no_heavy_library(tmp_path):
    script = f"""
import sys
from pathlib import Path
from ablations import report
from ablations.report import folders, manifest
from tests.report.invented import invent
results = invent(Path({str(tmp_path)!r}))
manifest.record(folders.claim(results), [], fingerprint=manifest.fingerprint(results))
report.write(results)
report.show(results)
sys.exit(" ".join({{"matplotlib", "pandas", "seaborn", "torch"}} & sys.modules.keys()) or 0)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_columns_can_be_chosen_and_include_sizes(tmp_path):
    results = invent(tmp_path, file={"show": ["spider", "trainable", "mean_length", "fense"]})
    results = changed(results, bool, captions=["A dog barks.", "a dog"] * 6)
    table = tables(summarize(results))[0]
    assert table.columns == ["SPIDEr", "Parameters", "Length"]
    assert table.lines[0].cells[1:] == ["1,234,567", "2.5"]
    first = results.scores.iloc[0]
    assert (first.trainable, first.vocabulary_size, first.mean_length) == (1_234_567, 3, 2.5)


def test_the_best_model_is_chosen_on_validation(tmp_path):
    results = invent(tmp_path, {"a": 0, "b": 0.1})  # b wins on evaluation

    def history(cell):
        score = {"a": [0.5, 0.6, 0.4], "b": [0.1, 0.9, 0.1]}[cell.arm][cell.seed]
        first = {"stage": "train", "validation_cider_d": 2.0 * cell.seed}
        return [first, {"stage": "finetune", "validation_cider_d": score}]

    results = replace(results, cells=[replace(c, history=history(c)) for c in results.cells])
    best = results.best()
    assert (best.arm, best.seed, best.validation) == ("a", 1, 0.6)
    assert Path(best) == tmp_path / results.cells[1].model
    assert results.best("b").validation == 0.9
    with pytest.raises(InputError, match="No run has finished"):
        without(results, "failed", bool).best()


def test_a_notebook_shows_the_answer_the_tables_and_the_figures(tmp_path):
    results = invent(tmp_path, {"a": 0, "<i>b": 0.1})
    shown = results._repr_html_()
    assert "&lt;i&gt;b is better than a" in shown and shown.count("<table") == 2
    assert len(repr(results)) < 300
    assert results.plot()._repr_png_().startswith(b"\x89PNG")
