"""The parts that a captioner is made of. Subclass one to try an idea: see docs/extending.md."""

from aac.parts.decoder import Adapter, Decoder, Decoding
from aac.parts.encoder import Encoder
from aac.parts.front_end import FrontEnd, Input, Spectrogram
from aac.parts.metric import Metric
from aac.parts.training import (
    Augmentation,
    EmbeddingAugmentation,
    Loss,
    Optimizer,
    Progress,
    Schedule,
    Sizes,
    Step,
)

__all__ = [
    "Adapter",
    "Augmentation",
    "Decoder",
    "Decoding",
    "EmbeddingAugmentation",
    "Encoder",
    "FrontEnd",
    "Input",
    "Loss",
    "Metric",
    "Optimizer",
    "Progress",
    "Schedule",
    "Sizes",
    "Spectrogram",
    "Step",
]
