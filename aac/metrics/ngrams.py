"""The arithmetic of BLEU and CIDEr-D, on sparse matrices of n-gram counts.

Both metrics clip a count with min(a, b). That equals the number of k >= 1 for which a >= k and
b >= k, so each k takes one sparse product.
"""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
from scipy.sparse import csr_array, diags_array

ORDER = 4
SIGMA = 6.0
"""The width of CIDEr-D's length penalty, in words."""
SCALE = 10.0


class NGrams:
    """Candidates and each clip's references, as tokens joined by spaces."""

    def __init__(self, candidates: Sequence[str], references: Sequence[Sequence[str]]) -> None:
        captions = [caption.split() for caption in chain(candidates, *references)]
        lengths = np.array(list(map(len, captions)))
        self._own_lengths, self._lengths = np.split(lengths, [len(candidates)])
        self._sizes = np.array(list(map(len, references)))
        self._clip = np.repeat(np.arange(len(references)), self._sizes)
        self._in_clip = _one_hot(self._clip).T.tocsr()
        self._counts = [
            (counts[: len(candidates)], counts[len(candidates) :])
            for counts in _counts(list(chain(*captions)), lengths)
        ]

    def bleu_counts(self) -> np.ndarray:
        """(clips, 10): the matched 1- to 4-grams, the candidate's 1- to 4-grams, its length, and
        the closest length of a reference. Of two equally close lengths, the shorter counts."""
        matched = np.zeros((len(self._sizes), ORDER))
        for order, (own, theirs) in enumerate(self._counts):
            for k in _levels(theirs):
                matched[:, order] += (own >= k).multiply(self._in_clip @ (theirs >= k) > 0).sum(1)
        distance = abs(self._lengths - self._own_lengths[self._clip])
        first = self._sizes.cumsum() - self._sizes
        closest = self._lengths[np.lexsort((self._lengths, distance, self._clip))[first]]
        proposed = np.maximum(0, self._own_lengths[:, None] - np.arange(ORDER))
        return np.c_[matched, proposed, self._own_lengths, closest]

    def cider(self) -> np.ndarray:
        """(clips,) CIDEr-D, with one candidate per clip."""
        similarity = sum(own[self._clip].multiply(theirs).sum(1) for own, theirs in self._factors())
        penalty = _penalty(self._own_lengths[self._clip] - self._lengths)
        return self._in_clip @ (similarity * penalty)

    def constant_cider(self) -> np.ndarray:
        """(candidates,) corpus CIDEr-D of systems that give one candidate to all clips.

        The penalty depends only on lengths, so references of the same length are summed first.
        """
        lengths, group = np.unique(self._lengths, return_inverse=True)
        groups = _one_hot(group) / len(self._sizes)
        similarity = sum((own @ (theirs.T @ groups)).toarray() for own, theirs in self._factors())
        return (similarity * _penalty(self._own_lengths[:, None] - lengths)).sum(1)

    def _factors(self) -> Iterator[tuple[csr_array, csr_array]]:
        """Pairs of (candidates, n-grams) and (references, n-grams) matrices. The dot products of
        their rows add up to a reference's share of CIDEr-D, before the length penalty."""
        share = SCALE / ORDER / self._sizes[self._clip]
        for own, theirs in self._counts:
            frequencies = (self._in_clip @ theirs > 0).sum(0)
            squares = np.log(len(self._sizes) / np.maximum(1, frequencies)) ** 2  # IDF squared
            own_scale = diags_array(_inverse_norms(own, squares))
            scale = diags_array(share * _inverse_norms(theirs, squares))
            weighted = scale @ theirs @ diags_array(squares)
            for k in _levels(theirs):
                yield own_scale @ (own >= k), weighted.multiply(theirs >= k)


def _counts(text: list[str], lengths: np.ndarray) -> Iterator[csr_array]:
    """For each order, a (captions, n-grams) matrix. `text` holds all captions end to end."""
    # Sorted columns fix the order of each sum, so that other captions cannot change its rounding.
    ids = {word: index for index, word in enumerate(sorted(set(text)))}
    words = np.array([ids[word] for word in text])
    caption = np.repeat(np.arange(len(lengths)), lengths)
    end = lengths.cumsum()[caption]
    start, ngram = np.arange(len(words)), np.zeros_like(words)
    for offset in range(ORDER):
        fits = start + offset < end[start]
        start = start[fits]
        extended = ngram[fits] * len(words) + words[start + offset]
        distinct, ngram = np.unique(extended, return_inverse=True)
        shape = (len(lengths), len(distinct))
        yield csr_array((np.ones(len(start)), (caption[start], ngram)), shape=shape)


def _levels(counts: csr_array) -> range:
    return range(1, int(counts.data.max(initial=0)) + 1)


def _inverse_norms(counts: csr_array, squares: np.ndarray) -> np.ndarray:
    norms = np.sqrt(counts.power(2) @ squares)
    return np.divide(1, norms, out=np.zeros_like(norms), where=norms > 0)


def _penalty(difference: np.ndarray) -> np.ndarray:
    return np.exp(-(difference**2) / (2 * SIGMA**2))


def _one_hot(columns: np.ndarray) -> csr_array:
    return csr_array((np.ones(len(columns)), (np.arange(len(columns)), columns)))
