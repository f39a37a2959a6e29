import csv
import json

import pytest
import typer
from typer.testing import CliRunner

from aac.errors import InputError
from ablations.cli.score import score

REFERENCES = "file_name,caption_1,caption_2\na.wav,A dog barks.,Dogs bark\nb.wav,Rain falls,\n"
PREDICTIONS = "file_name,caption_predicted\nb.wav,=rain pours\na.wav,a dog barks\n"


def run(*arguments):
    app = typer.Typer()
    app.command()(score)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def files(tmp_path):
    (tmp_path / "predictions.csv").write_text(PREDICTIONS)
    (tmp_path / "references.csv").write_text(REFERENCES)
    return tmp_path / "predictions.csv", tmp_path / "references.csv"


def test_json_holds_the_metrics_asked_for_with_clips_matched_by_name(files):
    found = json.loads(run(*files, "--json", "--metrics", "BLEU-1, rouge_l").stdout)
    assert list(found) == ["bleu_1", "rouge_l"]
    assert found["bleu_1"] == pytest.approx(4 / 6)


def test_without_java_its_metrics_show_as_not_scored(files, no_java):
    result = run(*files)
    unscored = [line.split()[0] for line in result.stdout.splitlines() if "not scored" in line]
    assert unscored == ["meteor", "spice", "spider"]
    assert "Java was not found" in result.stderr
    assert len(json.loads(run(*files, "--json").stdout)) == 6


def test_cider_of_a_single_clip_is_not_shown_as_zero(files, no_java):
    for path in files:
        path.write_text("file_name,caption\na.wav,a dog barks\n")
    result = run(*files, "--json")
    assert "cider_d" not in json.loads(result.stdout)
    assert "single clip" in result.stderr


def test_per_clip_scores_are_safe_in_a_spreadsheet(files, tmp_path):
    run(*files, "--metrics", "bleu_1", "--per-clip", tmp_path / "clips.csv")
    rows = read(tmp_path / "clips.csv")
    assert [row["caption_predicted"] for row in rows] == ["a dog barks", "'=rain pours"]
    assert [float(row["bleu_1"]) for row in rows] == pytest.approx([1, 1 / 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metrics", "bleu_4,spider"], "Cannot score spider. Java was not found"),
        (["--metrics", "rouge"], "Did you mean 'rouge_l'"),
        (["--metrics", ","], "--metrics is empty"),
        (["--per-clip", "predictions.csv"], "would overwrite an input"),
        (["--per-clip", "nowhere/clips.csv"], "folder that exists"),
    ],
)
def test_mistakes_are_named(files, no_java, monkeypatch, tmp_path, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        run(*files, *options)


@pytest.mark.slow
def test_all_nine_metrics_reproduce_published_scores(published, tmp_path):
    inputs = published.folder / "predictions.csv", published.folder / "references.csv"
    result = run(*inputs, "--json", "--per-clip", tmp_path / "clips.csv")
    assert json.loads(result.stdout) == pytest.approx(published.corpus, abs=1e-4)
    rows = read(tmp_path / "clips.csv")
    assert [row["file_name"] for row in rows] == published.names
    for name, expected in published.clips.items():
        assert [float(row[name]) for row in rows] == pytest.approx(expected, abs=1e-4)


def test_skip_missing_scores_the_shared_clips_and_counts_the_others(files):
    whole = run(*files, "--json", "--metrics", "cider_d").stdout
    files[0].write_text(PREDICTIONS + "extra.wav,a hum\n")
    files[1].write_text(REFERENCES + "gone.wav,A dog howls,\n")
    with pytest.raises(InputError, match="--skip-missing"):
        run(*files)
    result = run(*files, "--json", "--metrics", "cider_d", "--skip-missing")
    assert result.stdout == whole
    assert "Scored 2 of 3 clips" in result.stderr and "'extra.wav'" in result.stderr


def test_columns_can_be_named(files):
    whole = run(*files, "--metrics", "bleu_1").stdout
    files[0].write_text(PREDICTIONS.replace("file_name,caption_predicted", "take,mine"))
    named = run(*files, "--metrics", "bleu_1", "--columns", "name=take,prediction=mine")
    assert named.stdout == whole


def test_a_chinese_caption_that_is_one_character_off_scores_high(files):
    files[0].write_text("file_name,caption\na.wav,大狗在叫\n", encoding="utf-8")
    files[1].write_text("file_name,caption\na.wav,小狗在叫。\n", encoding="utf-8")
    found = json.loads(run(*files, "--json", "--metrics", "bleu_1").stdout)
    assert found["bleu_1"] == pytest.approx(3 / 4)


@pytest.mark.slow
def test_a_caption_too_long_for_one_metric_does_not_stop_the_others(files, monkeypatch):
    monkeypatch.setattr("aac.metrics.METRICS", ("bleu_1", "spice"))
    files[1].write_text(REFERENCES.replace("Rain falls", "rain falls and " * 50))
    result = run(*files)
    assert ["not scored" in line for line in result.stdout.splitlines()] == [False, True]
    assert "b.wav" in result.stderr
