"""The keys of a study file that decide what is compared and shown."""

import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aac import Captioner
from aac.errors import InputError
from ablations import Study
from ablations.study.arms import generate
from ablations.study.definition import Definition
from tests.commands import ablations
from tests.tiny import TINY

ARMS = "[arms]\na = {}\nb = { beam.size = 1 }\n"
CHANGES = """
[changes]
mixup = { augment.mixup = 0.4 }
positions = { decoder.positions = true }
greedy = { beam.size = 1 }
"""


def load(folder, text, **options):
    (folder / "mine.toml").write_text(text, encoding="utf-8")
    return Definition.load(folder / "mine.toml", **options)


def pairs(study):
    return [(pair.baseline, pair.candidate) for pair in study.file.comparisons]


def test_finetune_tests_unfreezing_against_training_longer_unless_a_baseline_is_given():
    named, given = (Definition.load("finetune", baseline=arm) for arm in (None, "frozen"))
    assert pairs(named) == [("frozen", "longer"), ("longer", "last-1"), ("longer", "last-2")]
    assert pairs(given) == [("frozen", "longer"), ("frozen", "last-1"), ("frozen", "last-2")]


def test_arms_are_generated_from_changes(tmp_path):
    study = load(tmp_path, 'generate = ["add-one", "leave-one-out"]' + CHANGES)
    arms = study.file.arms
    assert (len(arms), arms["none"], arms["with-mixup"]) == (8, {}, {"augment.mixup": 0.4})
    assert arms["without-mixup"] == {"decoder.positions": True, "beam.size": 1}
    assert pairs(study)[2:4] == [("none", "with-greedy"), ("all", "without-mixup")]
    assert Definition.model_validate_json(study.model_dump_json()) == study
    assert study.file.under("small") == study.file


@given(st.integers(1, 5), st.sets(st.sampled_from(["add-one", "leave-one-out"]), min_size=1))
def test_generated_arms_all_differ_and_each_pair_differs_in_one_change(count, designs):
    arms, found = generate({f"c{i}": {f"setting{i}": 1} for i in range(count)}, designs)
    assert len({frozenset(changes) for changes in arms.values()}) == len(arms)
    assert len({frozenset(pair[:2]) for pair in found}) == len(found)
    tested = [arms[a].keys() ^ arms[b].keys() for a, b, _ in found]
    assert {len(keys) for keys in tested} == {1} and len(set().union(*tested)) == count


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('comparisons = [["a", "c"]]\n' + ARMS, {}, "mine.toml: Unknown arm in comparisons 'c'"),
        ('comparisons = [["a", "a"]]\n' + ARMS, {}, "two different arms"),
        ('comparisons = [["a", "b"], ["b", "a"]]\n' + ARMS, {}, "only once"),
        ('comparisons = ["a", "b"]\n' + ARMS, {}, r'write \["baseline", "candidate"\]'),
        ('baseline = "b"\ncomparisons = [["a", "b"]]\n' + ARMS, {}, "has no effect"),
        (ARMS, {"baseline": "c"}, "Unknown baseline arm 'c'"),
        (ARMS + "[labels]\nc = 'C'", {}, r"Unknown arm in \[labels\] 'c'"),
        (ARMS + "[labels]\nb = 'a'", {}, "are called 'a'"),
        (ARMS + "[labels]\nb.latex = 'B'", {}, "labels.b: write a text or"),
        (ARMS, {"show": ["cider"]}, "Did you mean 'cider_d'"),
        (ARMS, {"detect": 0}, "detect = 0"),
        (CHANGES, {}, "go together"),
        ('generate = "add-one"' + CHANGES + "wide = { beam.size = 9 }", {}, "both set beam.size"),
        ('generate = "add-one"' + CHANGES + "[arms]\nnone = {}", {}, "also generated"),
    ],
)
def test_mistakes_are_refused_with_the_cause(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text, **options)


def test_a_metric_of_ones_own_can_be_a_column(tmp_path):
    study = load(tmp_path, 'show = ["mine"]\n[base]\nmetrics.mine.kind = "my_code:Mine"')
    assert study.show == ["mine"]


@pytest.mark.slow
def test_an_outside_system_a_new_baseline_and_the_best_model_of_a_real_study(tones, tmp_path):
    def rows(path):
        with path.open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    path, out = tmp_path / "mine.toml", tmp_path / "runs"
    path.write_text("metric = 'cider_d'\n" + ARMS + "[outside]\ntheirs = 'theirs-*.csv'\n")
    options = {"data": tones, "preset": "small", "seeds": 1, "set": TINY, "out": out, "workers": 1}
    with pytest.raises(InputError, match=r"'theirs' needs theirs-\*\.csv"):
        Study.load(path, **options).run()
    assert not list(out.glob("store/train-*"))

    perfect = rows(tones / "clotho_captions_evaluation.csv")
    lines = [f"{row['file_name']},{row['caption_1']}" for row in perfect]
    (tmp_path / "theirs-1.csv").write_text("\n".join(["file_name,caption_predicted", *lines]))
    results = Study.load(path, **options).run()
    theirs = rows(results.folder / "table.csv")[2]
    assert (theirs["arm"], float(theirs["bleu_4"])) == ("theirs", pytest.approx(1))

    best, clip = results.best(), tones / "evaluation" / "0.wav"
    caption = next(cell.captions[0] for cell in results.cells if cell.arm == best.arm)
    assert best.load().caption(clip) == Captioner.load(best).caption(clip) == caption

    changes = [f"{key}={value}" for key, value in TINY.items()]
    shared = ["--data", tones, "--preset", "small", "--seeds", 1, "--out", out, "--set", *changes]
    ablations("report", path, "--baseline", "b", *shared, cwd=tmp_path)
    found = [rows(folder / "comparisons.csv")[0] for folder in sorted(out.glob("reports/mine*"))]
    assert [(row["baseline"], row["candidate"]) for row in found] == [("a", "b"), ("b", "a")]
