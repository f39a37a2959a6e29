"""The built-in adapters, decoders and decoding methods."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from aac.errors import InputError
from aac.files import digest, file_digest
from aac.models.hub import PREFIX, HubModel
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
    """The activation of the feed-forward layers."""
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


class LanguageModel(Decoder):
    factory = "aac.models.decoders.language_model:build"

    weights: Literal["own", "none"] = "own"
    """`none` trains the same network from random weights, which needs `decoder.tune = "all"`."""
    tune: Literal["frozen", "lora", "all"] = "lora"
    """What trains in the language model: nothing, LoRA on all its linear layers, or everything."""
    rank: Annotated[int, Field(ge=1, le=1024)] = 8
    """LoRA's rank. Its alpha is twice this."""
    pool: Annotated[int, Field(ge=0, le=512)] = 0
    """Average each clip down to this many frames. With 0, cross-attention gets all frames, and a
    prefix has 32."""
    positions: bool = False
    """Add sinusoidal positions to the encoder's output."""
    checksum: str = ""
    """A saved model records here the hash of the folder that it needs. Leave it empty."""

    @model_validator(mode="after")
    def _random_weights_train(self) -> Self:
        if self.weights == "none" and self.tune != "all":
            raise ValueError(f'weights = "none" needs tune = "all", not "{self.tune}"')
        return self

    def unused(self) -> set[str]:
        return {"checksum"} if self.tune == "lora" else {"checksum", "rank"}

    @property
    def hub(self) -> HubModel:
        return HubModel(self.kind)

    def build(self, words: int) -> Any:
        return self._call_factory(self.hub, **self.model_dump(exclude={"kind", "checksum"}))

    def tokenizer(self) -> Any:
        if self.checksum and self.checksum != self.pinned().get("checksum"):
            raise InputError(
                f"The files of {self.kind} have changed. This model needs the files that it was "
                "trained with."
            )
        return resolve_name("aac.models.subwords:Subwords")(self.hub)

    def tokens(self) -> str:
        return self.kind

    def pinned(self) -> dict[str, Any]:
        if not (folder := self.hub.folder):
            return {"kind": self.hub.identity()}
        checksum = digest({path.name: file_digest(path) for path in self.files()})
        return {"kind": f"{PREFIX}{folder.absolute()}", "checksum": checksum}

    def files(self) -> list[Path]:
        return self.hub.files()

    def identity(self) -> dict[str, Any]:
        self.hub.check()
        return {"kind": self.hub.identity()}


class Bounded(Decoding):
    min_words: Annotated[int, Field(ge=1, le=100)] = 1
    """The fewest tokens in a caption, unless `beam.max_words` is smaller."""


class MinimumRisk(Bounded):
    factory = "aac.models.minimum_risk:minimum_risk"

    samples: Annotated[int, Field(ge=1, le=512)] = 50
    """Captions sampled per clip. The one that shares most n-grams with the others is kept."""
    temperature: Annotated[float, Field(ge=0.01, le=10)] = 0.5
    """Divides the logits before sampling."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.95
    """Sample from the most likely tokens that together have this probability."""


class Beam(Bounded):
    factory = "aac.models.generation:beam_search"

    size: Annotated[int, Field(ge=1, le=64)] = 3
    """Hypotheses kept per clip."""
    normalize: bool = False
    """Rank finished captions by their mean log-probability instead of its sum."""
    ban_repeats: bool = False
    """Never repeat a content word. With a language model, never repeat its first token."""
