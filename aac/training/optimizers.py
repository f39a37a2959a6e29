"""The built-in optimizers."""

from typing import TYPE_CHECKING

from aac.parts.base import Amount
from aac.parts.training import Optimizer

if TYPE_CHECKING:
    from torch import nn, optim


class Adam(Optimizer):
    weight_decay: Amount = 1e-6
    """For `adam`, the L2 factor on all weights. For `adamw`, the decoupled decay, which leaves out
    biases and norms."""

    def build(self, network: "nn.Module", lr: float) -> "optim.Optimizer":
        from torch import optim

        trained = [value for value in network.parameters() if value.requires_grad]
        return optim.Adam(trained, lr, weight_decay=self.weight_decay, fused=True)


class AdamW(Adam):
    def build(self, network: "nn.Module", lr: float) -> "optim.Optimizer":
        from torch import optim

        trained = [value for value in network.parameters() if value.requires_grad]
        groups = [
            {"params": [p for p in trained if p.ndim > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
        ]
        return optim.AdamW(groups, lr, fused=True)
