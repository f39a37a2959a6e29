"""What stages cost on this machine: as its last run took them, or as timed on a few clips.

All of it is kept in the cache folder, so that `plan` usually answers without importing torch.
"""

import os
import platform
import tempfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, astuple
from functools import cache
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from typing import Any

from aac.errors import InputError
from aac.files import recall, remember, remembered
from aac.parts.plugins import explain
from aac.progress import waiting
from ablations.execution.devices import Slot, this_machine
from ablations.execution.plan import Plan
from ablations.stages.activations import Activations
from ablations.stages.stage import Cost, Stage
from ablations.study.options import Options

TIMED, SEEN = "timings", "timings-of-runs"
FREE = (".epochs", ".lr", ".weights", ".lr_decay", ".weight_decay")
"""The endings of settings that do not change the time of an epoch."""


def precision(options: Options) -> str:
    return _here(_asked(options), lambda: this_machine().precision(options))


def slots(plan: Plan) -> list[Slot]:
    options, count = plan.study.options, len(plan.cells)
    known = _here(
        [_asked(options), count], lambda: list(map(asdict, this_machine().slots(options, count)))
    )
    return [Slot(**slot) for slot in known]


def learn(plan: Plan, stages: list[Stage]) -> None:
    """Keep what these stages took, which this machine's workers have just built."""
    with suppress(OSError):  # A full or read-only cache makes `plan` slower, no more.
        precision(plan.study.options)
        slot, alike = slots(plan)[0], defaultdict(list)
        for stage in stages:
            if plan.store.done(stage) and _was_cached(stage, plan):
                alike[repr(_question(stage, plan, slot))].append(stage)
        for group in alike.values():
            each = [astuple(_took(stage, plan)) for stage in group]
            mean = Cost(*map(fmean, zip(*each, strict=True)))
            remember(SEEN, [_machine(), _question(group[0], plan, slot)], asdict(mean))


def seen(stage: Stage, plan: Plan, slot: Slot) -> Cost | None:
    """What such stages took in the last run that had any. It holds only with a whole cache."""
    known = recall(SEEN, [_machine(), _question(stage, plan, slot)])
    return Cost(**known) if known else None


def timed(stage: Stage, plan: Plan, slot: Slot) -> Cost:
    def measure() -> dict[str, float]:
        import torch

        from aac.runtime.cpu import tune_memory
        from aac.runtime.device import set_up
        from ablations.stages.stopwatch import Stopwatch

        tune_memory()
        torch.set_num_threads(slot.threads)
        clips = stage.clips.of(plan.corpus)
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        with waiting(f"Timing this machine, once: {stage.label}"), scratch as folder:
            return asdict(stage.cost(Stopwatch(stage, clips, set_up(slot.device), Path(folder))))

    try:
        return Cost(**_here(_question(stage, plan, slot), measure))
    except Exception as error:
        cause = f"{stage.label} fails: {explain(error)}"
        raise InputError(f"{cause} Run it with `ablations run --debug` for more.") from None


def _was_cached(stage: Stage, plan: Plan) -> bool:
    """Whether it is, or read, the frozen blocks' output for all clips, or had no use for that."""
    stored = stage.parents.get("activations", stage)
    if not isinstance(stored, Activations):
        return plan.planner.caching or not stage.phase or stage.unfrozen == "all"
    clips = stored.clips.of(plan.corpus)
    return plan.store.done(stored) and stored.is_whole(plan.store.path(stored), clips)


def _took(stage: Stage, plan: Plan) -> Cost:
    record, folder = plan.store.record(stage), plan.store.path(stage)
    files = (path.stat() for path in folder.rglob("*") if path.is_file())
    # The captions stage holds a second name of its model's weights, which takes no disk.
    size = sum(file.st_size for file in files if stage.phase or file.st_nlink == 1)
    if not (history := record.get("history")):
        return Cost(record["seconds"], bytes=size)
    epoch = record["seconds"] / len(history)
    # A stage that was stopped after its last epoch may have waited for any time.
    return Cost(min(epoch, record["finished"] - history[-1]["finished"]), epoch, bytes=size)


def _question(stage: Stage, plan: Plan, slot: Slot) -> list[Any]:
    """All that a stage's cost depends on. The text of the captions is left out."""
    shape = {k: v for k, v in stage.values.items() if k == "words.epochs" or not k.endswith(FREE)}
    shape |= {k: v for k, v in stage.identity.inputs.items() if k in ("input", "decoder.dim")}
    code = [value for name, value in stage.identity.inputs.items() if name.endswith(".py")]
    corpus = [plan.corpus.name, *map(len, stage.clips.of(plan.corpus).splits.values())]
    kind = "train" if stage.kind == "finetune" else stage.kind
    return [kind, stage.split, stage.unfrozen, shape, code, corpus, asdict(slot)]


def _asked(options: Options) -> list[Any]:
    return [options.devices, options.slurm, options.workers, asdict(this_machine())]


def _here(question: Any, work_out: Callable[[], Any]) -> Any:
    return remembered(TIMED, [_machine(), question], work_out)


def _machine() -> list[Any]:
    return [platform.node(), _torch_version(), os.environ.get("CUDA_VISIBLE_DEVICES")]


@cache
def _torch_version() -> str:
    return version("torch")
