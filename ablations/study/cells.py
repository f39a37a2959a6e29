"""A study's grid: every arm, at every value of `across`, with every seed."""

import math
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from aac import catalog
from aac.errors import InputError, unknown
from aac.metrics import EXTRAS, METRICS
from aac.settings import Settings
from ablations.study.changes import Changes, apply
from ablations.study.definition import Definition

MAX_CELLS = 10_000


@dataclass(frozen=True)
class Cell:
    arm: str
    across: Changes
    seed: int
    settings: Settings

    @property
    def label(self) -> str:
        return " ".join([*map(str, self.across.values()), self.arm, f"seed {self.seed}"])


def chosen(study: Definition) -> Changes:
    """The study's base, then `--set`."""
    return _beside(study.folder, study.file.base) | _beside(Path.cwd(), study.options.set)


def resolve(study: Definition, changes: Changes) -> Settings:
    """Defaults, the preset, what is chosen for the whole study, and then these changes."""
    preset, ours = study.preset, chosen(study) | _beside(study.folder, changes)
    settings = apply(preset.base | ours)
    if settings.encoder.weights in catalog.RANDOM:
        settings = apply(preset.base | preset.untrained | ours)
    catalog.validate(settings)
    return settings


def _beside(folder: Path, changes: Changes) -> Changes:
    """Make a checkpoint's path absolute, if it lies in this folder."""
    weights = changes.get("encoder.weights")
    if isinstance(weights, str) and Path(weights).suffix and (folder / weights).is_file():
        return changes | {"encoder.weights": str(folder / weights)}
    return changes


def grid(study: Definition) -> list[Cell]:
    file, given = study.file, study.options.set
    for name in (file.metric, *study.preset.metrics, *study.options.metrics):
        if name not in (*METRICS, *EXTRAS):
            raise unknown("metric", name, (*METRICS, *EXTRAS))
    across = {key: [given[key]] if key in given else values for key, values in file.across.items()}
    count = math.prod(map(len, across.values())) * len(file.arms) * len(study.seeds)
    if count > MAX_CELLS:
        raise InputError(f"This study has {count:,} cells, and the limit is {MAX_CELLS:,}.")
    cells = []
    for values, (arm, changes) in product(product(*across.values()), file.arms.items()):
        if both := across.keys() & changes.keys():
            raise InputError(f"Arm {arm!r} sets {both.pop()}, which [across] varies. Choose one.")
        place = dict(zip(across, values, strict=True))
        settings = resolve(study, place | changes)
        cells += [Cell(arm, place, seed, settings) for seed in study.seeds]
    return cells
