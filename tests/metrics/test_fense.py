"""The wiring of FENSE, on tiny untrained stand-ins for its two models."""

import hashlib
import re
from importlib import import_module

import pytest
import torch

from aac.data.download import download_path
from aac.errors import InputError
from aac.metrics import Score, Scorer, fense

pytestmark = pytest.mark.slow

REFERENCES = [["A dog barks."], ["Rain falls."]]
CANDIDATES = ["a dog barks", "rain falls"]


@pytest.fixture
def stand_ins(monkeypatch, tmp_path):
    """Installs the models, with a detector that finds an error in every caption or in none."""
    from transformers import BertConfig, BertModel, BertTokenizer

    def install(errors):
        fer = import_module("aac_metrics.functional.fer")
        words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *" ".join(CANDIDATES).split()]
        folder = str(tmp_path / "bert")
        BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(folder)
        BertModel(BertConfig(hidden_size=12, num_hidden_layers=1)).save_pretrained(folder)
        state = fer.BERTFlatClassifier(folder, 6).state_dict()
        state["clf.bias"].fill_(100 if errors else -100)
        state["encoder.embeddings.position_ids"] = torch.arange(512)
        monkeypatch.setenv("AAC_CACHE", str(tmp_path))
        path = download_path(fense.DETECTOR)
        path.parent.mkdir()
        torch.save({"model_type": folder, "num_classes": 6, "state_dict": state}, path)
        monkeypatch.setattr(fense, "DETECTOR_SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
        monkeypatch.setenv("FENSE_DATA", str(path.parent))  # for aac-metrics' own loader
        monkeypatch.setattr(fense, "SENTENCE_MODEL", folder)

    return install


@pytest.mark.parametrize(("errors", "kept"), [(False, 1), (True, 0.1)])
def test_a_fluency_error_costs_nine_tenths_of_the_score(stand_ins, errors, kept):
    stand_ins(errors)
    known = {"spider": Score.mean([0.5, 1])}
    scores, _ = Scorer(REFERENCES).score_all(CANDIDATES, ["fense", "spider_fl"], known)
    assert scores["fense"].clips == pytest.approx([kept, kept], abs=1e-5)
    assert scores["spider_fl"].clips == pytest.approx([0.5 * kept, kept])


def test_fense_equals_that_of_aac_metrics(stand_ins):
    from aac_metrics import functional

    stand_ins(errors=True)
    candidates, references = ["rain", "a dog falls"], [["a dog barks", "a dog"], ["rain falls"]]
    _, clips = functional.fense(
        candidates, references, sbert_model=fense.SENTENCE_MODEL, device="cpu"
    )
    found = Scorer(references).score(candidates, ["fense"])["fense"]
    assert found.clips == pytest.approx(clips["fense"].tolist(), abs=1e-12)


def test_models_that_cannot_be_had_are_named_before_any_scoring(monkeypatch, tmp_path):
    monkeypatch.setattr(fense, "SENTENCE_MODEL", str(tmp_path / "absent"))
    assert re.match("Cannot load .*absent", Scorer(REFERENCES).prepare_all(["fense"])["fense"])
    with pytest.raises(InputError, match=r"Cannot score fense. Cannot load .*absent"):
        Scorer(REFERENCES).score(CANDIDATES, ["fense"])
