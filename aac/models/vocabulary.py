"""Words as numbers, and their Word2Vec embeddings (section 4.1)."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np

from aac.text import FUNCTION_WORDS, join, tokenize

SPECIALS = ("<pad>", "<start>", "<end>", "<unknown>")
PAD, START, END, UNKNOWN = range(len(SPECIALS))
OTHER_START = "<start "
"""How the start token of a further corpus begins. No word has a space in it."""


class Vocabulary:
    """A tokeniser with one token for each word. A decoder may bring a subclass of its own."""

    pad, start, end = PAD, START, END
    banned: Sequence[int] = (PAD, START, UNKNOWN)
    """The tokens that no caption may hold."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = list(words)
        self.ids = {word: index for index, word in enumerate(self.words)}
        self._starts = [i for word, i in self.ids.items() if word.startswith(OTHER_START)]
        self.banned = (*self.banned, *self._starts)

    @classmethod
    def of(cls, captions: Iterable[str]) -> Self:
        words = {word for caption in captions for word in tokenize(caption)}
        return cls([*SPECIALS, *sorted(words - set(SPECIALS))])

    def extended(self, captions: Iterable[str], corpora: Iterable[str]) -> "Vocabulary":
        """With the new words and these corpora's start tokens at the end, so that no id changes."""
        starts = sorted({f"{OTHER_START}{name}>" for name in corpora if name})
        return Vocabulary(dict.fromkeys([*self.words, *Vocabulary.of(captions).words, *starts]))

    def start_of(self, corpus: str) -> int:
        return self.ids[f"{OTHER_START}{corpus}>"] if corpus else self.start

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, caption: str) -> list[int]:
        return [self.start, *(self.ids.get(word, UNKNOWN) for word in tokenize(caption)), END]

    def encode_from(self, corpus: str, caption: str) -> list[int]:
        """As `encode`, with that corpus' start token."""
        return [self.start_of(corpus), *self.encode(caption)[1:]]

    def decode(self, ids: Iterable[int]) -> str:
        return join(self.words[i] for i in ids if i >= len(SPECIALS) and i not in self._starts)

    @cached_property
    def repeatable(self) -> list[bool]:
        """For each token, whether `beam.ban_repeats` lets it occur twice in a caption."""
        return [word in FUNCTION_WORDS for word in self.words]


def word2vec(
    captions: list[str],
    dim: int,
    epochs: int,
    seed: int,
    on_epoch: Callable[[], None] = lambda: None,
) -> np.ndarray:
    """(words, dim) embeddings, in the order of `Vocabulary.of(captions)`."""
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    class Reporter(CallbackAny2Vec):
        def on_epoch_end(self, model: Word2Vec) -> None:
            on_epoch()

    vocabulary = Vocabulary.of(captions)
    sentences = [[vocabulary.words[i] for i in vocabulary.encode(text)] for text in captions]
    model = Word2Vec(
        sentences,
        vector_size=dim,
        min_count=1,
        epochs=epochs,
        seed=seed,
        callbacks=[Reporter()],
        workers=1,  # more threads would not give the same vectors twice
    )
    vectors = np.zeros((len(vocabulary), dim), np.float32)
    vectors[[vocabulary.ids[word] for word in model.wv.index_to_key]] = model.wv.vectors
    return vectors
