"""The built-in adapters, decoders and decoding methods."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from aac.parts.base import Share, Size
from aac.parts.decoder import Adapter, Decoder, Decoding


class Mlp(Adapter):
    factory = "aac.models.adapters:Mlp"


class Projection(Adapter):
    factory = "aac.models.adapters:Projection"


class Layered(Decoder):
    word2vec = True

    layers: Size = 2
    """Number of layers."""
    dropout: Share = 0.2
    """Dropout throughout the decoder."""


class Transformer(Layered):
    factory = "aac.models.decoders.transformer:Transformer"

    heads: Size = 4
    """Attention heads. They must divide `decoder.dim`."""
    ffn: Size = 2048
    """Width of the feed-forward layers."""
    positions: bool = False
    """Add sinusoidal positions to the encoder's output."""
    activation: Literal["relu", "gelu"] = "relu"
    """Of the feed-forward layers."""
    init: Literal["scaled", "torch"] = "scaled"
    """How the weights start. With `torch`, as in the DCASE 2024 baseline, random embeddings have
    variance 1 instead of 1 / dim, and all layers start equal."""

    @model_validator(mode="after")
    def _heads_divide(self) -> Self:
        if self.dim % self.heads:
            raise ValueError(f"dim = {self.dim} must be a multiple of heads = {self.heads}")
        return self


class Recurrent(Layered):
    factory = "aac.models.decoders.gru:Recurrent"


class Beam(Decoding):
    factory = "aac.models.generation:beam_search"

    size: Annotated[int, Field(ge=1, le=64)] = 3
    """Hypotheses kept per clip."""
    normalize: bool = False
    """Rank finished captions by their mean log-probability instead of its sum."""
    ban_repeats: bool = False
    """Never repeat a content word."""
