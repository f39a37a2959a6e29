"""`ablations plan`: what is done, shared and left, and what the rest will cost."""

import math
from collections import Counter
from dataclasses import dataclass
from heapq import heappop, heappush

from rich.console import Console
from rich.table import Table

from ablations.api import timings
from ablations.execution.devices import Slot
from ablations.execution.plan import Plan
from ablations.execution.reasons import reasons
from ablations.stages.kinds import KINDS
from ablations.stages.stage import Cost, Stage
from ablations.study.cells import without_effect
from ablations.study.definition import Definition

START_SECONDS = 35
"""Starting the workers, METEOR and MLflow, and writing the report. It varies little by study."""


@dataclass(frozen=True)
class Left:
    seconds: float
    bytes: float
    alone: bool
    """Whether it was timed with a GPU to itself, so that more workers on it may gain nothing."""


def costs(plan: Plan, slot: Slot) -> dict[Stage, Left]:
    """Of each missing stage on one worker, in the order of work."""
    seen = {stage: timings.seen(stage, plan, slot) for stage in plan.work.ordered(plan.missing())}
    rates = {stage: rate or timings.timed(stage, plan, slot) for stage, rate in seen.items()}
    if _cached_share(rates, plan) < 1:
        rates |= {stage: timings.timed(stage, plan, slot) for stage in rates if stage.phase}
    cached, found = _cached_share(rates, plan), {}
    for stage, rate in rates.items():
        epoch = rate.epoch + (1 - cached) * rate.uncached_epoch
        seconds = rate.once + epoch * (stage.epochs - len(plan.store.history(stage)))
        share = cached if stage.kind == "activations" else 1
        alone = slot.device != "cpu" and stage.needs_device and rate is not seen[stage]
        found[stage] = Left(seconds * share, rate.bytes * share, alone)
    return found


def wall_seconds(cost: dict[Stage, Left], slots: list[Slot]) -> float:
    """Each free worker takes the first stage that is ready, as in the queue."""
    free, ends, waiting = [0.0] * len(slots), dict.fromkeys(cost, math.inf), list(cost)

    def ready(stage: Stage) -> float:
        return max((ends.get(parent, 0.0) for parent in stage.parents.values()), default=0.0)

    while waiting:
        now = heappop(free)
        stage = next((s for s in waiting if ready(s) <= now), None) or min(waiting, key=ready)
        waiting.remove(stage)
        ends[stage] = max(now, ready(stage)) + cost[stage].seconds
        heappush(free, ends[stage])
    alone = sum(each.seconds for each in cost.values() if each.alone)
    return START_SECONDS + max(*free, alone / len({slot.device for slot in slots}))


def show(study: Definition) -> None:
    plan = Plan.of(study, fastest=lambda: timings.precision(study.options))
    count, slots = len(plan.cells), timings.slots(plan)
    cost = costs(plan, slots[0])
    users = Counter(stage for _, last in plan.cells for stage in last.ancestry())

    table = Table("stage", "in all", "shared", "done", "left", "worker time", "disk", box=None)
    for kind in KINDS:
        # A cache that is gone and that no stage waits for is neither done nor left.
        stages = [s for s in users if s.kind == kind and (s in cost or plan.store.done(s))]
        if stages:
            left = [cost[stage] for stage in stages if stage in cost]
            shared = sum(users[stage] > 1 for stage in stages)
            counts = map(str, (len(stages), shared, len(stages) - len(left), len(left)))
            seconds, disk = sum(each.seconds for each in left), sum(each.bytes for each in left)
            table.add_row(kind, *counts, _duration(seconds), _size(disk))
    out = Console(highlight=False, markup=False, soft_wrap=True)
    done = sum(last not in cost for _, last in plan.cells)
    out.print(f"{plan.title}: {done} of {count} cells are done.")
    for line in (*without_effect(study, [cell for cell, _ in plan.cells]), *reasons(plan)):
        out.print(line)
    out.print(table)
    if cost:
        seconds, disk = wall_seconds(cost, slots), sum(each.bytes for each in cost.values())
        out.print(
            f"Left: about {_duration(seconds)} and {_size(disk)}, with {len(slots)} worker(s) "
            f"on this machine's {slots[0].device} in {plan.precision}."
        )


def _cached_share(rates: dict[Stage, Cost], plan: Plan) -> float:
    wanted = sum(rate.bytes for stage, rate in rates.items() if stage.kind == "activations")
    budget = plan.study.options.cache_gb * 1e9
    return min(1, budget / wanted) if wanted else bool(budget)


def _duration(seconds: float) -> str:
    if seconds < 600:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def _size(count: float) -> str:
    return f"{count / 1e6:.0f} MB" if count < 1e9 else f"{count / 1e9:.1f} GB"
