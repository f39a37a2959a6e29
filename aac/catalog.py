"""The encoders, the input that each takes and the weights that exist for it.

Planning reads this, so it imports neither torch nor numpy.
"""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path

from aac.errors import InputError, unknown
from aac.files import file_digest
from aac.parts.plugins import code_identity as code_identity
from aac.parts.plugins import is_plugin, locate
from aac.settings import Settings

MIN_FRAMES = 32
"""CNN14 halves time five times. Shorter clips are padded to this by the front end."""
WHISPER_FRAMES = 3100
"""Whisper's 30 s and one more, as Clotho's longest clips run slightly over."""
RANDOM = ("none", "keywords")
"""Weights that start as random numbers."""
TIMM = "timm/"


@dataclass(frozen=True)
class FrontEndSpec:
    """All that a front end reads. Equal specs give equal spectrograms."""

    kind: str
    style: str
    """Whose framing and log scale: `panns`, `kaldi`, `whisper`, or `free` for no fixed shape."""
    rate: int
    """Samples per second."""
    window: int
    """Samples per frame."""
    hop: int
    """Samples between frames."""
    bins: int
    low: float
    """Lower edge of the bands, in Hz."""
    high: float


@dataclass(frozen=True)
class Published:
    source: str
    """A repository on the Hugging Face hub, or a file in the PANNs record on Zenodo."""
    pin: str
    """Its revision, or its md5."""


@dataclass(frozen=True)
class Entry:
    factory: str
    input: FrontEndSpec
    blocks: int | None
    """None where only building the encoder tells."""
    weights: dict[str, Published] = field(default_factory=dict)
    loader: str = ""
    """Imports `load(encoder, path)`, where there are checkpoints to load."""
    stem: int | None = None
    """Blocks ahead of those that `encoder.depth` counts. None where depth does not apply."""


PANNS = FrontEndSpec("mel", "panns", 32_000, 1024, 320, 64, 50.0, 14_000.0)
IMAGE = FrontEndSpec("mel", "panns", 44_100, 1024, 512, 64, 0.0, 22_050.0)
# At AST's usual 10 ms, 2,048 frames would hold 20.5 s. At 15 ms they hold 30.7 s.
KALDI = FrontEndSpec("mel", "kaldi", 16_000, 400, 240, 64, 20.0, 8_000.0)
WHISPER = FrontEndSpec("mel", "whisper", 16_000, 400, 160, 80, 0.0, 8_000.0)

FRONT_ENDS = {
    "mel": "aac.frontends.mel:Mel",
    "cqt": "aac.frontends.cqt:ConstantQ",
    "gammatone": "aac.frontends.gammatone:Gammatone",
}


def _panns(name: str, blocks: int, file: str, md5: str) -> Entry:
    weights = {"audioset": Published(file, md5)}
    return Entry(
        f"aac.models.encoders.panns:{name}",
        PANNS,
        blocks,
        weights,
        "aac.models.encoders.panns_weights:load",
    )


