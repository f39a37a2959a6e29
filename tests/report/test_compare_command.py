import csv
import json
import sys

import pytest
import typer

from aac.errors import InputError
from ablations.cli.compare import compare
from tests.report.invented import PLACES, SOUNDS

TRUTH = {f"{s} {p}.wav": f"{s} {p}" for s in SOUNDS for p in PLACES}


def write(name, column, captions):
    with open(name, "w", encoding="utf-8", newline="") as file:  # noqa: PTH123
        csv.writer(file).writerows([("file_name", column), *captions.items()])


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """System a gets 3, 4 and 5 of 30 clips right, and b 21, 22 and 23. Others share no word."""
    monkeypatch.chdir(tmp_path)
    write("refs.csv", "caption_1", TRUTH)
    for system, right in [("a", 3), ("b", 21)]:
        for seed in range(3):
            names = list(TRUTH)[: right + seed]
            captions = {name: TRUTH[name] if name in names else "zzz" for name in reversed(TRUTH)}
            write(f"{system}{seed}.csv", "caption_predicted", captions)
    app = typer.Typer()
    app.callback()(lambda: None)
    app.command()(compare)

    def run(line):
        monkeypatch.setattr(sys, "argv", ["ablations", "compare", *line.split()])
        app(standalone_mode=False)
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    "files",
    [
        "refs.csv --baseline a0.csv a1.csv a2.csv --candidate b0.csv b1.csv b2.csv",
        "refs.csv --candidate b*.csv --baseline a0.csv a1.csv --baseline a2.csv",
        "--baseline a?.csv --candidate b*.csv refs.csv",
    ],
)
def test_files_may_be_listed_repeated_or_given_as_patterns(run, files):
    found = json.loads(run(f"--metric rouge_l {files} --json"))
    assert (found["baseline"], found["candidate"]) == pytest.approx((4 / 30, 22 / 30))
    assert found["low"] < 18 / 30 < found["high"]
    assert (found["baseline_seeds"], found["candidate_seeds"], found["verdict"]) == (3, 3, "better")


def test_one_seed_gives_no_verdict(run):
    assert "at least 3 finished seeds" in run("refs.csv --baseline a0.csv --candidate b0.csv")
    assert json.loads(run("refs.csv --baseline a0.csv --candidate b0.csv --json"))["low"] is None


def test_a_system_does_not_differ_from_itself(run):
    shown = run("refs.csv --baseline a*.csv --candidate a*.csv --metric bleu_4 --paired")
    assert "p             1.000" in shown and "inconclusive" in shown


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("refs.csv --baseline a*.csv a0.csv --candidate b*.csv", "a0.csv twice"),
        ("refs.csv --baseline c*.csv --candidate b*.csv", r"c\*.csv"),
        ("refs.csv --baseline short.csv --candidate b*.csv", "short.csv: No prediction for 29"),
        ("--baseline a0.csv a1.csv --candidate b0.csv b1.csv refs.csv", "in this order"),
        ("refs.csv --baseline a*.csv --candidate b*.csv --metric cider", "Did you mean 'cider_d'"),
    ],
)
def test_mistakes_are_named(run, line, message):
    write("short.csv", "caption_predicted", {next(iter(TRUTH)): "a dog"})
    with pytest.raises(InputError, match=message):
        run(line)


def test_skip_missing_compares_all_files_on_the_clips_that_they_share(run):
    write("short.csv", "mine", dict(list(TRUTH.items())[:10]))
    line = "refs.csv --baseline a0.csv a1.csv --candidate short.csv --metric rouge_l --json"
    found = json.loads(run(f"{line} --skip-missing --columns prediction=mine"))
    assert (found["clips"], found["baseline"], found["candidate"]) == pytest.approx((10, 0.35, 1))
