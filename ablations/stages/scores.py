"""One metric's scores of some captions. They are in the stage's record."""

from typing import Self

from aac.metrics import Metric
from aac.settings import Settings
from ablations.stages.planner import Planner, text_digest
from ablations.stages.stage import Stage


class Scores(Stage):
    """The launcher builds these, so that only it needs Java, and no GPU waits for a metric."""

    kind = "scores"

    @classmethod
    def plan_all(
        cls, planner: Planner, settings: Settings, metrics: dict[str, Metric], captions: list[str]
    ) -> dict[str, Self]:
        """A stage for each metric. Each metric must come after those that it needs."""
        texts = {"candidates": text_digest(captions)} | planner.captions("evaluation")
        stages: dict[str, Self] = {}
        for name, metric in metrics.items():
            inputs = texts | {"metric": [metric.kind, metric.version]}
            inputs |= planner.audio("evaluation") if metric.listens else {}
            needs: dict[str, Stage] = {need: stages[need] for need in metric.needs}
            own, modules = [f"metrics.{name}."], [type(metric).__module__]
            stages[name] = planner.make(cls, settings, own, inputs, needs, modules, label=name)
        return stages
