"""The building blocks of your own encoder."""

from aac.models.encoders.contract import Encoder
from aac.models.encoders.per_clip import PerClip

__all__ = ["Encoder", "PerClip"]
