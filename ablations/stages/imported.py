"""A copy of a saved model, from which training starts."""

import shutil
from typing import Any, Self

from aac.settings import Settings
from ablations.stages.planner import Planner
from ablations.stages.stage import DESCRIPTION, WEIGHTS, Context, Cost, Record, Stage


class Imported(Stage):
    kind = "imported"
    outputs = (WEIGHTS, DESCRIPTION)

    @classmethod
    def plan(cls, planner: Planner, settings: Settings) -> Self:
        return planner.make(cls, settings, ["start"], {}, label="saved model", unfrozen="all")

    def build(self, context: Context) -> Record:
        for path in self.settings.start.files():
            shutil.copyfile(path, context.draft / path.name)
        return {}

    def cost(self, stopwatch: Any) -> Cost:
        return Cost(0, bytes=sum(path.stat().st_size for path in self.settings.start.files()))
