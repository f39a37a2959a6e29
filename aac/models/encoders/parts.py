"""The built-in encoders: the input that each takes, its settings and its published weights.

Planning reads this file, so it imports neither torch nor numpy.
"""

import math
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal
from urllib.parse import quote

from pydantic import Field, field_validator

from aac.errors import InputError
from aac.files import remembered
from aac.models.hub import from_hub
from aac.parts.base import Count, Size
from aac.parts.encoder import RANDOM, Encoder, Published
from aac.parts.front_end import MIN_FRAMES, STORED, Input

if TYPE_CHECKING:
    from torch import Tensor, nn

HERE = "aac.models.encoders"
ZENODO = "https://zenodo.org/record"
TIMM = "timm/"
IMAGE = Input("mel", "panns", 44_100, 1024, 512, 64, 0.0, 22_050.0)
# At AST's usual 10 ms, 2,048 frames would hold 20.5 s. At 15 ms they hold 30.7 s.
KALDI = Input("mel", "kaldi", 16_000, 400, 240, 64, 20.0, 8_000.0)
CONVNEXT = Input(bins=224)
WHISPER = Input("mel", "whisper", 16_000, 400, 160, 80, 0.0, 8_000.0)
WHISPER_FRAMES = 3100
"""Whisper's 30 s and one more second, as Clotho's longest clips run slightly over."""


@dataclass(frozen=True)
class OnZenodo(Published):
    """A file on Zenodo, pinned by its md5."""

    record: int = 3987831
    """By default the record of the PANNs."""

    def fetch(self) -> Path:
        from aac.data.download import fetch

        return fetch(f"{ZENODO}/{self.record}/files/{quote(self.source)}", self.source, self.pin)

    def unpinned_file(self) -> None:
        return None


@dataclass(frozen=True)
class TimmWeights(Published):
    """timm's own weights for a name, from a branch of the hub that may move."""

    def fetch(self) -> Path:
        find = f"{HERE}.timm_models:repository"
        asked = [self.source, version("timm")]
        repository = remembered("timm", asked, lambda: resolve_name(find)(self.source))
        return from_hub(Published(repository, self.pin))

    def unpinned_file(self) -> Path:
        return self.fetch()


class Scalable(Encoder):
    loads_own_weights = False
    block_count: ClassVar[int]

    width: Annotated[float, Field(gt=0, le=4)] = 1.0
    """Scales the channels. Published weights need 1."""

    def blocks(self) -> int:
        return self.block_count

    def check(self, given: Input) -> None:
        super().check(given)
        if self.weights in RANDOM:
            return
        if self.width != 1:
            raise InputError(
                f"encoder.weights = {self.weights!r} needs encoder.width = 1, not {self.width}. "
                "A narrower encoder takes the weights 'keywords' or 'none'."
            )
        # Weights that were learnt from photographs fit one spectrogram as well as another.
        if given.kind != self.input.kind and self.weights != "imagenet" and self.input != IMAGE:
            raise InputError(
                f"encoder.weights = {self.weights!r} were trained on log-mel input and do not fit "
                f"features.kind = {given.kind!r}. Use 'mel', or the weights 'keywords' or 'none'."
            )


class Truncatable(Scalable):
    stem: ClassVar[int] = 0
    """The blocks before those that `depth` counts."""

    depth: Count = 0
    """Keep only this many first layers or blocks. 0 keeps all."""

    def blocks(self) -> int:
        return min(self.block_count, self.stem + (self.depth or self.block_count))


class Panns(Scalable):
    loader = f"{HERE}.panns_weights:load"


class Cnn10(Panns):
    factory = f"{HERE}.panns:cnn10"
    block_count = 4
    published: ClassVar[dict[str, Published]] = {
        "audioset": OnZenodo("Cnn10_mAP=0.380.pth", "bfb1f1f9968938fa8ef4012b8471f5f6")
    }


class Cnn14(Panns):
    factory = f"{HERE}.panns:cnn14"
    block_count = 6
    published: ClassVar[dict[str, Published]] = {
        "audioset": OnZenodo("Cnn14_mAP=0.431.pth", "541141fa2ee191a88f24a3219fff024e")
    }


class ResNet54(Panns):
    factory = f"{HERE}.panns:resnet54"
    block_count = 6
    published: ClassVar[dict[str, Published]] = {
        "audioset": OnZenodo("ResNet54_mAP=0.429.pth", "4f1f1406d37a29e2379916885e18c5f3")
    }


