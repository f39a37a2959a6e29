"""CIDEr-D (Vedantam et al. 2015)."""

from pathlib import Path

from aac.parts.metric import Metric, References, Score


class Cider(Metric):
    title = "CIDEr-D"
    program = "aac-ablations (tested against aac-metrics 0.5.4)"
    quick = True
    compares_clips = True  # It weighs an n-gram by how few clips have it.

    def score(self, candidates: list[str], references: References, audio: list[Path]) -> Score:
        from aac.metrics.ngrams import NGrams

        return Score.mean(NGrams(candidates, references).cider())
