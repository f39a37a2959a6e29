"""Stochastic weight averaging (section 4.2.1)."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from aac.training.task import Task


def add_to_average(average: dict[str, Tensor], weights: dict[str, Tensor], count: int) -> None:
    """Make `average` the mean of `count` sets of weights, the last being these."""
    for name, value in weights.items():
        if count == 1 or not value.is_floating_point():
            average[name] = value.clone()
        else:
            average[name].lerp_(value, 1 / count)


@torch.no_grad()
def refit_norms(task: Task, rng: np.random.Generator) -> None:
    """Measure the unfrozen BatchNorms' statistics anew: no epoch saw the averaged weights."""
    task.train()
    norms = {
        module: module.momentum
        for module in task.network.modules()
        if isinstance(module, _BatchNorm) and module.training
    }
    if not norms:
        return
    loader, seen = task.training, 0
    lengths = loader.inputs.lengths()
    for batch in loader.batches(rng.permutation(len(lengths)).tolist()):
        frames = sum(lengths[clip] for clip in batch)
        seen += frames
        for norm in norms:
            norm.momentum = frames / seen
        with task.autocast():
            loader(batch)
    for norm, momentum in norms.items():
        norm.momentum = momentum
