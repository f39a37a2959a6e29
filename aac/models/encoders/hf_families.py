"""What some families of `transformers` models do differently from the rest."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor

KALDI_WINDOW, KALDI_HOP = 400, 160
"""Of AST's front end, in samples."""


def fixed_samples(extractor: Any) -> int:
    """The length to which a front end pads or cuts every clip. 0 if it keeps the clip's own."""
    if type(extractor).__name__ == "ASTFeatureExtractor":
        return KALDI_WINDOW + (extractor.max_length - 1) * KALDI_HOP
    whisper, clap = (getattr(extractor, name, 0) for name in ("n_samples", "nb_max_samples"))
    return whisper or clap


def frames_of(model: Any) -> Callable[[Tensor], Tensor]:
    """A function from the model's (windows, tokens, channels) to (windows, time, channels)."""
    arrange = {"audio-spectrogram-transformer": _ast, "clap_audio_model": _clap}
    return partial(arrange.get(model.config.model_type, _in_order), model.config)


def _in_order(config: Any, tokens: Tensor) -> Tensor:
    return tokens


def _ast(config: Any, tokens: Tensor) -> Tensor:
    """Two class tokens are followed by the patches, band by band."""
    bands = (config.num_mel_bins - config.patch_size) // config.frequency_stride + 1
    return tokens[:, 2:].unflatten(1, (bands, -1)).mean(1)


def _clap(config: Any, tokens: Tensor) -> Tensor:
    """The patches form a square, in which pieces of the clip lie above each other."""
    side, pieces = round(tokens.shape[1] ** 0.5), config.spec_size // config.num_mel_bins
    return tokens.unflatten(1, (pieces, -1, side)).mean(2).flatten(1, 2)


def position_bias_of(model: Any) -> Callable[[Tensor], Tensor] | None:
    """WavLM's first layer computes a bias from the number of tokens, and all layers use it."""
    if model.config.model_type != "wavlm":
        return None
    return partial(_wavlm_bias, model.encoder.layers[0].attention)


def _wavlm_bias(attention: Any, hidden: Tensor) -> Tensor:
    windows, tokens, _ = hidden.shape
    return attention.compute_bias(tokens, tokens).repeat(windows, 1, 1)
