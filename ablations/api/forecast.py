"""`ablations plan`: what is done, shared and left, and what the rest will cost."""

import os
import platform
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from typing import Any

from rich.console import Console
from rich.table import Table

from aac.files import cache_folder, digest, read_json, write_json
from aac.progress import console
from ablations.api.study import Study
from ablations.execution.devices import Machine, Slot, this_machine
from ablations.execution.plan import Plan
from ablations.stages.stage import VERSIONS, Stage

START_SECONDS = 15
"""Starting the workers and writing the report, which take much the same for any study."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    bytes: float


def costs(plan: Plan, slot: Slot) -> dict[Stage, Cost]:
    """Of each missing stage, on one worker."""
    missing = plan.missing()
    rates = {stage: _rates(stage, plan, slot) for stage in missing}
    wanted = sum(rates[stage]["bytes"] for stage in missing if stage.kind == "activations")
    cached = min(1, plan.study.options.cache_gb * 1e9 / wanted) if wanted else 1
    found = {}
    for stage, rate in rates.items():
        epoch = rate["epoch"] + (1 - cached) * rate.get("uncached_epoch", 0)
        seconds = rate["once"] + epoch * (stage.epochs - len(plan.store.history(stage)))
        share = cached if stage.kind == "activations" else 1
        found[stage] = Cost(seconds * share, rate["bytes"] * share)
    return found


def wall_seconds(cost: dict[Stage, Cost], workers: int) -> float:
    """The work shared out evenly, unless one chain of stages takes longer."""
    chains: dict[Stage, float] = {}
    for stage in cost:
        before = max((chains.get(parent, 0) for parent in stage.parents.values()), default=0)
        chains[stage] = before + cost[stage].seconds
    total = sum(each.seconds for each in cost.values())
    return START_SECONDS + max(total / workers, *chains.values())


def show(study: Study) -> None:
    machine = Machine(**_remembered("machine", lambda: asdict(this_machine())))
    plan = Plan.of(study, machine=lambda: machine)
    slots = machine.slots(study.options, len(plan.cells))
    cost = costs(plan, slots[0])
    users = Counter(stage for _, last in plan.cells for stage in _ancestry(last))

    table = Table("stage", "in all", "shared", "done", "left", "worker time", "disk", box=None)
    for kind in VERSIONS:
        if stages := [stage for stage in users if stage.kind == kind]:
            left = [cost[stage] for stage in stages if stage in cost]
            table.add_row(
                kind,
                str(len(stages)),
                str(sum(users[stage] > 1 for stage in stages)),
                str(sum(map(plan.store.done, stages))),
                str(len(left)),
                _duration(sum(each.seconds for each in left)),
                _size(sum(each.bytes for each in left)),
            )
    out = Console(highlight=False, markup=False, soft_wrap=True)
    done = sum(plan.store.done(last) for _, last in plan.cells)
    out.print(f"{plan.title}: {done} of {len(plan.cells)} cells are done.")
    out.print(table)
    if cost:
        seconds, disk = wall_seconds(cost, len(slots)), sum(each.bytes for each in cost.values())
        out.print(
            f"Left: about {_duration(seconds)} and {_size(disk)}, with {len(slots)} worker(s) "
            f"on this machine's {slots[0].device} in {plan.precision}."
        )


def _ancestry(stage: Stage) -> set[Stage]:
    return {stage}.union(*map(_ancestry, stage.parents.values()))


def _rates(stage: Stage, plan: Plan, slot: Slot) -> dict[str, float]:
    def measure() -> dict[str, float]:
        from ablations.execution import rates

        with console.status(f"Timing this machine, once: {stage.label}"):
            return rates.measure(stage, plan.corpus, slot)

    idle = {"epochs", "lr"}
    ignored: Any = {"encoder": {"weights"}, "train": idle, "pretrain": idle, "finetune": True}
    shape = stage.settings.model_dump(exclude=ignored)
    corpus = [plan.corpus.name, *map(len, plan.corpus.splits.values())]
    kind = "train" if stage.kind == "finetune" else stage.kind
    return _remembered([kind, stage.split, stage.unfrozen, shape, corpus, asdict(slot)], measure)


def _remembered(what: Any, measure: Callable[[], Any]) -> Any:
    here = [platform.node(), version("torch"), os.environ.get("CUDA_VISIBLE_DEVICES"), VERSIONS]
    path = cache_folder() / "timings" / f"{digest([here, what])}.json"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        write_json(path, measure())
    return read_json(path)


def _duration(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _size(count: float) -> str:
    return f"{count / 1e6:.0f} MB" if count < 1e9 else f"{count / 1e9:.1f} GB"
