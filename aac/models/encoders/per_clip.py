"""Ordinary modules as encoder blocks."""

from collections import defaultdict
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm


class PerClip(nn.Module):
    """Runs modules in order on each clip as a batch of one, so that nothing is padded.

    BatchNorm on a batch of one would train on each clip's own statistics and be evaluated on
    others. So it always uses its stored statistics, and only its scale and shift learn. One that
    has none yet takes them from all the clips of the first training batch.

    `stack` runs clips of equal shape together, for modules that never mix the rows of a batch.
    """

    def __init__(self, *modules: nn.Module, stack: bool = False) -> None:
        super().__init__()
        self.layers = nn.Sequential(*modules)
        self.stack = stack
        self.calibrated = False
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for norm in self._norms():
            norm.training = False
        return self

    def forward(self, clips: list[Tensor]) -> list[Tensor]:
        if self.training and not self.calibrated:
            self._calibrate(clips)
        return self._run(clips)

    def _run(self, clips: list[Tensor]) -> list[Tensor]:
        groups = defaultdict(list)
        for index, clip in enumerate(clips):
            groups[clip.shape if self.stack else index].append(index)
        results: dict[int, Tensor] = {}
        for group in groups.values():
            # Stacking copies, so a module that works in place cannot spoil a cached input.
            batch = torch.stack([clips[index] for index in group])
            results.update(zip(group, self.layers(batch), strict=True))
        return [results[index] for index in range(len(clips))]

    def _norms(self) -> list[_BatchNorm]:
        return [module for module in self.modules() if isinstance(module, _BatchNorm)]

    @torch.no_grad()
    def _calibrate(self, clips: list[Tensor]) -> None:
        self.calibrated = True
        for norm in self._norms():
            mean, variance = norm.running_mean, norm.running_var
            if mean is None or variance is None or mean.any() or (variance != 1).any():
                continue
            values = self._inputs_of(norm, clips)
            if values.shape[1] > 1:
                mean.copy_(values.mean(1))
                spread = values.var(1)
                # A channel that happens to be still in this batch must not be blown up.
                variance.copy_(spread + 0.01 * spread.mean())
        torch.clear_autocast_cache()  # Its copies of the weights were made without gradients.

    def _inputs_of(self, norm: _BatchNorm, clips: list[Tensor]) -> Tensor:
        """(channels, positions of all clips)."""
        seen = [torch.empty(norm.num_features, 0, device=clips[0].device)]
        with norm.register_forward_pre_hook(
            lambda _, inputs: seen.append(inputs[0].transpose(0, 1).flatten(1).float())
        ):
            self._run(clips)
        return torch.cat(seen, 1)
