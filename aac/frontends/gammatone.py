"""The gammatone filter bank, with the filters and values of `gammatone.gtgram`."""

import numba
import numpy as np
import torch
from gammatone.filters import centre_freqs, make_erb_filters
from torch import Tensor

from aac.frontends.grid import Filterbank, excerpt, first_sample
from aac.parts.front_end import Input

SECTIONS = 4


class Gammatone(Filterbank):
    """The mean square of each filter's output over a window. The recursion runs on the CPU."""

    def __init__(self, spec: Input) -> None:
        super().__init__(spec)
        centres = centre_freqs(spec.rate, spec.bins, spec.low, spec.high)[::-1]
        first, *zeros, _, _, pole1, pole2, gain = make_erb_filters(spec.rate, centres).T
        # With the first tap of each section scaled to 1, all the gain can be applied at the end.
        self.taps = np.ascontiguousarray([*(zeros / first), pole1, pole2])
        self.scale = (first**SECTIONS / gain) ** 2 / spec.window

    def power(self, waveform: Tensor, frames: int) -> Tensor:
        window, hop = self.spec.window, self.spec.hop
        samples = excerpt(waveform, first_sample(self.spec), (frames - 1) * hop + window)
        starts = np.arange(frames) * hop
        edges = np.union1d(starts, starts + window)
        energy = _window_energy(samples.cpu().numpy(), self.taps, edges, window, hop, frames)
        return torch.from_numpy(energy * self.scale).float().to(waveform.device)


@numba.njit(nogil=True, fastmath={"contract"})
def _window_energy(
    samples: np.ndarray, taps: np.ndarray, edges: np.ndarray, window: int, hop: int, frames: int
) -> np.ndarray:
    """(frames, bins) in float64. The loops over bins are innermost, so that they vectorise."""
    bins = taps.shape[1]
    energy = np.zeros((frames, bins))
    state = np.zeros((SECTIONS, 2, bins))
    signal, total = np.empty(bins), np.empty(bins)
    for edge in range(len(edges) - 1):
        total[:] = 0
        for sample in samples[edges[edge] : edges[edge + 1]]:
            signal[:] = sample + 1e-30  # Else silence decays into slow subnormal numbers.
            for section in range(SECTIONS):
                for band in range(bins):
                    x = signal[band]
                    y = x + state[section, 0, band]
                    carried = state[section, 1, band] + taps[section, band] * x
                    state[section, 0, band] = carried - taps[SECTIONS, band] * y
                    state[section, 1, band] = -taps[SECTIONS + 1, band] * y
                    signal[band] = y
            for band in range(bins):
                total[band] += signal[band] * signal[band]
        earliest = max(0, (edges[edge] - window) // hop + 1)
        for frame in range(earliest, min(frames, edges[edge] // hop + 1)):
            for band in range(bins):
                energy[frame, band] += total[band]
    return energy
