"""Encoders: spectrograms in, (time, channels) out, as an ordered list of blocks."""

from dataclasses import replace
from pathlib import Path

from aac.catalog import PANNS, TIMM, checkpoint_of, entry_of
from aac.errors import InputError
from aac.models.encoders.checkpoints import from_hub
from aac.models.encoders.contract import Encoder
from aac.models.encoders.per_clip import PerClip
from aac.parts.plugins import is_plugin, resolve
from aac.settings import Settings

__all__ = ["Encoder", "PerClip", "build", "weights_file"]


def build(settings: Settings, weights: bool = True) -> Encoder:
    """The encoder with the weights that `encoder.weights` names; `none` and `keywords` are random.

    Without `weights` it is the bare architecture, for which nothing is read or downloaded.
    """
    name = settings.encoder.name
    entry = entry_of(name)
    if is_plugin(name) and not weights:  # Tells the user's factory to load nothing.
        bare = settings.encoder.model_copy(update={"weights": "none"})
        settings = settings.model_copy(update={"encoder": bare})
    encoder = resolve(entry.factory)(settings)
    if not isinstance(encoder, Encoder):
        raise InputError(f"{name} must return aac.encoders.Encoder, not {type(encoder).__name__}.")
    if weights and (path := weights_file(settings)):
        resolve(entry.loader)(encoder, path)
    return encoder


def weights_file(settings: Settings) -> Path | None:
    """The file behind `encoder.weights`, downloaded if need be. None where there is no file."""
    entry = entry_of(settings.encoder.name)
    published = entry.weights.get(settings.encoder.weights)
    if published is None:
        return checkpoint_of(settings)
    if entry.input == PANNS:
        from aac.models.encoders.panns_weights import download

        return download(published.source, published.pin)
    if settings.encoder.name.startswith(TIMM):
        from aac.models.encoders.timm_models import repository

        published = replace(published, source=repository(settings.encoder.name))
    return from_hub(published)
