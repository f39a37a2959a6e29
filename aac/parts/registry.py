"""The kinds of part, and the names of the built-in ones. A name ending in `/` is a prefix."""

from dataclasses import dataclass

from aac.errors import InputError, unknown
from aac.parts import plugins
from aac.parts.base import Part
from aac.parts.decoder import Adapter, Decoder, Decoding
from aac.parts.encoder import Encoder
from aac.parts.front_end import FrontEnd
from aac.parts.functions import EncoderFunction, FrontEndFunction
from aac.parts.metric import Metric
from aac.parts.training import Augmentation, EmbeddingAugmentation, Loss, Optimizer, Schedule


@dataclass(frozen=True)
class Kind:
    title: str
    selector: str
    """The setting that chooses the part."""
    contracts: tuple[type[Part], ...]
    built_in: dict[str, str]
    function: type[Part] | None = None
    """What wraps a plain function, for the kinds that may be written as one."""

    def find(self, name: str) -> type[Part]:
        """The class behind a built-in name, or behind a user's `module:name`."""
        head, slash, _ = name.partition("/")
        path = self.built_in.get(head + slash) or name
        if not plugins.is_plugin(path):
            raise unknown(self.title, name, [*self.built_in, "module:name"])
        found = plugins.load(path)
        if isinstance(found, type) and issubclass(found, self.contracts):
            return found
        if self.function and not (isinstance(found, type) and issubclass(found, Part)):
            return self.function
        wanted = " or ".join(f"aac.parts.{contract.__name__}" for contract in self.contracts)
        raise InputError(f"To be used as {self.title}, {name!r} must be a subclass of {wanted}.")


FRONT_ENDS = {
    "mel": "aac.frontends.parts:Mel",
    "cqt": "aac.frontends.parts:ConstantQ",
    "gammatone": "aac.frontends.parts:Gammatone",
    "waveform": "aac.frontends.parts:Waveform",
    "stored": "aac.frontends.parts:Stored",
}
ENCODERS = {
    "cnn10": "aac.models.encoders.parts:Cnn10",
    "cnn14": "aac.models.encoders.parts:Cnn14",
    "resnet54": "aac.models.encoders.parts:ResNet54",
    "convnext": "aac.models.encoders.parts:ConvNext",
    "ast": "aac.models.encoders.parts:Ast",
    "vgg16": "aac.models.encoders.parts:Vgg16",
    "efficientnet": "aac.models.encoders.parts:EfficientNet",
    "whisper": "aac.models.encoders.parts:Whisper",
    "gru": "aac.models.encoders.parts:Gru",
    "timm/": "aac.models.encoders.parts:Timm",
    "hf/": "aac.models.encoders.hf_part:Transformers",
    "none": "aac.models.encoders.parts:NoEncoder",
}
ADAPTERS = {"mlp": "aac.models.parts:Mlp", "linear": "aac.models.parts:Projection"}
DECODERS = {
    "transformer": "aac.models.parts:Transformer",
    "gru": "aac.models.parts:Recurrent",
    "hf/": "aac.models.parts:LanguageModel",
}
DECODINGS = {"beam": "aac.models.parts:Beam", "mbr": "aac.models.parts:MinimumRisk"}
OPTIMIZERS = {
    "adam": "aac.training.optimizers:Adam",
    "adamw": "aac.training.optimizers:AdamW",
}
SCHEDULES = {
    "exponential": "aac.training.schedules:Exponential",
    "cosine": "aac.training.schedules:Cosine",
    "constant": "aac.training.schedules:Constant",
}
AUGMENTATIONS = {
    "spec-augment": "aac.training.augmentations:SpecAugment",
    "mixup": "aac.training.augmentations:Mixup",
}

FRONT_END = Kind("front end", "kind", (FrontEnd,), FRONT_ENDS, FrontEndFunction)
ENCODER = Kind("encoder", "name", (Encoder,), ENCODERS, EncoderFunction)
ADAPTER = Kind("adapter", "kind", (Adapter,), ADAPTERS)
DECODER = Kind("decoder", "kind", (Decoder,), DECODERS)
DECODING = Kind("decoding method", "kind", (Decoding,), DECODINGS)
OPTIMIZER = Kind("optimizer", "optimizer", (Optimizer,), OPTIMIZERS)
SCHEDULE = Kind("schedule", "schedule", (Schedule,), SCHEDULES)
AUGMENTATION = Kind("augmentation", "kind", (Augmentation, EmbeddingAugmentation), AUGMENTATIONS)
LOSS = Kind("loss", "kind", (Loss,), {})
METRIC = Kind("metric", "kind", (Metric,), {})
