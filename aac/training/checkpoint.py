"""A stage's state after an epoch, in one safetensors file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import safe_open
from torch import Tensor

from aac.models.saved import save_tensors

GROUPS = ("weights", "best", "average", "optimizer")


@dataclass
class Checkpoint:
    history: list[dict[str, Any]] = field(default_factory=list)
    weights: dict[str, Tensor] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)
    average: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Tensor] = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path, device: torch.device) -> Self:
        """The saved state, or that of a stage not yet begun."""
        checkpoint = cls()
        if path.exists():
            with safe_open(path, "pt") as file:
                checkpoint.history = json.loads(file.metadata()["note"])
                for key in file.keys():  # noqa: SIM118
                    group, name = key.split("/", 1)
                    getattr(checkpoint, group)[name] = file.get_tensor(key).to(device, copy=True)
        return checkpoint

    def save(self, path: Path, optimizer: torch.optim.Optimizer) -> None:
        self.optimizer = {
            f"{index}/{name}": value
            for index, state in optimizer.state_dict()["state"].items()
            for name, value in state.items()
        }
        tensors = {
            f"{group}/{name}": value
            for group in GROUPS
            for name, value in getattr(self, group).items()
        }
        save_tensors(path, tensors, json.dumps(self.history))

    def restore(self, optimizer: torch.optim.Optimizer) -> None:
        parameters = optimizer.param_groups[0]["params"]
        saved = optimizer.state_dict()
        for key, value in self.optimizer.items():
            index, name = key.split("/")
            if value.dim():  # fused Adam takes for granted that its state has the weights' layout
                value = torch.empty_like(parameters[int(index)]).copy_(value)
            saved["state"].setdefault(int(index), {})[name] = value
        optimizer.load_state_dict(saved)
