"""What a launch has to build, and in what order."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from aac.files import digest
from ablations.execution.store import Store
from ablations.stages.stage import Stage

ANY, DEVICE, HOST = "any", "device", "host"
"""A worker's role: it takes any stage, prefers those that need a device, or takes only the rest."""


@dataclass(frozen=True)
class Work:
    store: Store
    title: str
    goals: list[Stage]
    """The last stage of each cell."""

    @property
    def name(self) -> str:
        """Equal for launches that do the same work, so that they share one queue."""
        return f"{self.title} {digest([goal.name for goal in self.goals])[:8]}"

    def missing(self) -> list[Stage]:
        return self.store.missing(self.goals)

    def workable(self) -> list[Stage]:
        """What is missing, less that which serves only failed cells, in the order of work."""
        missing, failed = self.missing(), set[Stage]()
        for stage in missing:
            if self.store.status(stage).get("error") or failed & set(stage.parents.values()):
                failed.add(stage)
        if failed:
            missing = self.store.missing(goal for goal in self.goals if goal not in failed)
        return self.ordered(stage for stage in missing if stage not in failed)

    def ordered(self, stages: Iterable[Stage]) -> list[Stage]:
        """In the order of work.

        Cells that share a cache of activations go together, so that few caches are needed at one
        time. Among them, seeds go in turn, so that a study that is cut short has whole seeds. Each
        seed starts a stage behind the one before, so that the last does not leave workers idle.
        """
        return sorted(stages, key=self._places.__getitem__)

    @cached_property
    def _places(self) -> dict[Stage, tuple[int, int]]:
        groups: dict[Stage | None, int] = {}
        places: dict[Stage, tuple[int, int]] = {}
        for goal in self.goals:
            # A first stage's cache is shared by all seeds. One of `keywords` belongs to one seed.
            group = groups.setdefault(next(goal.lineage()).parents.get("activations"), len(groups))
            for stage in goal.ancestry():
                place = group, stage.seed + len(list(stage.lineage()))
                places[stage] = min(place, places.get(stage, place))
        return places
