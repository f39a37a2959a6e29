"""An added loss term: the audio alone should tell which words its captions hold."""

import torch
from torch import nn

from aac import parts


class Term(nn.Module):
    def __init__(self, dim, words):
        super().__init__()
        self.head = nn.Linear(dim, words)

    def forward(self, step):
        logits = self.head(torch.stack([frames.mean(0) for frames in step.adapted]))
        present = torch.zeros(logits.shape)
        for sample, captions in enumerate(step.tokens):
            present[sample, [token for caption in captions for token in caption]] = 1
        return nn.functional.binary_cross_entropy_with_logits(logits, present.to(logits.device))


class BagOfWords(parts.Loss):
    def build(self, sizes):
        return Term(sizes.dim, len(sizes.words))
