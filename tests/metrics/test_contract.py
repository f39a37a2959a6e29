"""Users' metrics, and what happens to the other metrics when one fails."""

import re
from importlib.metadata import version
from math import inf, nan
from pathlib import Path

import numpy as np
import pytest

from aac.errors import InputError
from aac.metrics import EXTRAS, METRICS, Metric, Score, Scorer, metric, unavailable

REFERENCES = [["A dog barks.", "Dogs bark"], ["Rain falls."]]
CANDIDATES = ["A dog BARKS!", "rain"]
NAMES = ["dog.wav", "rain.wav"]
OWN = """
from aac.metrics import Metric
from aac.metrics.cider import Cider

class Bytes(Metric):
    listens = True
    weight: float = 1.0

    def score(self, candidates, references, audio):
        return [self.weight * path.stat().st_size for path in audio]

class MyCider(Cider):
    pass
"""


def own(score=None, **attributes):
    members = {"__module__": __name__, "score": lambda _, *inputs: score(*inputs), **attributes}
    return type("Own", (Metric,), members)(kind="mine:Own")


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "own_metrics.py").write_text(OWN)
    monkeypatch.syspath_prepend(tmp_path)


def test_a_users_metric_has_settings_and_listens_to_the_audio(plugin, tmp_path):
    for name, size in zip(NAMES, [3, 5], strict=True):
        (tmp_path / name).write_bytes(bytes(size))
    scorer = Scorer(REFERENCES, [tmp_path / name for name in NAMES])
    scores = scorer.score(CANDIDATES, {"size": metric("own_metrics:Bytes", weight=2.0)})
    assert scores == {"size": Score(8, [6, 10], [6, 10])}
    with pytest.raises(InputError, match="listens to the audio, and no audio was given"):
        Scorer(REFERENCES).score(CANDIDATES, ["own_metrics:Bytes"])


@pytest.mark.parametrize("name", ["Bytes", "MyCider"])
def test_a_users_metric_is_credited_to_its_import_path(plugin, name):
    found = metric(f"own_metrics:{name}")
    assert (found.title, found.computed_by()) == (name, f"own_metrics:{name}")
    assert type(found)(kind="mine").computed_by() == f"own_metrics:{name}"


def test_the_credits_name_the_versions_that_are_installed():
    credits = {name: metric(name).computed_by() for name in METRICS + EXTRAS}
    assert credits["fense"] == f"aac-metrics {version('aac-metrics')}"
    assert credits["fense"] in credits["cider_d"]
    assert credits["rouge_l"] == f"pycocoevalcap {version('pycocoevalcap')}"


def test_a_metric_gets_tokens_and_cannot_change_them_for_other_metrics():
    def destructive(candidates, references, audio):
        assert (candidates, references[0][0], audio) == (["a dog barks", "rain"], "a dog barks", [])
        candidates.reverse()
        references[0].clear()
        return np.ones(2, np.float32)

    scorer = Scorer(REFERENCES, NAMES)
    before = scorer.score(CANDIDATES, ["rouge_l"])
    after = scorer.score(CANDIDATES, {"mine": own(destructive), "rouge_l": metric("rouge_l")})
    assert after == {"mine": Score(1, [1, 1], [1, 1]), **before}


@pytest.mark.parametrize(
    ("score", "cause"),
    [
        (lambda *_: [1, nan], "gave nan for clip rain.wav"),
        (lambda *_: Score(inf, [1, 1], [1, 1]), "gave inf for the corpus"),
        (lambda *_: [1], "gave 1 values for 2 clips"),
        (lambda *_: 0.5, "gave 0.5, which is not a list"),
        (lambda *_: {0: 0.5, 1: 0.5}, "not a list"),
        (lambda *_: ["good", "bad"], "could not convert"),
        (lambda *_: 1 / 0, r"ZeroDivisionError.*test_contract.py, line \d+"),
    ],
)
def test_a_faulty_metric_is_named_and_the_others_are_scored(score, cause):
    scorer = Scorer(REFERENCES, names=NAMES)
    metrics = {"mine": own(score), "bleu_1": metric("bleu_1")}
    scores, reasons = scorer.score_all(CANDIDATES, metrics)
    assert list(scores) == ["bleu_1"]
    assert "metric mine" in reasons["mine"]
    with pytest.raises(InputError, match=cause):
        scorer.score(CANDIDATES, metrics)


