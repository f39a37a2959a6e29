"""Everything that shapes a captioner. The defaults are those of Won et al. 2023."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from aac.parts.base import Count, Positive, Section, Share, Size


class Features(Section):
    kind: str = "mel"
    """`mel` (the encoder's own log-mel), `cqt`, `gammatone`, or your own as `module:factory`."""
    hop_ms: Annotated[float, Field(ge=0)] = 0.0
    """Time between frames. 0 takes the encoder's own."""


class Encoder(Section):
    name: str = "cnn10"
    """`cnn10`, `cnn14`, `resnet54`, `ast`, `vgg16`, `efficientnet`, `whisper`, `gru`,
    `timm/<model>`, or your own as `module:factory`."""
    weights: str = "audioset"
    """`audioset`, `imagenet`, `speech`, `keywords`, `own` (your factory loads them), a
    checkpoint's path, or `none`, which trains the whole encoder in the first stage."""
    width: Annotated[float, Field(gt=0, le=4)] = 1.0
    """Scales the channels. Published weights need 1."""
    depth: Count = 0
    """Keep the first layers of AST or Whisper, or blocks of VGG16 or EfficientNet. 0 is all."""
    dropout: Share = 0.2
    """After each convolution block that trains, and between encoder and decoder."""
    fold: Literal["simple", "time-preserving"] = "time-preserving"
    """AST: how 64 bins are cut and pasted into 128 (section 4.5.3)."""
    frames: Count = 2048
    """AST: frames of the canvas that is folded. 0 folds each clip at its own length."""
    section: Size = 1
    """AST: frames in each odd or even section of the time-preserving fold."""


class Pretrain(Section):
    epochs: Size = 30
    """Epochs of `keywords` pre-training."""
    lr: Positive = 1e-3
    """Its learning rate."""
    batch: Size = 16
    """Its clips per step."""
    keywords: Size = 300
    """How many of the training captions' most common content words it tags."""


class Words(Section):
    epochs: Count = 1000
    """Epochs of Word2Vec on the training captions. 0 starts from random embeddings."""


class Decoder(Section):
    kind: Literal["transformer", "gru"] = "transformer"
    """The paper's decoder, or the recurrent one of its baseline."""
    dim: Size = 192
    """Width of the embeddings and layers."""
    layers: Size = 2
    """Number of layers."""
    heads: Size = 4
    """Attention heads. They must divide `decoder.dim`."""
    ffn: Size = 2048
    """Width of the feed-forward layers."""
    dropout: Share = 0.2
    """Dropout throughout the decoder."""
    positions: bool = False
    """Add sinusoidal positions to the encoder's output."""

    @model_validator(mode="after")
    def _heads_divide(self) -> Self:
        if self.kind == "transformer" and self.dim % self.heads:
            raise ValueError(f"dim = {self.dim} must be a multiple of heads = {self.heads}")
        return self


class Augment(Section):
    probability: Annotated[float, Field(ge=0, le=1)] = 0.2
    """Share of samples that get SpecAugment."""
    time_masks: Count = 2
    """Time masks per augmented sample."""
    time_width: Size = 30
    """Each is narrower than this many frames."""
    frequency_masks: Count = 2
    """Frequency masks per augmented sample."""
    frequency_width: Size = 15
    """Each is narrower than this many bins."""
    mixup: Annotated[float, Field(ge=0)] = 0.0
    """Alpha of mixup on the encoder's output; the larger share keeps its caption. 0 is off."""


class Train(Section):
    epochs: Size = 30
    """Epochs of the first stage, in which a pre-trained encoder is frozen."""
    lr: Positive = 1e-4
    """Its learning rate."""
    lr_decay: Annotated[float, Field(gt=0, le=1)] = 0.98
    """Factor on the rate after each epoch. This and the rest of `train` hold in both stages."""
    sampling: Literal["captions", "clips"] = "captions"
    """A sample is one caption, or one clip whose captions share an encoder pass."""
    batch: Size = 8
    """Samples per step."""
    buckets: bool = False
    """Batch clips of similar length together."""
    weight_decay: Annotated[float, Field(ge=0)] = 1e-6
    """Adam's coupled L2 factor."""
    smoothing: Share = 0.1
    """Label smoothing."""
    clip_norm: Positive = 2.5
    """Largest gradient norm."""
    swa_epochs: Count = 5
    """Average the weights of a stage's last epochs. Below 2 is off."""


class Finetune(Section):
    blocks: Count | Literal["all"] = 2
    """How many of the encoder's last blocks the second stage unfreezes, or `all`."""
    epochs: Count = 30
    """Epochs of the second stage. 0 leaves it out."""
    lr: Positive = 1e-5
    """Its learning rate."""


class Beam(Section):
    size: Annotated[int, Field(ge=1, le=64)] = 3
    """Hypotheses kept per clip."""
    max_words: Annotated[int, Field(ge=1, le=100)] = 30
    """Decoding steps."""
    normalize: bool = False
    """Rank finished captions by their mean log-probability instead of its sum."""
    ban_repeats: bool = False
    """Never repeat a content word."""


class Settings(Section):
    features: Features = Features()
    encoder: Encoder = Encoder()
    pretrain: Pretrain = Pretrain()
    words: Words = Words()
    decoder: Decoder = Decoder()
    augment: Augment = Augment()
    train: Train = Train()
    finetune: Finetune = Finetune()
    beam: Beam = Beam()
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto` takes bfloat16 where the device has instructions for it, and keeps to the precision
    in which a study was begun."""

    def flat(self) -> dict[str, Any]:
        """Every setting that is in effect, by its dotted name."""
        sections = self.model_dump(exclude={"precision"})
        flat = {f"{name}.{key}": v for name, own in sections.items() for key, v in own.items()}
        return flat | {"precision": self.precision}
