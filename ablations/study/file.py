"""The TOML file of a study, and of a preset."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from aac.errors import InputError, unknown
from aac.metrics import METRICS
from ablations.study.changes import Changes, explain, flatten
from studies import PRESETS

MAX_SEEDS = 1000


def known_preset(name: str) -> str:
    if name not in PRESETS:
        raise unknown("preset", name, PRESETS)
    return name


def _value_lists(across: Changes) -> Changes:
    for name, values in across.items():
        if not (isinstance(values, list) and values and len(set(map(repr, values))) == len(values)):
            raise ValueError(f"{name} needs a list of different values, not {values!r}.")
    return across


PresetName = Annotated[str, AfterValidator(known_preset)]
Seeds = Annotated[int, Field(ge=1, le=MAX_SEEDS)]
Table = Annotated[Changes, AfterValidator(lambda table: flatten(table))]
Across = Annotated[Table, AfterValidator(_value_lists)]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                raise unknown("key", key, cls.model_fields)
        return table


Range = dict[Literal["log", "uniform", "integer", "choice"], list[Any]]


class Search(BaseModel, frozen=True):
    trials: Annotated[int, Field(ge=1, le=10_000)] = 20
    ranges: dict[str, Range] = {}

    @model_validator(mode="before")
    @classmethod
    def _gather_ranges(cls, table: Any) -> Any:
        """In the file, ranges stand beside the budget."""
        if not isinstance(table, dict) or "ranges" in table:
            return table
        ranges = flatten({key: value for key, value in table.items() if key != "trials"})
        for name, span in ranges.items():
            if not _is_range(span):
                raise ValueError(
                    f"{name} needs one of log, uniform or integer = [low, high], or "
                    f"choice = [...], not {span!r}."
                )
        return {**table, "ranges": ranges}


def _is_range(span: Any) -> bool:
    match list(span.items()) if isinstance(span, dict) else None:
        case [("choice", [_, *_])]:
            return True
        case [("integer", [int(low), int(high)])]:
            return low <= high
        case [("log" | "uniform" as kind, [int() | float() as low, int() | float() as high])]:
            return low <= high and (kind == "uniform" or low > 0)
    return False


class Preset(Frozen):
    seeds: Seeds
    metrics: tuple[str, ...] = tuple(METRICS)
    base: Table = {}
    untrained: Table = {}
    """Further changes for encoders without published weights."""


class Adaptation(Frozen):
    """What a study may say differently under one preset."""

    seeds: Seeds | None = None
    baseline: str = ""
    base: Table = {}
    arms: dict[str, Table] = {}
    across: Across = {}
    search: Search = Search()


class StudyFile(Adaptation):
    question: str = ""
    metric: str = "spider"
    first_seed: Annotated[int, Field(ge=0)] = 0
    comparisons: list[tuple[str, str]] = []
    outside: dict[str, Annotated[list[str], Field(min_length=1)]] = {}
    """Prediction files of systems that were trained elsewhere."""
    presets: dict[PresetName, Adaptation] = {}

    def under(self, preset: str) -> Self:
        """This study as it runs under a preset. Arms are replaced; other tables are merged."""
        other = self.presets.get(preset, Adaptation())
        arms = other.arms or self.arms or {"defaults": {}}
        baseline = other.baseline or self.baseline or next(iter(arms))
        if baseline not in arms:
            raise unknown("baseline arm", baseline, arms)
        trials = (other if "trials" in other.search.model_fields_set else self).search.trials
        changed = {
            "seeds": other.seeds or self.seeds,
            "baseline": baseline,
            "base": self.base | other.base,
            "arms": arms,
            "across": self.across | other.across,
            "search": Search(trials=trials, ranges=self.search.ranges | other.search.ranges),
            "presets": {},
        }
        return self.model_copy(update=changed)


File = TypeVar("File", bound=Frozen)


def read(path: Path, model: type[File]) -> File:
    try:
        return model.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read {path} as TOML in UTF-8: {error}") from None