ENCODERS = {
    "cnn10": _panns("cnn10", 4, "Cnn10_mAP=0.380.pth", "bfb1f1f9968938fa8ef4012b8471f5f6"),
    "cnn14": _panns("cnn14", 6, "Cnn14_mAP=0.431.pth", "541141fa2ee191a88f24a3219fff024e"),
    "resnet54": _panns("resnet54", 6, "ResNet54_mAP=0.429.pth", "4f1f1406d37a29e2379916885e18c5f3"),
    "ast": Entry(
        "aac.models.encoders.ast:ast",
        KALDI,
        blocks=13,
        weights={
            "audioset": Published(
                "MIT/ast-finetuned-audioset-10-10-0.4593",
                "f826b80d28226b62986cc218e5cec390b1096902",
            ),
            "imagenet": Published(
                "google/vit-base-patch16-224", "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3"
            ),
        },
        loader="aac.models.encoders.ast_weights:load",
        stem=1,
    ),
    "vgg16": Entry(
        "aac.models.encoders.vgg:vgg16",
        IMAGE,
        blocks=5,
        weights={
            "imagenet": Published("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
        },
        loader="aac.models.encoders.vgg:load",
        stem=0,
    ),
    "efficientnet": Entry(
        "aac.models.encoders.efficientnet:efficientnet",
        IMAGE,
        blocks=7,
        weights={
            "imagenet": Published(
                "timm/efficientnet_b0.ra_in1k", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"
            )
        },
        loader="aac.models.encoders.efficientnet:load",
        stem=0,
    ),
    "whisper": Entry(
        "aac.models.encoders.whisper:whisper",
        WHISPER,
        blocks=13,
        weights={
            "speech": Published("openai/whisper-small", "973afd24965f72e36ca33b3055d56a652f456b4d")
        },
        loader="aac.models.encoders.whisper:load",
        stem=1,
    ),
    "gru": Entry("aac.models.encoders.gru:gru", IMAGE, blocks=3),
}


def entry_of(name: str) -> Entry:
    """A catalogued encoder, a timm model or a user's factory."""
    if name in ENCODERS:
        return ENCODERS[name]
    if name.startswith(TIMM):
        weights = {"imagenet": Published(name, "main")}
        return Entry(
            "aac.models.encoders.timm_models:timm_model",
            IMAGE,
            None,
            weights,
            "aac.models.encoders.timm_models:load",
        )
    if is_plugin(name):
        return Entry(name, PANNS, None, loader="aac.models.encoders.checkpoints:load")
    raise unknown("encoder", name, [*ENCODERS, f"{TIMM}<model>", "module:factory"])


def blocks_of(settings: Settings) -> int | None:
    """How many blocks the encoder has at `encoder.depth`, if that is known without building it."""
    entry, depth = entry_of(settings.encoder.name), settings.encoder.depth
    if depth and entry.blocks and entry.stem is not None:
        return min(entry.blocks, entry.stem + depth)
    return entry.blocks


def front_end_of(settings: Settings) -> FrontEndSpec:
    kind, hop_ms = settings.features.kind, settings.features.hop_ms
    spec = replace(entry_of(settings.encoder.name).input, kind=kind)
    if hop_ms:
        spec = replace(spec, hop=round(hop_ms * spec.rate / 1000))
    if kind != "mel":  # Geometric bands cannot start at 0 Hz.
        spec = replace(spec, low=PANNS.low)
    if is_plugin(kind) and is_plugin(settings.encoder.name):
        spec = replace(spec, style="free")
    return spec


def max_seconds(settings: Settings) -> float:
    """The longest clip that the encoder takes whole."""
    spec = front_end_of(settings)
    frames = {"ast": settings.encoder.frames, "whisper": WHISPER_FRAMES}.get(settings.encoder.name)
    return frames * spec.hop / spec.rate if frames else math.inf


def checkpoint_of(settings: Settings) -> Path | None:
    """The file that `encoder.weights` names, unless it is one of the encoder's named weights."""
    name, weights = settings.encoder.name, settings.encoder.weights
    entry = entry_of(name)
    names = [*entry.weights, *RANDOM, *(["own"] if is_plugin(name) else [])]
    if weights in names:
        return None
    if weights in {"own"}.union(*(other.weights for other in ENCODERS.values())):
        raise InputError(
            f"There are no {weights!r} weights for {name}. "
            f"Set encoder.weights to one of: {', '.join(names)}."
        )
    path = Path(weights).expanduser()
    if not path.is_file():
        if path.name == weights and not path.suffix and not path.exists():
            raise unknown(f"encoder.weights for {name}:", weights, names)
        raise InputError(
            f"encoder.weights = {weights!r}, but {path.absolute()} is not a file. "
            f"Give a checkpoint file or one of: {', '.join(names)}."
        )
    if not entry.loader:
        raise InputError(
            f"{name} loads no checkpoint. Set encoder.weights to {' or '.join(names)}."
        )
    return path


def weights_identity(settings: Settings) -> str:
    """What the starting weights are, wherever their file lies."""
    if path := checkpoint_of(settings):
        return file_digest(path)
    published = entry_of(settings.encoder.name).weights.get(settings.encoder.weights)
    return f"{published.source}@{published.pin}" if published else settings.encoder.weights


def validate(settings: Settings) -> None:
    """Raise InputError unless the front end, the encoder and its weights exist and fit together."""
    _check_front_end(settings)
    _check_encoder(settings)
    _check_weights(settings)


def _check_front_end(settings: Settings) -> None:
    kind, hop_ms = settings.features.kind, settings.features.hop_ms
    if is_plugin(kind):
        locate(kind)
    elif kind not in FRONT_ENDS:
        raise unknown("front end", kind, [*FRONT_ENDS, "module:factory"])
    if hop_ms and not 1 <= hop_ms <= 1000:
        raise InputError(f"features.hop_ms = {hop_ms} must be 1 to 1000, or 0 for the usual hop.")


def _check_encoder(settings: Settings) -> None:
    encoder, finetune = settings.encoder, settings.finetune
    blocks = blocks_of(settings)
    if is_plugin(encoder.name):
        locate(encoder.name)
    if finetune.epochs and blocks and finetune.blocks != "all" and finetune.blocks > blocks:
        raise InputError(
            f"finetune.blocks = {finetune.blocks}, but {encoder.name} has only {blocks} blocks."
        )
    if encoder.name.startswith(TIMM) and encoder.width != 1:
        raise InputError(f"encoder.width = {encoder.width}, but timm's models need 1.")
    if encoder.name == "ast" and 0 < encoder.frames < MIN_FRAMES:
        raise InputError(f"encoder.frames = {encoder.frames} must be 0, or {MIN_FRAMES} or more.")


def _check_weights(settings: Settings) -> None:
    encoder, kind = settings.encoder, settings.features.kind
    checkpoint_of(settings)
    if encoder.weights in RANDOM or is_plugin(encoder.name):
        return
    if encoder.width != 1:
        raise InputError(
            f"encoder.weights = {encoder.weights!r} needs encoder.width = 1, not {encoder.width}. "
            "A narrower encoder takes the weights 'keywords' or 'none'."
        )
    # Weights learnt from photographs fit one spectrogram as well as another.
    if kind != "mel" and encoder.weights != "imagenet" and entry_of(encoder.name).input != IMAGE:
        raise InputError(
            f"encoder.weights = {encoder.weights!r} were trained on log-mel input and do not fit "
            f"features.kind = {kind!r}. Use 'mel', or the weights 'keywords' or 'none'."
        )
