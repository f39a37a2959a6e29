"""The training loop: epochs, checkpoints, SWA, and selection on validation."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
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
"""Told the share of a stage that is done, and the epochs so far."""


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
        batches, so_far = task.batches(rng), saved.so_far()
        steps = math.ceil(len(batches) / train.accumulate)
        losses, updating = [], updates(task, optimizer, batches, rng)
        for index in range(steps):
            watch((epoch + index / steps) / phase.epochs, so_far)
            progress = Progress(epoch, phase.epochs, epoch * steps + index, phase.epochs * steps)
            factor = task.settings.schedule.factor(progress)
            for group, rate in zip(optimizer.param_groups, rates, strict=True):
                group["lr"] = rate * factor
            losses += next(updating)
        row = {"train_loss": _finite(fmean(torch.stack(losses).tolist()), epoch), **validate(task)}
        _finite(row["validation_loss"], epoch)

        if not history or merit(row) > max(map(merit, history)):
            saved.best = {name: value.clone() for name, value in saved.weights.items()}
        if averaged > 1 and (count := epoch + 1 + averaged - phase.epochs) > 0:
            add_to_average(saved.average, saved.weights, count)
        history.append({**row, "seconds": time.perf_counter() - start, "finished": time.time()})
        saved.save_if_due(path, optimizer)
    watch(1.0, saved.so_far())

    best = _best(history, merit)
    averaged -= phase.epochs - len(history)
    if averaged > 1:
        task.network.load_state_dict(saved.average, strict=False)
        refit_norms(task, seeded(seed, phase.name, phase.epochs + 1))
        if merit(validate(task)) >= merit(history[best]):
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


def updates(
    task: Task, optimizer: torch.optim.Optimizer, batches: list[list[int]], rng: np.random.Generator
) -> Iterator[list[Tensor]]:
    """Update the weights step by step, and yield the loss of each of a step's batches.

    Nothing in it reads a value back from the device.
    """
    parameters = [value for group in optimizer.param_groups for value in group["params"]]
    losses, accumulate = task.losses(batches, rng), task.settings.train.accumulate
    for start in range(0, len(batches), accumulate):
        count, found = min(accumulate, len(batches) - start), []
        for loss in islice(losses, count):
            (loss / count if count > 1 else loss).backward()
            found.append(loss.detach())
        torch.nn.utils.clip_grad_norm_(parameters, task.settings.loop.clip_norm)
        optimizer.step()
        optimizer.zero_grad()
        yield found


def step(
    task: Task, optimizer: torch.optim.Optimizer, batch: list[int], rng: np.random.Generator
) -> Tensor:
    """One update on one batch, and its loss."""
    return next(updates(task, optimizer, [batch], rng))[0]


def moving_state(task: Task) -> dict[str, Tensor]:
    """Live views of all weights and statistics outside the frozen blocks."""
    frozen = tuple(f"encoder.blocks.{index}." for index in range(task.training.cut))
    state = task.network.state_dict()
    return {name: value for name, value in state.items() if not name.startswith(frozen)}


@torch.no_grad()
def validate(task: Task) -> dict[str, float]:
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
