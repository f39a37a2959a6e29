"""A study's grid: every arm, at every value of `across`, with every seed."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from aac.errors import InputError, unknown
from aac.metrics import EXTRAS, METRICS
from aac.metrics.registry import with_needs
from aac.models.hub import PREFIX as HUB
from aac.parts.encoder import RANDOM
from aac.settings import Changes, Settings
from ablations.study.changes import refuse_unknown
from ablations.study.definition import Definition

MAX_CELLS = 10_000


@dataclass(frozen=True)
class Cell:
    arm: str
    across: Changes
    seed: int
    settings: Settings

    @property
    def place(self) -> str:
        """Its label without the seed."""
        return " ".join([*map(str, self.across.values()), self.arm])

    @property
    def label(self) -> str:
        return f"{self.place} seed {self.seed}"


def chosen(study: Definition) -> Changes:
    """The study's base, then `--set`."""
    return _beside(study.folder, study.file.base) | _beside(Path.cwd(), study.options.set)


def resolve(study: Definition, changes: Changes) -> Settings:
    """Defaults, the preset, what is chosen for the whole study, and then these changes."""
    preset, ours = study.preset, chosen(study) | _beside(study.folder, changes)
    settings = Settings(ours, preset.base)
    if settings.encoder.weights in RANDOM:
        settings = Settings(ours, preset.base | preset.untrained)
    return settings


def grid(study: Definition) -> list[Cell]:
    file, given = study.file, study.options.set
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
        # Each cell of an ensemble takes several seeds' models, and no two cells share one.
        seeds = study.seeds[: max(1, len(study.seeds) // settings.beam.ensemble)]
        cells += [Cell(arm, place, seed, settings) for seed in seeds]
    _check(study, [cell for cell in cells if cell.seed == study.seeds[0]])
    return cells


def overrides(study: Definition, cells: list[Cell]) -> Changes:
    """The `--set` values that are in effect in some cell."""
    given, places = chosen(study), [cell.settings for cell in cells if cell.seed == cells[0].seed]
    return {
        name: value
        for name, value in study.options.set.items()
        if any(name in each.flat() and each.given[name] == given[name] for each in places)
    }


def without_effect(study: Definition, cells: list[Cell]) -> Iterator[str]:
    """A warning for each value that the user gave and that changes nothing."""
    effective = overrides(study, cells)
    read = {name for settings in {cell.settings for cell in cells} for name in settings.flat()}
    for name in study.options.set.keys() & read - effective.keys():
        yield f"--set {name} has no effect, because the arms set it themselves."
    for name in sorted(study.named - read):
        if not name.endswith(".kind"):
            yield f"{name} has no effect, because no part that this study uses reads it."


def _check(study: Definition, places: list[Cell]) -> None:
    every = [cell.settings for cell in places]
    refuse_unknown(sorted(study.named), every)
    known = dict.fromkeys([*METRICS, *EXTRAS, *(name for each in every for name in each.metrics)])
    for name in (study.file.metric, *study.preset.metrics, *study.options.metrics):
        if name not in known:
            raise unknown("metric", name, known)
    seen: dict[tuple[str, Settings], Cell] = {}
    for cell in places:
        cell.settings.check()
        with_needs(cell.settings.metrics)
        twin = seen.setdefault((repr(cell.across), cell.settings), cell)
        ours, theirs, read = cell.settings.given, twin.settings.given, cell.settings.flat()
        if idle := sorted(n for n in (ours | theirs).keys() - read if ours.get(n) != theirs.get(n)):
            raise InputError(
                f"The arms {twin.place!r} and {cell.place!r} would give the same results. They "
                f"differ only in {', '.join(idle)}, which none of their parts reads."
            )


def _beside(folder: Path, changes: Changes) -> Changes:
    """Make the path of a checkpoint, a model or a corpus absolute, if it lies in this folder."""
    texts = {name: value for name, value in changes.items() if isinstance(value, str)}
    return changes | {name: _absolute(folder, name, value) for name, value in texts.items()}


def _absolute(folder: Path, name: str, value: str) -> str:
    if name in ("encoder.name", "decoder.kind") and value.startswith(HUB) and value != HUB:
        model = folder / value.removeprefix(HUB)
        return f"{HUB}{model}" if model.is_dir() else value
    return str(folder / value) if _is_path(name, value) and (folder / value).exists() else value


def _is_path(name: str, value: str) -> bool:
    if name == "encoder.weights":
        return bool(Path(value).suffix)
    ours = re.fullmatch(r"train\.start_from|features\.path|corpora\.[^.]+\.path", name)
    return bool(ours) and value not in ("", "demo", "clotho")
