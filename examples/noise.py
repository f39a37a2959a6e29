"""Three augmentations: of the waveform, of the spectrogram and of the encoder's output."""

import torch

from aac import parts


class WhiteNoise(parts.Augmentation):
    acts_on = "waveform"

    snr_db: float = 20.0

    def apply(self, clip, rate, rng):
        level = clip.square().mean().sqrt() * 10 ** (-self.snr_db / 20)
        return clip + level * torch.randn_like(clip)


class Gain(parts.Augmentation):
    acts_on = "spectrogram"

    most_db: float = 6.0

    def apply(self, clip, rate, rng):
        return clip + rng.uniform(-self.most_db, self.most_db)


class ChannelDropout(parts.EmbeddingAugmentation):
    share: float = 0.1

    def apply(self, clips, rng):
        return [torch.nn.functional.dropout1d(clip.T, self.share).T for clip in clips]
