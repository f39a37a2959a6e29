"""The contracts of the parts after the encoder: adapter, decoder and decoding method."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field

from aac.parts.base import Part, Size

if TYPE_CHECKING:
    from torch import Tensor, nn


class Adapter(Part):
    scope = "captioning"

    kind: str = "mlp"
    """What maps the encoder's output to the decoder's width: `mlp`, the DCASE 2024 baseline's
    `linear`, or your own as `module:name`."""

    def build(self, channels: int, dim: int, dropout: float) -> "nn.Module":
        """A module from one clip's (1, time, channels) to (1, any time, dim).

        `dropout` is `encoder.dropout`.
        """
        return self._call_factory(channels, dim, dropout, **self.model_dump(exclude={"kind"}))


class Decoder(Part):
    scope = "captioning"
    word2vec: ClassVar[bool] = False
    """Whether the module's `embedding` starts from Word2Vec vectors of the training captions."""

    kind: str = "transformer"
    """The paper's `transformer`, the `gru` of its baseline, a [language model](recipes.md) as
    `hf/<hub id or folder>`, or your own as `module:name`."""
    dim: Size = 192
    """Width of the adapter's output, and of the embeddings and layers unless they are
    pre-trained."""

    def build(self, words: int) -> "nn.Module":
        """A module with `forward(tokens, frames, padding)`, for a vocabulary of `words` tokens.

        It maps (batch, length) tokens, (batch, time, dim) frames and a (batch, time) mask, which is
        true for padding, to the (batch, length, words) logits of each token's next token.
        """
        return self._call_factory(words, **self.model_dump(exclude={"kind"}))

    def tokenizer(self) -> Any:
        """An `aac.models.vocabulary.Vocabulary` to use in place of the training captions' words."""
        return None

    def tokens(self) -> str:
        """A name for its tokeniser. Losses can be compared only where this is the same."""
        return "words"

    def pinned(self) -> dict[str, Any]:
        """Settings for a saved model, with which it finds the weights that it does not hold."""
        return {}


class Decoding(Part):
    scope = "decoding"

    kind: str = "beam"
    """The decoding method: `beam`, `mbr` (sampling with minimum-Bayes-risk reranking), or your own
    as `module:name`."""
    max_words: Annotated[int, Field(ge=1, le=100)] = 30
    """The most tokens in a caption. A language model has more than one token for some words."""
    ensemble: Annotated[int, Field(ge=1, le=32)] = 1
    """How many seeds' models caption together, by averaging their probabilities."""

    def generate(self, model: Any, memory: list["Tensor"]) -> list[str]:
        """A caption for each clip. `model.log_probs(tokens, memory)` scores the next token."""
        return self._call_factory(model, memory, **self.model_dump(exclude={"kind", "ensemble"}))
