"""A stage's state after an epoch, in one safetensors file."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import safe_open
from torch import Tensor

from aac.errors import InputError
from aac.models.tensors import save_tensors

GROUPS = ("weights", "best", "average", "optimizer")


@dataclass
class Checkpoint:
    history: list[dict[str, Any]] = field(default_factory=list)
    weights: dict[str, Tensor] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)
    average: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Tensor] = field(default_factory=dict)
    numbers: dict[str, Any] = field(default_factory=dict)
    """What the optimizer keeps beside its tensors."""

    @classmethod
    def open(cls, path: Path, device: torch.device) -> Self:
        """The saved state, or that of a stage not yet begun."""
        checkpoint = cls()
        if path.exists():
            with safe_open(path, "pt") as file:
                checkpoint.history = json.loads(file.metadata()["note"])
                checkpoint.numbers = json.loads(file.metadata().get("numbers", "{}"))
                for key in file.keys():  # noqa: SIM118
                    group, name = key.split("/", 1)
                    getattr(checkpoint, group)[name] = file.get_tensor(key).to(device, copy=True)
        return checkpoint

    def save(self, path: Path, optimizer: torch.optim.Optimizer) -> None:
        saved = optimizer.state_dict()
        owners = saved["state"] | {f"group {i}": g for i, g in enumerate(saved["param_groups"])}
        state = {f"{key}/{name}": x for key, own in owners.items() for name, x in own.items()}
        self.optimizer = {key: x for key, x in state.items() if isinstance(x, Tensor)}
        self.numbers = {key: x for key, x in state.items() if isinstance(x, int | float)}
        for key, x in state.items():
            if key[0].isdigit() and not isinstance(x, Tensor | int | float | None):
                raise InputError(f"The optimizer's state {key} must be a tensor or a number.")
        tensors = {
            f"{group}/{name}": value
            for group in GROUPS
            for name, value in getattr(self, group).items()
        }
        save_tensors(path, tensors, note=json.dumps(self.history), numbers=json.dumps(self.numbers))

    def restore(self, optimizer: torch.optim.Optimizer) -> None:
        parameters = [value for group in optimizer.param_groups for value in group["params"]]
        saved = optimizer.state_dict()
        for key, value in (self.optimizer | self.numbers).items():
            owner, name = key.split("/", 1)
            if owner.startswith("group "):
                saved["param_groups"][int(owner.removeprefix("group "))][name] = value
                continue
            # Fused Adam assumes that its state has the memory layout of the weights.
            if getattr(value, "shape", None) == (weight := parameters[int(owner)]).shape:
                value = torch.empty_like(weight, dtype=value.dtype).copy_(value)
            saved["state"].setdefault(int(owner), {})[name] = value
        optimizer.load_state_dict(saved)
