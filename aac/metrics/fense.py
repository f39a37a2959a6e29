"""FENSE (Zhou et al. 2022): similarity of sentences, with a penalty for fluency errors."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from aac.errors import InputError
from aac.parts.metric import Metric, References, Score

SENTENCE_MODEL = "sentence-transformers/paraphrase-TinyBERT-L6-v2"
DETECTOR = "echecker_clotho_audiocaps_base.ckpt"
DETECTOR_URL = f"https://github.com/blmoistawinde/fense/releases/download/V0.1/{DETECTOR}"
DETECTOR_SHA256 = "1a719f090af70614bbdb9f9437530b7e133c48cfa4a58d964de0d47fc974a2fa"
DEVICE = "cpu"
"""The GPUs are busy with training."""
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
        _load(references, _similarity, SENTENCE_MODEL)

    def score(self, candidates: list[str], references: References, audio: list[Path]) -> Score:
        _, clips = _load(references, _similarity, SENTENCE_MODEL)(candidates, references)
        return Score.mean(clips["sbert_sim"])


class FluencyErrors(Metric):
    """1 for a caption with an error, and otherwise 0. Lower is better, so tables leave it out."""

    title = "fluency errors"
    program = Fense.program

    def prepare(self, references: References) -> None:
        _load(references, _detector, DETECTOR)

    def score(self, candidates: list[str], references: References, audio: list[Path]) -> Score:
        _, clips = _load(references, _detector, DETECTOR)(candidates)
        return Score.mean(clips["fer"])


def penalized(score: Score, errors: Score) -> Score:
    pairs = zip(score.clips, errors.clips, strict=True)
    return Score.mean(value * (1 - PENALTY * error) for value, error in pairs)


def _load(references: References, build: Callable[[], Callable], model: str) -> Callable:
    try:
        return references.keep(build)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"The model {model} could not be loaded ({cause}). Run again with a network."
        ) from error


def _similarity() -> Callable:
    from aac_metrics.functional.sbert_sim import sbert_sim
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(SENTENCE_MODEL, device=DEVICE)
    return partial(sbert_sim, sbert_model=model, device=DEVICE)


def _detector() -> Callable:
    """aac-metrics' own loader would keep a download that was cut off. The folder is the same."""
    import pooch
    import torch
    from aac_metrics.functional.fer import BERTFlatClassifier, fer

    folder = os.environ.get("FENSE_DATA", Path(torch.hub.get_dir(), "fense_data"))
    path = pooch.retrieve(DETECTOR_URL, DETECTOR_SHA256, DETECTOR, folder, progressbar=True)
    saved = torch.load(path, map_location=DEVICE, weights_only=True)
    del saved["state_dict"]["encoder.embeddings.position_ids"]  # BERT no longer stores this.
    with torch.random.fork_rng(devices=[]):
        detector = BERTFlatClassifier(saved["model_type"], saved["num_classes"])
    detector.load_state_dict(saved["state_dict"])
    return partial(fer, echecker=detector, device=DEVICE)
