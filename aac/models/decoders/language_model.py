"""A pre-trained language model from `transformers` as the decoder."""

from functools import partial
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from aac.errors import InputError
from aac.models.decoders.contract import Decoder, Memory, State, padded
from aac.models.decoders.quicker import Head, ends_with_head, input_of, replace_layers, share_keys
from aac.models.decoders.transformer import sinusoids
from aac.models.hub import HubModel
from aac.models.subwords import Subwords
from aac.runtime.device import send

PREFIX_FRAMES = 32
AUDIO_SCALE = 0.2
"""The standard deviation of the audio at first, near that of the text which these models expect."""


def build(hub: HubModel, weights: str, tune: str, rank: int, **audio: Any) -> "LanguageModel":
    model = _load(hub, weights)
    if crossing := model.config.is_encoder_decoder:
        text_encoder = model.get_encoder()  # The audio takes its place.
        for name in dict(text_encoder.named_children()):
            delattr(text_encoder, name)
    model.requires_grad_(tune == "all")
    if tune == "lora":
        _add_lora(model, rank)
    replace_layers(model)
    return (CrossAttention if crossing else Prefix)(model, Subwords(hub).lead, **audio)


class LanguageModel(Decoder):
    """Its state dict holds only the weights that train. The others come from its source."""

    def __init__(self, model: Any, lead: list[int], dim: int, pool: int, positions: bool) -> None:
        super().__init__()
        self.model, self.lead, self.pool, self.positions = model, lead, pool, positions
        self.output = (
            Head(model.get_output_embeddings()) if ends_with_head(model) else nn.Identity()
        )
        self.norm, self.projection = nn.LayerNorm(dim), nn.Linear(dim, self.embedding.embedding_dim)
        nn.init.normal_(self.projection.weight, std=AUDIO_SCALE * dim**-0.5)
        nn.init.zeros_(self.projection.bias)
        trained = {name for name, value in self.named_parameters() if value.requires_grad}
        self._unsaved = self.state_dict().keys() - trained  # Second names of tied weights too.
        self.register_state_dict_post_hook(_leave_out_frozen)
        self.register_load_state_dict_pre_hook(_keep_frozen)

    @property
    def embedding(self) -> Any:
        return self.model.get_input_embeddings()

    def projected(self, frames: Tensor, lengths: list[int], pool: int) -> list[Tensor]:
        """Each clip's (time, the model's width), averaged to `pool` frames unless that is 0."""
        clips = [_pooled(clip, pool) if pool else clip for clip in frames.split(lengths)]
        lengths, x = [len(clip) for clip in clips], self.norm(torch.cat(clips))
        if self.positions:
            places = torch.cat([torch.arange(length) for length in lengths])
            x = x + sinusoids(send(places, x.device), x.shape[1])
        return list(self.projection(x).split(lengths))

    def forward(self, tokens: Tensor, memory: Memory, state: State) -> tuple[Tensor, State]:
        clips, captions, length = tokens.shape
        ids = tokens.flatten(0, 1)
        if self.lead and not state:
            ids = torch.cat([ids.new_tensor(self.lead).expand(len(ids), -1), ids], 1)
        hidden, state = self.read(ids, memory, captions, state)
        return hidden[:, -length:].unflatten(0, (clips, captions)), state

    def read(
        self, ids: Tensor, memory: Memory, captions: int, state: State
    ) -> tuple[Tensor, State]:
        """What `output` takes for (clips x captions, length) tokens; the keys and values so far."""
        raise NotImplementedError

    def run(self, **inputs: Any) -> Tensor:
        """Up to the output layer where that is possible, so that padding need not pass it."""
        whole = partial(self.model, **inputs, use_cache=True)
        if isinstance(self.output, Head):
            return input_of(self.model.get_output_embeddings(), whole)
        return whole().logits


