"""The training loop: epochs, a checkpoint after each, SWA, and selection on validation."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aac.errors import InputError
from aac.parts.sections import Phase
from aac.parts.training import Progress
from aac.training.checkpoint import Checkpoint
from aac.training.swa import add_to_average, refit_norms
from aac.training.task import Task, seeded

History = list[dict[str, Any]]
Watch = Callable[[float, History], None]
"""Told the share of a stage that is done, and the epochs that are safely on disk."""


def fit(task: Task, phase: Phase, seed: int, path: Path, watch: Watch) -> dict[str, Any]:
    """Train from the checkpoint at `path`, if any, and leave the best weights in the network.

    The candidates are each epoch's weights and the average of the last epochs'.
    """
    config, train = task.settings.loop, task.settings.train
    merit = partial(_merit, train.select)
    optimizer = make_optimizer(task, phase.lr, phase.encoder_lr)
    rates = [group["lr"] for group in optimizer.param_groups]
    saved = Checkpoint.open(path, task.device)
    task.network.load_state_dict(saved.weights, strict=False)
    saved.restore(optimizer)
    saved.weights = moving_state(task)
    history = saved.history
    averaged = min(config.swa_epochs, phase.epochs)

    for epoch in range(len(history), phase.epochs):
        if 0 < train.patience <= epoch - 1 - _best(history, merit):
            break
        start = time.perf_counter()
        rng = seeded(seed, phase.name, epoch + 1)
        task.train()
        batches = task.batches(rng)
        total = torch.zeros((), device=task.device)
        steps = math.ceil(len(batches) / train.accumulate)
        for index in range(steps):
            watch((epoch + index / steps) / phase.epochs, history)
            progress = Progress(epoch, phase.epochs, epoch * steps + index, phase.epochs * steps)
            factor = task.settings.schedule.factor(progress)
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * factor
            together = batches[index * train.accumulate : (index + 1) * train.accumulate]
            for batch in together:
                total += _backward(task, batch, rng, len(together))
            _update(task, optimizer)
        row = {"train_loss": _finite(total.item() / len(batches), epoch), **_validate(task)}
        _finite(row["validation_loss"], epoch)

        if not history or merit(row) > max(map(merit, history)):
            saved.best = {name: value.clone() for name, value in saved.weights.items()}
        if averaged > 1 and (count := epoch + 1 + averaged - phase.epochs) > 0:
            add_to_average(saved.average, saved.weights, count)
        history.append({**row, "seconds": time.perf_counter() - start, "finished": time.time()})
        saved.save(path, optimizer)
    watch(1.0, history)

    best = _best(history, merit)
    averaged -= phase.epochs - len(history)
    if averaged > 1:
        task.network.load_state_dict(saved.average, strict=False)
        refit_norms(task, seeded(seed, phase.name, phase.epochs + 1))
        if merit(_validate(task)) >= merit(history[best]):
            return {"history": history, "selected": f"average of the last {averaged} epochs"}
    task.network.load_state_dict(saved.best, strict=False)
    return {"history": history, "selected": f"epoch {best + 1}"}


def make_optimizer(task: Task, lr: float, encoder_lr: float = 0.0) -> torch.optim.Optimizer:
    task.train()
    part = task.settings.optimizer
    if not isinstance(optimizer := part.build(task.network, lr), torch.optim.Optimizer):
        raise InputError(f"{part.optimizer} must return a torch.optim.Optimizer.")
    if encoder_lr:
        encoder = set(task.training.encoder.parameters())
        for group in list(optimizer.param_groups):
            if own := [value for value in group["params"] if value in encoder]:
                group["params"] = [value for value in group["params"] if value not in encoder]
                rate = group["lr"] / lr * encoder_lr
                optimizer.add_param_group(group | {"params": own, "lr": rate})
    return optimizer


def step(
    task: Task, optimizer: torch.optim.Optimizer, batch: list[int], rng: np.random.Generator
) -> Tensor:
    """One update. Nothing in it reads a value back from the device."""
    loss = _backward(task, batch, rng)
    _update(task, optimizer)
    return loss


def _backward(task: Task, batch: list[int], rng: np.random.Generator, batches: int = 1) -> Tensor:
    with task.autocast():
        loss = task.loss(batch, rng)
    (loss / batches).backward()
    return loss.detach()


def _update(task: Task, optimizer: torch.optim.Optimizer) -> None:
    parameters = [value for group in optimizer.param_groups for value in group["params"]]
    torch.nn.utils.clip_grad_norm_(parameters, task.settings.loop.clip_norm)
    optimizer.step()
    optimizer.zero_grad()


def moving_state(task: Task) -> dict[str, Tensor]:
    """Live views of all weights and statistics outside the frozen blocks."""
    frozen = tuple(f"encoder.blocks.{index}." for index in range(task.training.cut))
    state = task.network.state_dict()
    return {name: value for name, value in state.items() if not name.startswith(frozen)}


@torch.no_grad()
def _validate(task: Task) -> dict[str, float]:
    task.network.eval()
    return task.validate()


def _merit(select: str, row: dict[str, float]) -> tuple[float, float]:
    """Higher is better. The loss decides between equal scores."""
    score = row.get("validation_cider_d", 0.0) if select == "cider_d" else 0.0
    return score, -row["validation_loss"]


def _best(history: History, merit: Callable[[dict[str, float]], tuple[float, float]]) -> int:
    return max(range(len(history)), key=lambda epoch: merit(history[epoch]), default=0)


def _finite(loss: float, epoch: int) -> float:
    if not math.isfinite(loss):
        raise FloatingPointError(
            f"the loss is {loss} in epoch {epoch + 1}; try a lower learning rate"
        )
    return loss