def test_a_metric_is_combined_from_the_scores_that_it_needs():
    double = own(needs=("rouge_l",), combine=lambda _, s: [2 * x for x in s["rouge_l"].clips])
    scores = Scorer(REFERENCES).score(["dogs bark", "wind"], {"double": double})
    assert scores == {"double": Score(1, [2, 0], [2, 0])}


def test_known_scores_are_not_computed_again(no_java):
    known = {"cider_d": Score.mean([1, 2]), "spice": Score.mean([0, 1])}
    found = Scorer(REFERENCES).score_all(CANDIDATES, ["spider"], known)
    assert found == ({"spider": Score.mean([0.5, 1.5])}, {})


def test_what_a_metric_keeps_is_built_once_and_closed_with_the_scorer():
    events = []

    class Model:
        def __init__(self):
            events.append("built")

        def close(self):
            events.append("closed")

    metrics = {"mine": own(lambda _, references, audio: references.keep(Model) and [0, 0])}
    with Scorer(REFERENCES) as scorer:
        scorer.score(CANDIDATES, metrics)
        scorer.score(CANDIDATES, metrics)
        assert events == ["built"]
    assert events == ["built", "closed"]


def test_a_metric_says_why_it_cannot_be_scored_here():
    def check(_):
        raise InputError("Install CLAP.")

    metrics = {"mine": own(lambda *_: [0, 0], check=check)}
    scorer = Scorer(REFERENCES)
    assert unavailable(metrics) == scorer.prepare_all(metrics) == {"mine": "Install CLAP."}
    assert scorer.score_all(CANDIDATES, metrics) == ({}, {"mine": "Install CLAP."})


def test_cider_and_what_needs_it_are_unavailable_for_a_single_clip():
    reasons = unavailable(["bleu_4", "cider_d", "spider"], clips=1)
    assert list(reasons) == ["cider_d", "spider"]
    assert all("single clip" in reason for reason in reasons.values())


@pytest.mark.parametrize(
    ("metrics", "message"),
    [
        ({"spice": own()}, "spice is a built-in metric. Give mine:Own another name"),
        ({"loop": own(needs=("loop",))}, "needs itself: loop -> loop"),
        ({"mine": own(needs=("cider",))}, "Did you mean 'cider_d'"),
        (["math:sqrt"], "is not a metric"),
    ],
)
def test_a_wrong_choice_of_metrics_is_refused(metrics, message):
    with pytest.raises(InputError, match=message):
        Scorer(REFERENCES).score_all(CANDIDATES, metrics)


@pytest.mark.parametrize(
    ("references", "candidate", "whose"),
    [(["rain " * 101], "rain", "a reference"), (["rain"], "rain " * 101, "the caption")],
)
def test_a_long_caption_stops_only_spice_and_spider(monkeypatch, references, candidate, whose):
    monkeypatch.setattr("aac.metrics.java.java_home", str)
    scorer = Scorer([["a dog"], references], names=NAMES)
    scores, reasons = scorer.score_all(["a dog", candidate], ["spider", "spice", "cider_d"])
    assert list(scores) == ["cider_d"]
    assert reasons["spider"] == reasons["spice"]
    assert f"{whose} of clip rain.wav has 101" in reasons["spice"]


def test_the_examples_in_the_docs_run(capsys):
    page = (Path(__file__).parents[2] / "docs" / "metrics.md").read_text(encoding="utf-8")
    for code in re.findall("```python\n(.*?)```", page, re.DOTALL):
        exec(code, {"__name__": __name__})
    assert capsys.readouterr().out.endswith("\n0.75\n")