class ConvNext(Scalable):
    factory = f"{HERE}.convnext:convnext"
    loader = f"{HERE}.convnext:load"
    input = CONVNEXT
    block_count = 5
    published: ClassVar[dict[str, Published]] = {
        "audioset": OnZenodo(
            "convnext_tiny_465mAP_BL_AC_70kit.pth", "0688ae503f5893be0b6b71cb92f8b428", 8020843
        )
    }


class Ast(Truncatable):
    factory = f"{HERE}.ast:ast"
    loader = f"{HERE}.ast_weights:load"
    input = KALDI
    block_count = 13
    stem = 1
    published: ClassVar[dict[str, Published]] = {
        "audioset": Published(
            "MIT/ast-finetuned-audioset-10-10-0.4593", "f826b80d28226b62986cc218e5cec390b1096902"
        ),
        "imagenet": Published(
            "google/vit-base-patch16-224", "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3"
        ),
    }

    fold: Literal["simple", "time-preserving"] = "time-preserving"
    """How 64 bins are cut and pasted into 128 (the paper's section 4.5.3)."""
    frames: Count = 2048
    """Each clip is padded to this many frames before the fold. 0 keeps its own length."""
    section: Size = 1
    """Frames in each odd or even section of the time-preserving method."""

    @field_validator("frames")
    @classmethod
    def _holds_a_patch(cls, frames: int) -> int:
        if 0 < frames < MIN_FRAMES:
            raise ValueError(f"it must be 0, or {MIN_FRAMES} or more")
        return frames

    def unused(self) -> set[str]:
        return {"section"} if self.fold == "simple" else set()

    def max_frames(self) -> float:
        return self.frames or math.inf

    def layout(self) -> str:
        sections = f" by {self.section}" * (self.fold != "simple" and self.section > 1)
        return f"{self.fold} fold" + f" of {self.frames}" * bool(self.frames) + sections

    def picture(self, spectrogram: "Tensor") -> "Tensor":
        reshape = resolve_name(f"{HERE}.ast_reshaping:reshape")
        return reshape(spectrogram, self.fold, self.section, self.frames, math.nan)


class Vgg16(Truncatable):
    factory = f"{HERE}.vgg:vgg16"
    loader = f"{HERE}.vgg:load"
    input = IMAGE
    block_count = 5
    published: ClassVar[dict[str, Published]] = {
        "imagenet": Published("timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f")
    }


class EfficientNet(Truncatable):
    factory = f"{HERE}.efficientnet:efficientnet"
    loader = f"{HERE}.efficientnet:load"
    input = IMAGE
    block_count = 7
    published: ClassVar[dict[str, Published]] = {
        "imagenet": Published(
            "timm/efficientnet_b0.ra_in1k", "1b5383e5f79cc0f7fc067e372f8f26a5fa73f26a"
        )
    }


class Whisper(Truncatable):
    factory = f"{HERE}.whisper:whisper"
    loader = f"{HERE}.whisper:load"
    input = WHISPER
    block_count = 13
    stem = 1
    published: ClassVar[dict[str, Published]] = {
        "speech": Published("openai/whisper-small", "973afd24965f72e36ca33b3055d56a652f456b4d")
    }

    def max_frames(self) -> float:
        return WHISPER_FRAMES


class Gru(Scalable):
    factory = f"{HERE}.gru:gru"
    loader = ""
    input = IMAGE
    block_count = 3


class Timm(Encoder):
    factory = f"{HERE}.timm_models:timm_model"
    loader = f"{HERE}.timm_models:load"
    input = IMAGE
    loads_own_weights = False

    def build(self) -> "nn.Module":
        return self._call_factory(self.name)

    def named_weights(self) -> dict[str, Published]:
        return {"imagenet": TimmWeights(self.name, "main")}


class NoEncoder(Encoder):
    """Stored features go straight to the adapter."""

    factory = f"{HERE}.contract:Encoder"
    input = STORED

    weights: str = "own"

    @field_validator("weights")
    @classmethod
    def _has_none(cls, _: str) -> str:
        return "own"

    def unused(self) -> set[str]:
        return {"weights"}

    def blocks(self) -> int:
        return 0

    def build_within(self, settings: Any) -> "nn.Module":
        return self._call_factory([], settings.input.bins)
