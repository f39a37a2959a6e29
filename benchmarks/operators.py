"""The operators that a CNN10 training step sends to a GPU, with its backward pass and Adam.

Without a GPU they are counted on the tests' pretend one, with CUDA's fused dropout and attention.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from torch.utils._python_dispatch import TorchDispatchMode

from aac.data.corpus import Corpus
from aac.training.loop import make_optimizer, updates
from benchmarks.study import EvenDraws
from benchmarks.timing import Row
from benchmarks.workshop import Workshop
from tests.gpu.pretend import marked, on_gpu, pretend_gpu, tensors_in

CASES = {"a frozen step": (0, 369, 180), "a fine-tuning step": (2, 488, 280)}
"""Unfrozen blocks, the count at commit 61827a9, and the target."""
STEPS = 8


class Counting(TorchDispatchMode):
    """Views and allocations launch nothing, so they do not count."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = operator(*args, **kwargs or {}), operator.overloadpacket.__name__
        if any(each.is_cuda or on_gpu(each) for each in tensors_in([args, result])):
            marked(result)
            self.counts[name] += not (operator.is_view or "empty" in name or "view" in name)
        return result


def rows(corpus: Corpus) -> Iterator[Row]:
    for name, (unfrozen, before, target) in CASES.items():
        ours = counts(corpus, unfrozen).total() / STEPS
        yield Row(
            f"Device operators in {name}",
            "commit 61827a9",
            before,
            ours,
            round(before / target, 2),
            unit="",
        )


def counts(corpus: Corpus, unfrozen: int) -> Counter[str]:
    with ExitStack() as stack:
        if not torch.cuda.is_available():
            attend = F.scaled_dot_product_attention
            stack.enter_context(pretend_gpu())
            fused = {
                "dropout": lambda x, p, on, _: torch.native_dropout(x, p, True)[0] if on else x,
                "scaled_dot_product_attention": lambda *given: attend(*given[:4], 0.0, given[5]),
            }
            stack.enter_context(patch.multiple(F, **fused))
        # The count does not depend on the width, and a narrow network is quick on a CPU.
        task = Workshop(corpus, encoder__width=1 / 16, decoder__ffn=64).task(unfrozen)
        optimizer, rng = make_optimizer(task, 1e-5), EvenDraws(np.random.PCG64(0))
        batches = task.batches(rng)[:STEPS]
        list(updates(task, optimizer, batches, rng))
        with Counting() as counting:
            list(updates(task, optimizer, batches, rng))
    return counting.counts
