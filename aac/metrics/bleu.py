"""BLEU-1 to BLEU-4 (Papineni et al. 2002)."""

from functools import lru_cache
from math import e
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from aac.metrics.cider import Cider
from aac.parts.metric import Metric, References, Score

if TYPE_CHECKING:
    from numpy import ndarray


class Bleu1(Metric):
    title = "BLEU-1"
    program = Cider.program
    family = "translation"
    quick = True
    order: ClassVar[int] = 1

    def score(self, candidates: list[str], references: References, audio: list[Path]) -> Score:
        counts, n = _counts(tuple(candidates), tuple(map(tuple, references))), self.order
        return Score(float(_bleu(counts.sum(0), n)), list(_bleu(counts, n)), list(terms(counts, n)))


class Bleu2(Bleu1):
    title, order = "BLEU-2", 2


class Bleu3(Bleu1):
    title, order = "BLEU-3", 3


class Bleu4(Bleu1):
    title, order = "BLEU-4", 4


def terms(counts: "ndarray", n: int) -> "ndarray":
    """(..., clips) leave-one-clip-out pseudo-values of BLEU-n, whose mean is the corpus score."""
    total = counts.sum(-2, keepdims=True)
    without = _bleu(total - counts, n)
    return _bleu(total, n) + (counts.shape[-2] - 1) * (without.mean(-1, keepdims=True) - without)


def _bleu(counts: "ndarray", n: int) -> "ndarray":
    """BLEU-n from (..., 10) counts, of single clips or summed over clips."""
    above, below = counts + 1e-15, counts + 1e-9  # The reference tools avoid zeros in this way.
    precision = (above[..., :n] / below[..., 4 : 4 + n]).prod(-1) ** (1 / n)
    return precision * e ** (1 - below[..., -1] / above[..., -2]).clip(max=0)


@lru_cache(maxsize=1)  # The four orders share one count.
def _counts(candidates: tuple[str, ...], references: tuple[tuple[str, ...], ...]) -> "ndarray":
    from aac.metrics.ngrams import NGrams

    return NGrams(candidates, references).bleu_counts()
