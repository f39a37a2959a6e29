"""The constant-Q transform, with the kernels and values of nnAudio's CQT1992v2."""

import math

import torch
from nnAudio.features import CQT1992v2
from torch import Tensor
from torch.nn.functional import pad

from aac.frontends.grid import Filterbank, excerpt, first_sample
from aac.parts.front_end import Input


class ConstantQ(Filterbank):
    """Bins from `low` up to one step below `high`.

    nnAudio pads every kernel to the length of the lowest, so most of its products are with zero.
    Here the kernels are cut into pieces of one hop, and each piece keeps the bins that reach it.
    """

    pieces: Tensor

    def __init__(self, spec: Input) -> None:
        super().__init__(spec)
        kernels = _kernels(spec)
        width = kernels.shape[1]
        # With a piece centred on the frame, the many short kernels need that one alone.
        lead = (spec.hop // 2 - width // 2) % spec.hop
        pieces = pad(kernels, (lead, -(lead + width) % spec.hop)).T.unflatten(0, (-1, spec.hop))
        self.start = first_sample(spec) + spec.window // 2 - width // 2 - lead
        self.reach = (pieces.any(1) * torch.arange(1, len(kernels) + 1)).amax(1).tolist()
        self.register_buffer("pieces", pieces.mT.contiguous(), persistent=False)

    def power(self, waveform: Tensor, frames: int) -> Tensor:
        hop = self.spec.hop
        hops = excerpt(waveform, self.start, (frames + len(self.pieces)) * hop).view(-1, hop)
        parts = hops.new_zeros(2 * self.spec.bins, frames)
        for shift, rows in enumerate(self.reach):
            parts[:rows].addmm_(self.pieces[shift, :rows], hops[shift : shift + frames].T)
        parts.square_()
        return (parts[0::2] + parts[1::2]).T.contiguous()


def _kernels(spec: Input) -> Tensor:
    """(2 x bins, samples): each bin's real and imaginary part, scaled as in librosa."""
    cqt = CQT1992v2(
        sr=spec.rate,
        fmin=spec.low,
        n_bins=spec.bins,
        bins_per_octave=spec.bins / math.log2(spec.high / spec.low),
        verbose=False,
    )
    parts = torch.cat([cqt.cqt_kernels_real, cqt.cqt_kernels_imag], 1)
    return (parts * cqt.lenghts.sqrt()[:, None, None]).flatten(0, 1)
