"""What a report says: its answer, its notes, its arms and its advice."""

import re
import shlex
from dataclasses import replace

import pytest

from aac.settings import Settings
from ablations import Study
from ablations.analysis.summary import summarize
from ablations.report import advice, arms
from ablations.report.notes import notes
from tests.report.invented import changed, described, invent, restudied

ENCODERS = {"encoder.name": ["cnn10", "resnet54"]}
CONTROLLED = [
    {"baseline": "a", "candidate": "b", "name": "training longer"},
    {"baseline": "b", "candidate": "c", "name": "unfreezing"},
]


def said(results):
    return " ".join(notes(summarize(results)))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"arms": {"a": 0, "b": 0.1}}, r"^On SPIDEr, b is better than a by 0\.\d{3} \[\+.*\]\.$"),
        ({"arms": {"a": 0, "b": -0.1}, "across": ENCODERS}, "over cnn10 and resnet54, b is worse"),
        (
            {"arms": {"a": 0, "b": 0}},
            r"no clear difference: .* against a, so any gain is below 0\.0\d+",
        ),
        ({"arms": {"only": 0}}, r"only scores 0\.\d{3}\."),
        ({"arms": {"a": -0.25}}, "No arm beats the floor"),
        (
            {"arms": {"a": 0, "b": 0.2, "c": 0.2}, "file": {"comparisons": CONTROLLED}},
            r"training longer gains 0\.[12].* Unfreezing makes no clear difference: .* against b",
        ),
        (
            {"arms": {"a": 0, "b": 0.1, "c": 0.2, "d": -0.1, "e": 0, "f": 0}},
            r"b \(.*\) and c \(.*\) are better than a\. d .* is worse than a\. 2 of 5 comparisons",
        ),
    ],
)
def test_the_answer_is_in_plain_words(tmp_path, options, expected):
    assert re.search(expected, invent(tmp_path, **options).answer)


def test_without_a_test_the_answer_names_no_arm(tmp_path):
    answer = invent(tmp_path, seeds=2).answer
    assert answer.startswith("There is no verdict") and not re.search("frozen|longer|last", answer)


def test_it_says_how_many_seeds_detect_the_named_difference_and_gives_the_command(tmp_path):
    results = invent(tmp_path, {"a": 0, "b": 0}, clips=200, file={"detect": 0.008})
    summary = summarize(restudied(results, options={"set": {"beam.normalize": True}}))
    seeds = summary.effects[0].comparison.seeds_to_detect(0.008)
    step = advice.next_steps(summary)[0]
    assert seeds > 3 and f"about {seeds} seeds for b vs a" in step.text
    assert shlex.split(step.command) == [
        *("ablations", "run", str(tmp_path / "finetune.toml"), "--out", str(tmp_path)),
        *("--seeds", str(seeds), "--set", "beam.normalize=true"),
    ]


def test_it_says_when_only_left_out_a_baseline(tmp_path):
    results = restudied(invent(tmp_path), options={"only": ("last-1",)})
    results = replace(results, cells=[cell for cell in results.cells if cell.arm == "last-1"])
    step = advice.next_steps(summarize(results))[0]
    assert "need frozen" in step.text and "--only" not in step.command


def test_it_says_which_models_were_still_improving(tmp_path):
    def history(losses):
        return [{"validation_loss": loss, "validation_cider_d": 0.3} for loss in losses]

    results = changed(invent(tmp_path), bool, history=history([3, 2, 1.5, 1.499]))
    assert "improving" not in said(results)
    results = changed(results, lambda cell: cell.arm == "longer", history=history([3, 2, 1.5, 1.4]))
    assert "Still improving: longer." in said(results)


def test_it_says_where_compared_runs_were_made_or_scored_differently(tmp_path):
    results = invent(tmp_path)
    assert "Compared" not in said(results)
    other = results.cells[0].provenance | {"version.torch": "2.15.0"}
    results = changed(results, lambda cell: cell.seed == 2, provenance=other)
    assert "differ in their torch version: 2.14.1 and 2.15.0" in said(results)
    cells = [
        replace(c, settings=described({"metrics.mine.n": len(c.arm) + c.arm.count("1")}))
        for c in results.cells
    ]
    assert "scored differently: metrics.mine.n is 6 and 7" in said(replace(results, cells=cells))


def test_it_says_whose_losses_cannot_be_compared_and_which_arms_are_ensembles(tmp_path):
    results = invent(tmp_path, {"a": 0, "b": 0, "c": 0})
    assert not re.search("Losses|Ensembles", said(results))
    other = Settings({"decoder.kind": "hf/some/model", "beam.ensemble": 2})
    results = changed(results, lambda cell: cell.arm == "b", settings=other)
    assert "whose tokenisers differ: a, c; b. Ensembles: b." in said(results)


def test_it_says_which_arms_override_a_setting_from_the_command_line(tmp_path):
    file = {"arms": {"a": {}, "b": {"train.lr": 0.1}}}
    results = invent(tmp_path, {"a": 0, "b": 0}, file=file, overrides={"train.lr": 0.5})
    assert "Changed with --set: train.lr = 0.5, except in b." in said(results)


def test_an_arm_is_described_by_what_really_differs(tmp_path):
    (tmp_path / "mine.toml").write_text(
        "[arms]\n"
        "scratch = { encoder.weights = 'none' }\n"
        "frozen = { encoder.weights = 'audioset', finetune.epochs = 0 }\n"
    )
    study = Study.load(tmp_path / "mine.toml")
    results = replace(invent(tmp_path, {"scratch": 0, "frozen": 0}), study=study)
    for cell in study.cells:
        results = changed(results, lambda c, arm=cell.arm: c.arm == arm, settings=cell.settings)
    summary = summarize(results)
    scratch, frozen = arms.descriptions(summary).values()
    assert "encoder.width = 0.125 (from the small preset)" in scratch
    assert "encoder.width = 1.0," in frozen and frozen.endswith("The encoder is frozen.")
    assert "decoder.dim" not in scratch + frozen
    common = " ".join(arms.common(summary))
    assert "decoder.dim = 64" in common and "BatchNorm statistics in them stay fixed" in common
