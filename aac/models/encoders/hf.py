"""Any audio encoder of `transformers`, as blocks: its front end and stem, and then each layer.

Between blocks, a clip is (windows, tokens + 1, channels). The added row holds the share of each
window that the clip fills, so that the last block can drop the frames of the padding.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import AutoConfig, AutoFeatureExtractor, AutoModel

from aac.errors import InputError
from aac.models.encoders import hf_families as families
from aac.models.encoders.contract import Encoder
from aac.models.encoders.hf_layers import Reached, divide, last_hidden
from aac.models.encoders.per_clip import PerClip
from aac.models.hub import HubModel

WITHOUT_MASKING = {
    "apply_spec_augment": False,
    "mask_time_prob": 0.0,
    "mask_feature_prob": 0.0,
    "layerdrop": 0.0,
    "encoder_layerdrop": 0.0,
}
"""Only the study's own settings augment, and no layer is skipped."""
TOWERS = ("audio_model", "audio_tower", "audio_encoder", "speech_encoder")
"""Where a model of several modalities keeps its audio encoder."""


class Stem(nn.Module):
    """Divides (1, samples) into windows, and runs the model on them up to its first layer."""

    def __init__(self, model: nn.Module, extractor: Any, window: float) -> None:
        super().__init__()
        self.model, self.extractor, self.rate = model, extractor, extractor.sampling_rate
        self.padded = families.fixed_samples(extractor)
        self.longest = min(window * self.rate or math.inf, self.padded or math.inf)

    def forward(self, samples: Tensor) -> Tensor:
        count = max(1, math.ceil(samples.shape[1] / self.longest))
        windows = pad(samples, (0, -samples.shape[1] % count)).view(count, -1)
        inputs = {name: value.to(samples.device) for name, value in self.inputs(windows).items()}
        try:
            hidden = last_hidden(self.model(**inputs))
        except Reached as first_layer:
            hidden = first_layer.hidden
        share = windows.shape[1] / self.padded if self.padded else 1.0
        return pad(hidden.float(), (0, 0, 0, 1), value=share)[None]

    def inputs(self, windows: Tensor) -> dict[str, Tensor]:
        """The front end gets one window at a time, as some treat the rows of a batch unequally."""
        with torch.autocast("cpu", enabled=False):
            each = [
                self.extractor(window, sampling_rate=self.rate, return_tensors="pt")
                for window in windows.cpu().numpy()
            ]
        inputs = {name: torch.cat([one[name] for one in each]) for name in each[0]}
        main, mask = next(iter(inputs)), inputs.pop("attention_mask", None)
        if mask is not None and not self.padded and mask.shape[1] == inputs[main].shape[1]:
            inputs[main] = inputs[main][:, : int(mask[0].sum())]
        return {k: v.float() if v.is_floating_point() else v for k, v in inputs.items()}


class OnTokens(nn.Module):
    """Runs a module on the tokens of all windows, and passes the added row on."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module

    def forward(self, clip: Tensor) -> Tensor:
        hidden = self.module(clip[0, :, :-1].contiguous()).float()
        return torch.cat([hidden, clip[0, :, -1:, :1].expand(-1, 1, hidden.shape[2])], 1)[None]


class Joined(nn.Module):
    """Lays the windows' frames end to end, without those of the padding."""

    def __init__(self, frames: Callable[[Tensor], Tensor], padded: bool) -> None:
        super().__init__()
        self.frames, self.padded = frames, padded

    def forward(self, clip: Tensor) -> Tensor:
        frames = self.frames(clip[0, :, :-1])
        if self.padded:
            filled = clip.detach()[0, 0, -1, 0].item() * frames.shape[1]
            frames = frames[:, : max(1, math.ceil(round(filled, 2)))]
        return frames.flatten(0, 1)[None]


def build(hub: HubModel, pretrained: bool, window: float) -> Encoder:
    with _quietly():
        model = _network(hub, pretrained).eval()
        stem = Stem(model, hub.load(AutoFeatureExtractor), window)
    if stem.padded and window * stem.rate > stem.padded:
        limit = stem.padded / stem.rate
        raise InputError(f"encoder.window = {window}, but {hub.name} takes {limit:g} s at a time.")
    with torch.no_grad():
        probe = stem.inputs(torch.arange(stem.rate).square().div(stem.rate).sin()[None])
        longer = stem.inputs(torch.zeros(1, 2 * stem.rate))
        if not stem.padded and all(probe[name].shape == longer[name].shape for name in probe):
            raise InputError(
                f"The front end of {hub.name} pads or cuts clips to a length that the toolkit "
                "does not know. Load the model in a part of your own: see docs/extending.md."
            )
        layers, channels = divide(model, probe, hub.name)
    blocks: list[list[nn.Module]] = [[stem]]
    blocks.extend([OnTokens(layer)] for layer in layers)
    blocks[-1].append(Joined(families.frames_of(model), bool(stem.padded)))
    encoder = Encoder([PerClip(*modules) for modules in blocks], channels)
    encoder.divisible = bool(layers)
    return encoder.train()


def _network(hub: HubModel, pretrained: bool) -> nn.Module:
    config = hub.load(AutoConfig)
    config._attn_implementation = None  # A repository could name code to download here.
    for each in (config, *(getattr(config, name) for name in config.sub_configs)):
        for name in WITHOUT_MASKING.keys() & vars(each).keys() if each else ():
            setattr(each, name, WITHOUT_MASKING[name])
    if not pretrained:
        return _tower(AutoModel.from_config(config, dtype=torch.float32))
    # On a GPU, `use_kernels` would download compiled code from the hub and run it.
    whole, report = hub.load(
        AutoModel, config=config, dtype=torch.float32, use_kernels=False, output_loading_info=True
    )
    model = _tower(whole)
    prefix = next(name for name, module in whole.named_modules() if module is model)
    if missing := sorted(name for name in report["missing_keys"] if name.startswith(prefix)):
        raise InputError(
            f"{hub.name} lacks {len(missing)} of its encoder's weights, such as {missing[0]!r}."
        )
    return model


def _tower(model: Any) -> nn.Module:
    """The audio encoder of a model that may also have a text encoder or a decoder."""
    for name in TOWERS:
        if isinstance(tower := getattr(model, name, None), nn.Module):
            return tower
    return model.get_encoder() if model.config.is_encoder_decoder else model


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the list of the weights of a task's head, which are rightly left out."""
    logging = transformers.logging
    before = logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(before)
