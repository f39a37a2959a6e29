import re
import tomllib
from dataclasses import replace
from importlib.resources import files

import pytest

from aac.data.corpus import Clip
from aac.data.tables import read_references
from ablations.analysis.summary import summarize
from ablations.report import published
from ablations.report.build import _sheets
from ablations.report.notes import notes
from ablations.report.style import footnote
from ablations.report.tables import tables
from studies import FOLDER
from tests.report.invented import invent, restudied

STUDIES = ["ast", "finetune", "pretraining", "spectrogram"]


@pytest.fixture
def on_clotho(tmp_path, shared):
    references = read_references(shared / "data/clotho-csv/clotho_captions_evaluation.csv")
    arms = {"mel": 0.0, "cqt": -0.05, "gammatone": 0.05}
    results = restudied(invent(tmp_path, arms, clips=1045), name="spectrogram", folder=FOLDER)
    clips = zip(results.corpus.splits["evaluation"], references.items(), strict=True)
    real = tuple(replace(clip, name=name, captions=texts) for clip, (name, texts) in clips)
    training = read_references(shared / "data/clotho-csv/clotho_captions_development.csv")
    development = tuple(Clip(name, shared, texts, "", 20) for name, texts in training.items())
    return with_splits(results, development=development, evaluation=real)


def with_splits(results, **splits):
    return replace(results, corpus=replace(results.corpus, splits=results.corpus.splits | splits))


def test_on_clotho_the_papers_figures_stand_beside_ours_and_its_claims_are_tested(on_clotho):
    *_, beside, claims = tables(summarize(on_clotho))
    assert [line.cells[-1] for line in beside.lines[1::2]] == ["0.142", "0.156", "0.201"]
    assert [line.cells[0] for line in claims.lines] == ["reversed", "held", "held"]


def test_a_claim_about_an_arm_that_did_not_run_is_not_tested(on_clotho):
    results = replace(on_clotho, cells=[cell for cell in on_clotho.cells if cell.arm != "cqt"])
    outcomes = [claim.outcome for claim in published.published(summarize(results)).claims]
    assert outcomes == ["not tested", "held", "not tested"]


def test_on_other_audio_the_report_says_that_it_is_no_reproduction(on_clotho):
    summary = summarize(on_clotho)
    for lines in notes(summary), footnote(summary):  # under the tables, and under the figures
        assert any("This is not a reproduction" in line for line in lines)
    assert all(table.title.startswith("Not a reproduction") for table in tables(summary)[-2:])


def test_on_other_audio_every_csv_file_says_that_it_is_no_reproduction(on_clotho, monkeypatch):
    sheets = _sheets(summarize(on_clotho))
    assert "results.csv" in sheets
    for sheet in sheets.values():
        assert sheet.columns[-1] == "notes"
        assert sheet["notes"].str.contains("This is not a reproduction").all()
    monkeypatch.setattr("ablations.report.wording.audio_mismatch", lambda _: "")
    assert "notes" not in _sheets(summarize(on_clotho))["results.csv"]


def test_on_clothos_own_audio_nothing_denies_a_reproduction(on_clotho, monkeypatch):
    monkeypatch.setattr("ablations.report.wording.audio_mismatch", lambda _: "")
    summary = summarize(on_clotho)
    assert "reproduction" not in str([notes(summary), footnote(summary), tables(summary)])


def test_other_training_clips_are_no_reproduction_either(on_clotho, monkeypatch):
    monkeypatch.setattr("ablations.report.wording.audio_mismatch", lambda _: "")
    clips = on_clotho.corpus.splits["development"]
    short = tuple(replace(clip, seconds=5) for clip in clips)
    for others, reason in (clips[:100], "The 100 training clips"), (short, "do not last 15 to 30"):
        for table in tables(summarize(with_splits(on_clotho, development=others)))[-2:]:
            assert table.title.startswith("Not a reproduction") and reason in table.remarks[0]


def test_a_claim_about_freezing_has_its_control_beside_it(on_clotho, tmp_path):
    arms = {"frozen": 0, "longer": 0.1, "last-1": 0.1}
    results = invent(tmp_path, arms, {"encoder.name": ["cnn10"]}, corpus=on_clotho.corpus)
    summary = summarize(restudied(results, folder=FOLDER))
    claim, control, *_ = published.published(summary).claims
    assert (claim.outcome, control.outcome, control.control) == ("held", "not confirmed", True)


def test_nothing_else_is_set_beside_the_paper(on_clotho):
    fewer = replace(
        on_clotho.corpus, splits={"evaluation": on_clotho.corpus.splits["evaluation"][1:]}
    )
    changes = [{"preset_name": "small"}, {"folder": FOLDER.parent}, {"name": "recipe"}]
    for other in [replace(on_clotho, corpus=fewer), *(restudied(on_clotho, **c) for c in changes)]:
        assert published.published(summarize(other)) is None


@pytest.mark.parametrize("study", STUDIES)
def test_figures_and_claims_name_arms_of_the_study(study):
    paper = published.read(study)
    ours = tomllib.loads((files("studies") / f"{study}.toml").read_text(encoding="utf-8"))
    for entry in [*paper["figures"], *paper["claims"]]:
        assert {entry[key] for key in ("arm", "better", "than") if key in entry} <= set(
            ours["arms"]
        )
        if "across" in ours:
            assert entry["across"]["encoder.name"] in ours["across"]["encoder"]["name"]


@pytest.mark.parametrize("study", STUDIES)
def test_each_claim_follows_from_the_published_figures(study):
    paper = published.read(study)
    spider = {(f["arm"], str(f.get("across"))): f["scores"][8] for f in paper["figures"]}
    for claim in paper["claims"]:
        across = str(claim.get("across"))
        assert spider[claim["better"], across] > spider[claim["than"], across]


@pytest.mark.parametrize("study", STUDIES)
def test_the_figures_are_rows_of_the_article(study, shared):
    article = re.sub(
        r"\s+", " ", (shared / "paper/won2023-journal.txt").read_text(encoding="utf-8")
    )
    for entry in published.read(study)["figures"]:
        if entry["source"] != "poster":
            assert " ".join(f"{score:.3f}" for score in entry["scores"]) in article
