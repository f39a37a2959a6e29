"""ROUGE-L (Lin 2004)."""

from pathlib import Path

from aac.parts.metric import Metric, References, Score


class Rouge(Metric):
    title = "ROUGE-L"
    program = "pycocoevalcap 1.2"
    family = "translation"
    quick = True

    def score(self, candidates: list[str], references: References, audio: list[Path]) -> Score:
        from pycocoevalcap.rouge import rouge

        return Score.mean(map(rouge.Rouge().calc_score, ([c] for c in candidates), references))
