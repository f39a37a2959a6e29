"""A stage's state after an epoch, in one safetensors file."""

import json
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import safe_open
from torch import Tensor

from aac.errors import InputError
from aac.models.tensors import save_tensors

GROUPS = ("weights", "best", "average", "optimizer")
WRITING_SHARE = 0.025
"""Of a stage's time, checkpoints take about this much at most."""
LONGEST_GAP = 600
"""Seconds after which a checkpoint is written however slow the disk is."""
SMALL_BYTES = 10**7
"""A checkpoint below this size is written after every epoch."""


@dataclass
class Checkpoint:
    history: list[dict[str, Any]] = field(default_factory=list)
    weights: dict[str, Tensor] = field(default_factory=dict)
    best: dict[str, Tensor] = field(default_factory=dict)
    average: dict[str, Tensor] = field(default_factory=dict)
    optimizer: dict[str, Tensor] = field(default_factory=dict)
    numbers: dict[str, Any] = field(default_factory=dict)
    """What the optimizer keeps beside its tensors."""
    epochs_on_disk: int = 0
    due: float = 0.0
    """When the next one is worth its cost, by the monotonic clock."""

    @classmethod
    def open(cls, path: Path, device: torch.device) -> Self:
        """The saved state, or that of a stage not yet begun."""
        checkpoint = cls()
        if path.exists():
            with safe_open(path, "pt") as file:
                checkpoint.history = json.loads(file.metadata()["note"])
                checkpoint.epochs_on_disk = len(checkpoint.history)
                checkpoint.numbers = json.loads(file.metadata().get("numbers", "{}"))
                for key in file.keys():  # noqa: SIM118
                    group, name = key.split("/", 1)
                    getattr(checkpoint, group)[name] = file.get_tensor(key).to(device, copy=True)
        return checkpoint

    def so_far(self) -> list[dict[str, Any]]:
        """The history. Epochs that a kill would lose are marked `provisional`."""
        safe = self.epochs_on_disk
        return self.history[:safe] + [row | {"provisional": True} for row in self.history[safe:]]

    def save_if_due(self, path: Path, optimizer: torch.optim.Optimizer) -> None:
        if (start := time.monotonic()) >= self.due:
            self.save(path, optimizer)
            if path.stat().st_size >= SMALL_BYTES:
                self.due = start + min(LONGEST_GAP, (time.monotonic() - start) / WRITING_SHARE)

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
        self.epochs_on_disk = len(self.history)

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
