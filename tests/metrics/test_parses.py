"""SPICE's cache of parses and its progress, with a stand-in for Java."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from aac.errors import InputError
from aac.metrics import Scorer, java, spice

WORDS = ["bell", "car", "dog", "rain", "wind"]


@pytest.fixture
def parser(monkeypatch, tmp_path):
    """Records what is parsed. Ctrl-C arrives when it is asked to parse the word `stop_at`."""
    state = SimpleNamespace(parsed=[], stop_at=None)

    def call(_, method, captions, references=None):
        if method == "score":
            return [float(own == theirs) for own, theirs in zip(captions, references, strict=True)]
        if state.stop_at in captions:
            raise KeyboardInterrupt
        state.parsed += captions
        return [[[caption]] for caption in captions]

    monkeypatch.setenv("AAC_CACHE", str(tmp_path))
    monkeypatch.setattr(java, "java_home", str)
    monkeypatch.setattr(java.Jvm, "call", call)
    monkeypatch.setattr(spice, "corenlp_jars", list)
    monkeypatch.setattr(spice, "BATCH", 2)
    return state


def score():
    return Scorer([[word] for word in WORDS]).score(WORDS, ["spice"])["spice"].corpus


def test_an_interrupted_parse_continues_where_it_stopped(parser):
    parser.stop_at = "wind"
    with pytest.raises(KeyboardInterrupt):
        score()
    assert parser.parsed == WORDS[:4]
    parser.stop_at = None
    assert score() == 1
    assert parser.parsed == WORDS


@pytest.mark.parametrize("damage", [b"", b'{"bell": [["be', b"[]", b'{"bell": 1}', b"\xff\x00"])
def test_a_damaged_cache_is_rebuilt(parser, tmp_path, capsys, damage):
    score()
    (path,) = (tmp_path / "spice").glob("*.json")
    path.write_bytes(damage)
    assert score() == score() == 1
    assert parser.parsed == WORDS * 2
    assert capsys.readouterr().err.count(f"{path} was damaged") == 1


def test_the_parse_reports_its_progress(parser, monkeypatch):
    shown = []

    @contextmanager
    def waiting(what, total):
        yield lambda done: shown.append((what, done, total))

    monkeypatch.setattr(spice, "waiting", waiting)
    score()
    assert shown == [("Parsing 5 references for SPICE", done, 5) for done in (2, 4, 5)]


def test_a_failed_download_stops_only_spice_and_is_tried_once(parser, monkeypatch):
    tries = []

    def offline():
        tries.append(1)
        raise InputError("Cannot download the jar.")

    monkeypatch.setattr(spice, "corenlp_jars", offline)
    scorer = Scorer([[word] for word in WORDS])
    scores, reasons = scorer.score_all(WORDS, ["bleu_1", "cider_d", "spice", "spider"])
    assert list(scores) == ["bleu_1", "cider_d"]
    assert reasons == dict.fromkeys(["spice", "spider"], "Cannot download the jar.")
    assert len(tries) == 1