class CrossAttention(LanguageModel):
    """For an encoder-decoder model, such as BART or T5."""

    def __init__(self, model: Any, lead: list[int], **audio: Any) -> None:
        super().__init__(model, lead, **audio)
        self.shares_keys = share_keys(model)

    @property
    def embedding(self) -> Any:
        return self.model.get_decoder().get_input_embeddings()

    def build_memory(self, frames: Tensor, lengths: list[int]) -> Memory:
        """The audio, its padding, and its keys and values, which all captions of a clip share."""
        audio, padding = padded(self.projected(frames, lengths, self.pool))
        cache = EncoderDecoderCache(_cache([]), _cache([]))
        self.model.get_decoder()(
            input_ids=audio.new_zeros(len(audio), 1, dtype=torch.long),  # Any token will do.
            encoder_hidden_states=audio,
            encoder_attention_mask=~padding,
            cache=cache,
            use_cache=True,
        )
        return [audio, padding, *_tensors(cache.cross_attention_cache)]

    def read(
        self, ids: Tensor, memory: Memory, captions: int, state: State
    ) -> tuple[Tensor, State]:
        audio, padding, *heard = memory
        if not self.shares_keys:
            heard = [tensor.repeat_interleave(captions, 0) for tensor in heard]
        shape_only, said = audio[:1].expand(len(ids), -1, -1), _cache(state)
        hidden = self.run(
            encoder_outputs=BaseModelOutput(shape_only),
            attention_mask=~padding.repeat_interleave(captions, 0),
            decoder_input_ids=ids,
            cache=EncoderDecoderCache(said, _cache(heard)),
        )
        return hidden, _tensors(said)


class Prefix(LanguageModel):
    """For a decoder-only model, such as GPT-2. All prefixes are equally long, so none is padded."""

    def build_memory(self, frames: Tensor, lengths: list[int]) -> Memory:
        """The keys and values of the prefix, which all captions of a clip share."""
        prefix = torch.stack(self.projected(frames, lengths, self.pool or PREFIX_FRAMES))
        cache = _cache([])
        self.model.base_model(inputs_embeds=prefix, cache=cache, use_cache=True)
        return _tensors(cache)

    def read(
        self, ids: Tensor, memory: Memory, captions: int, state: State
    ) -> tuple[Tensor, State]:
        cache = _cache(state or [tensor.repeat_interleave(captions, 0) for tensor in memory])
        return self.run(input_ids=ids, cache=cache), _tensors(cache)


def _load(hub: HubModel, weights: str) -> Any:
    transformers.logging.disable_progress_bar()
    config = hub.load(transformers.AutoConfig)
    kind: Any = transformers.AutoModelForCausalLM
    kinds = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if config.is_encoder_decoder:
        kind = transformers.AutoModelForSeq2SeqLM
        kinds = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
    # BERT and its like load as causal models too, but would see the words that they must predict.
    masked = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if type(config) not in kinds or (masked and not config.is_encoder_decoder):
        raise InputError(
            f"{hub.name} is a {config.model_type} model, which does not write text from "
            "text. Choose a language model such as BART, T5 or GPT-2."
        )
    if weights == "none":
        return kind.from_config(config, dtype=torch.float32, trust_remote_code=False)
    # On a GPU, `use_kernels` would download compiled code from the hub and run it.
    model, loading = hub.load(
        kind, dtype=torch.float32, use_kernels=False, output_loading_info=True
    )
    if missing := sorted(loading["missing_keys"]):
        raise InputError(f"{hub.name} lacks {len(missing)} weights, such as {missing[0]}.")
    return model


def _add_lora(model: Any, rank: int) -> None:
    from peft import LoraConfig, inject_adapter_in_model

    transposed = any(isinstance(layer, transformers.Conv1D) for layer in model.modules())
    config = LoraConfig(
        r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed
    )
    inject_adapter_in_model(config, model)


def _leave_out_frozen(decoder: LanguageModel, state: dict, prefix: str, *_: Any) -> None:
    for name in decoder._unsaved:
        del state[prefix + name]


def _keep_frozen(decoder: LanguageModel, state: dict, prefix: str, *_: Any) -> None:
    for name, value in decoder.model.state_dict(prefix="model.").items():
        if name in decoder._unsaved:
            state[prefix + name] = value


def _pooled(clip: Tensor, count: int) -> Tensor:
    """As adaptive average pooling, whose own gradient is not deterministic on a GPU."""
    edges, frames = torch.arange(count + 1)[:, None] * len(clip), torch.arange(len(clip)) * count
    inside = (frames + count > edges[:-1]) & (frames < edges[1:])
    return send(inside / inside.sum(1, keepdim=True), clip.device).to(clip.dtype) @ clip


def _cache(tensors: list[Tensor]) -> DynamicCache:
    cache = DynamicCache()
    for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        cache.update(keys[:, :, :0], values[:, :, :0], layer)  # Given all, it would copy them.
        cache.layers[layer].keys, cache.layers[layer].values = keys, values
    return cache


def _tensors(cache: Any) -> list[Tensor]:
    return [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
