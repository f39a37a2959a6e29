"""FENSE (Zhou et al. 2022): similarity of sentences, with a penalty for fluency errors."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from aac.data.download import fetch
from aac.errors import InputError
from aac.parts.metric import Metric, References, Score

SENTENCE_MODEL = "sentence-transformers/paraphrase-TinyBERT-L6-v2"
DETECTOR = "echecker_clotho_audiocaps_base.ckpt"
DETECTOR_URL = f"https://github.com/blmoistawinde/fense/releases/download/V0.1/{DETECTOR}"
DETECTOR_SHA256 = "1a719f090af70614bbdb9f9437530b7e133c48cfa4a58d964de0d47fc974a2fa"
DEVICE = "cpu"  # The GPUs are busy with training.
PENALTY = 0.9
"""The share of its score that a caption with a fluency error loses."""


class Fense(Metric):
    title = "FENSE"
    program = "aac-metrics 0.5.4"
    needs = ("sbert_sim", "fer")

    def combine(self, scores: dict[str, Score]) -> Score:
        return penalized(scores["sbert_sim"], scores["fer"])


class SentenceSimilarity(Metric):
    title = "Sentence-BERT similarity"
    program = Fense.program

    def prepare(self, references: References) -> None:
        references.keep(_similarity)

    def score(self, candidates: list[str], references: References, audio: list[Path]) -> Score:
        _, clips = references.keep(_similarity)(candidates, references)
        return Score.mean(clips["sbert_sim"])


class FluencyErrors(Metric):
    """1 for a caption with an error, and otherwise 0. Lower is better, so tables leave it out."""

    title = "fluency errors"
    program = Fense.program

    def prepare(self, references: References) -> None:
        references.keep(_detector)

    def score(self, candidates: list[str], references: References, audio: list[Path]) -> Score:
        _, clips = references.keep(_detector)(candidates)
        return Score.mean(clips["fer"])


def penalized(score: Score, errors: Score) -> Score:
    pairs = zip(score.clips, errors.clips, strict=True)
    return Score.mean(value * (1 - PENALTY * error) for value, error in pairs)


def _similarity() -> Callable:
    from aac_metrics.functional.sbert_sim import sbert_sim
    from sentence_transformers import SentenceTransformer

    try:
        model = SentenceTransformer(SENTENCE_MODEL, device=DEVICE)
    except OSError as error:
        raise InputError(f"Cannot load {SENTENCE_MODEL}: {error}".splitlines()[0]) from error
    return partial(sbert_sim, sbert_model=model, device=DEVICE)


def _detector() -> Callable:
    """aac-metrics' own loader would keep a download that was cut off."""
    import torch
    from aac_metrics.functional.fer import BERTFlatClassifier, fer

    path = fetch(DETECTOR_URL, DETECTOR, f"sha256:{DETECTOR_SHA256}")
    saved = torch.load(path, map_location=DEVICE, weights_only=True)
    del saved["state_dict"]["encoder.embeddings.position_ids"]  # BERT no longer stores this.
    with torch.random.fork_rng(devices=[]):
        detector = BERTFlatClassifier(saved["model_type"], saved["num_classes"])
    detector.load_state_dict(saved["state_dict"])
    return partial(fer, echecker=detector, device=DEVICE)
