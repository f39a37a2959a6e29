"""The captioning network (Figure 2): an encoder, an adapter and a decoder."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from pkgutil import resolve_name
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aac.errors import InputError
from aac.models.adapters import Adapter, ClipWise
from aac.models.decoders.contract import Decoder, Memory, Stateless
from aac.models.encoders.contract import Encoder
from aac.models.vocabulary import Vocabulary
from aac.parts.training import WordChange
from aac.runtime.device import send
from aac.settings import Settings

Captions = list[list[int]]
"""The encoded captions of one clip."""
PADDING = -1


def token_grid(captions: list[Captions]) -> Tensor:
    """(clips, captions, length) tokens, with PADDING where there are none."""
    longest = max(len(caption) for clip in captions for caption in clip)
    shape = len(captions), max(map(len, captions)), longest
    grid = np.full(shape, PADDING, np.int64)
    for rows, clip in zip(grid, captions, strict=True):
        for row, ids in zip(rows, clip, strict=False):
            row[: len(ids)] = ids
    return torch.from_numpy(grid)


def build_encoder(settings: Settings, weights: bool = True) -> Encoder:
    """The encoder with the weights that `encoder.weights` names; `none` and `keywords` are random.

    Without `weights` it is the bare architecture, for which nothing is read or downloaded.
    """
    settings = settings if weights else settings.changed({"encoder.weights": "none"})
    part = settings.encoder
    encoder = _checked(part.build_within(settings), part.name, Encoder, "aac.encoders.Encoder")
    if path := part.weights_file():
        resolve_name(part.loader)(encoder, path)
    return encoder


class Model(nn.Module):
    def __init__(self, settings: Settings, encoder: Encoder, vocabulary: Vocabulary) -> None:
        super().__init__()
        vocabulary = settings.decoder.tokenizer() or vocabulary
        self.start, self.end = vocabulary.start, vocabulary.end
        """The tokens that begin and end a caption."""
        self.settings, self.vocabulary = settings, vocabulary
        self.encoder = encoder
        sizes = encoder.channels, settings.decoder.dim, settings.encoder.dropout
        adapter = _checked(settings.adapter.build(*sizes), settings.adapter.kind)
        # Stored models have the adapter's weights under this name.
        self.bridge = adapter if isinstance(adapter, Adapter) else ClipWise(adapter)
        decoder = _checked(settings.decoder.build(len(vocabulary)), settings.decoder.kind)
        self.decoder = decoder if isinstance(decoder, Decoder) else Stateless(decoder)
        self.loss_terms = nn.ModuleDict()
        """The added loss terms that have parameters. Only training fills and uses it."""

    @property
    def adapter(self) -> Adapter:
        return self.bridge

    def build_memory(self, frames: list[Tensor]) -> Memory:
        """Take in the encoder's (time, channels) output for each clip, for decoding in float32."""
        return self.decoder.build_memory(*self.adapter([clip.float() for clip in frames]))

    def predict(
        self, memory: Memory, captions: list[Captions], changes: Sequence[WordChange] = ()
    ) -> tuple[Tensor, Tensor]:
        """The logits and the targets of every real token, clip by clip and caption by caption."""
        tokens = token_grid(captions)
        targets = tokens[..., 1:].flatten()
        real = (targets != PADDING).nonzero().squeeze(1)  # On the host: it waits for no GPU.
        device, given = memory[0].device, tokens[..., :-1] != PADDING
        inputs = send(tokens[..., :-1].where(given, self.vocabulary.pad), device)
        with self._changing_words(changes, send(given, device)) if changes else nullcontext():
            hidden, _ = self.decoder(inputs, memory, [])
        logits = self.decoder.output(hidden.flatten(0, 2).index_select(0, send(real, device)))
        return logits, send(targets[real], device)

    def _changing_words(self, changes: Sequence[WordChange], given: Tensor) -> Any:
        """A context in which the decoder's embeddings pass through these changes."""
        embedding = getattr(getattr(self.decoder, "module", self.decoder), "embedding", None)
        if not isinstance(embedding, nn.Module):
            raise InputError(
                f"To mix word embeddings, {self.settings.decoder.kind} must keep them in a module "
                "named `embedding`."
            )

        def change(_: nn.Module, __: Any, output: Tensor) -> Tensor:
            clips, captions, length = given.shape
            read = output.view(clips, captions, -1, output.shape[-1])
            words = (
                read[:, :, -length:] * given[..., None]
            )  # A decoder may read other tokens first.
            for each in changes:
                words = each(words)
            return torch.cat([read[:, :, :-length], words], 2).view_as(output)

        return embedding.register_forward_hook(change)

    def log_probs(self, tokens: Tensor, memory: Memory) -> Tensor:
        """Score the token that follows (clips, captions, length) tokens: (clips, captions, words).

        Tokens that no caption may hold get minus infinity.
        """
        hidden, _ = self.decoder(tokens, memory, [])
        log_p = self.decoder.output(hidden[:, :, -1]).float().log_softmax(-1)
        log_p[..., [*self.vocabulary.banned]] = -math.inf
        return log_p

    def generate(self, memory: Memory) -> list[str]:
        """A caption for each clip, by the chosen decoding method."""
        method = self.settings.beam
        captions = method.generate(self, memory)
        if len(captions) != len(memory[0]) or not all(isinstance(c, str) for c in captions):
            raise InputError(f"{method.kind} must return a list with one text for each clip.")
        return captions


def _checked(built: Any, name: str, kind: type = nn.Module, title: str = "an nn.Module") -> Any:
    if not isinstance(built, kind):
        raise InputError(f"{name} must return {title}, not {type(built).__name__}.")
    return built
