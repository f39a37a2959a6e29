"""`keywords` pre-training: tag each clip with its captions' content words (Chen et al. 2020)."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aac.data.corpus import Clip
from aac.models.encoders.contract import Encoder
from aac.runtime.device import send
from aac.text import FUNCTION_WORDS, tokenize
from aac.training.sampling import shuffled_batches
from aac.training.task import Task


def _content_words(clip: Clip) -> set[str]:
    return {word for caption in clip.captions for word in tokenize(caption)} - FUNCTION_WORDS


def common_keywords(clips: Sequence[Clip], count: int) -> list[str]:
    """The content words that describe the most clips."""
    counts = Counter(word for clip in clips for word in sorted(_content_words(clip)))
    return [word for word, _ in counts.most_common(count)]


def tag_matrix(clips: Sequence[Clip], keywords: list[str]) -> Tensor:
    """(clips, keywords), 1 where one of the clip's captions has the word."""
    said = map(_content_words, clips)
    return torch.tensor([[word in words for word in keywords] for words in said]).float()


class Tagger(nn.Module):
    """An encoder under the tagging head of PANNs."""

    def __init__(self, encoder: Encoder, prior: Tensor) -> None:
        """`prior` is each tag's share of the clips, which is where its output starts."""
        super().__init__()
        self.encoder = encoder
        self.hidden = nn.Linear(encoder.channels, encoder.channels)
        self.output = nn.Linear(encoder.channels, len(prior))
        self.output.bias.data = prior.logit(1e-3)

    def forward(self, frames: list[Tensor]) -> Tensor:
        """(clips, tags) logits from the encoder's output."""
        pooled = torch.stack([clip.amax(0) + clip.mean(0) for clip in frames])
        return self.output(self.hidden(pooled).relu())


@dataclass
class Tagging(Task):
    keywords: list[str]

    def __post_init__(self) -> None:
        self.training_tags = tag_matrix(self.training_clips, self.keywords)
        self.validation_tags = tag_matrix(self.validation_clips, self.keywords)

    def batches(self, rng: np.random.Generator) -> list[list[int]]:
        lengths = self.training.inputs.lengths()
        return shuffled_batches(lengths, self.settings.pretrain.batch, False, rng)

    def loss(self, batch: list[int], frames: list[Tensor], rng: np.random.Generator) -> Tensor:
        return self._loss(frames, self.training_tags[batch])

    def validate(self) -> dict[str, float]:
        with self.autocast():
            total = sum(
                len(batch) * self._loss(self.validation(batch), self.validation_tags[batch])
                for batch in self.validation.batches()
            )
        return {"validation_loss": float(total) / len(self.validation_tags)}

    def _loss(self, frames: list[Tensor], tags: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(self.network(frames), send(tags, self.device))
