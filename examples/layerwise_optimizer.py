"""An optimizer with a parameter group for each encoder block, and a schedule for it."""

import torch

from aac import parts


class LayerWise(parts.Optimizer):
    layer_decay: float = 0.5
    """Each block learns at this share of the rate of what follows it."""

    def build(self, network, lr):
        groups = [
            {"params": list(block.parameters()), "lr": lr * self.layer_decay**depth}
            for depth, block in enumerate(reversed(network.encoder.blocks), 1)
        ]
        rest = [p for name, p in network.named_parameters() if not name.startswith("encoder.")]
        return torch.optim.AdamW([*groups, {"params": rest}], lr)


class Linear(parts.Schedule):
    final: float = 0.1

    def factor(self, progress):
        return 1 - (1 - self.final) * progress.step / progress.steps
