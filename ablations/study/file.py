"""The TOML file of a study, and of a preset."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from aac.errors import InputError, explain, unknown
from aac.metrics import METRICS
from aac.settings import Changes
from ablations.study.arms import Design, generate
from ablations.study.changes import flatten
from ablations.study.comparisons import Label, Pair, against, check_labels, check_pairs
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


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


PresetName = Annotated[str, AfterValidator(known_preset)]
Seeds = Annotated[int, Field(ge=1, le=MAX_SEEDS)]
Table = Annotated[Changes, AfterValidator(lambda table: flatten(table))]
Across = Annotated[Table, AfterValidator(_value_lists)]
Difference = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Files = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]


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
    clips: Annotated[int, Field(ge=1)] | None = None
    """How many training clips its epochs are meant for. Without it, they never change."""
    metrics: tuple[str, ...] = tuple(METRICS)
    base: Table = {}
    untrained: Table = {}
    """Further changes for encoders without published weights."""


class Adaptation(Frozen):
    """What a study may say differently under one preset."""

    seeds: Seeds | None = None
    baseline: str = ""
    comparisons: list[Pair] = []
    labels: dict[str, Label] = {}
    base: Table = {}
    arms: dict[str, Table] = {}
    across: Across = {}
    search: Search = Search()


class StudyFile(Adaptation):
    question: str = ""
    metric: str = "spider"
    first_seed: Annotated[int, Field(ge=0)] = 0
    changes: dict[str, Table] = {}
    generate: Annotated[list[Design], BeforeValidator(_as_list)] = []
    show: list[str] = []
    """The columns of the table of scores."""
    detect: Difference | None = None
    """The smallest difference that matters. The report says how many seeds would detect it."""
    outside: dict[str, Files] = {}
    """Prediction files of systems that were trained elsewhere."""
    code_folder: str = ""
    """Where the study's `module:name` code lies, if it is not beside this file."""
    presets: dict[PresetName, Adaptation] = {}

    def under(self, preset: str) -> Self:
        """This study as it runs under a preset. Arms are replaced; other tables are merged."""
        other = self.presets.get(preset, Adaptation())
        written = other.arms or self.arms
        generated, pairs = generate(self.changes, self.generate)
        if both := sorted(written.keys() & generated.keys()):
            raise InputError(f"The arm {both[0]!r} is also generated from [changes]. Rename it.")
        arms = generated | written or {"defaults": {}}
        source = other if other.baseline or other.comparisons else self
        first = source.comparisons[0].baseline if source.comparisons else next(iter(arms))
        baseline = source.baseline or first
        if source.baseline:
            usual = against(baseline, arms)
        else:
            usual = [Pair(baseline=a, candidate=b, name=name) for a, b, name in pairs]
            usual += [Pair(baseline=baseline, candidate=arm) for arm in written if arm != baseline]
        labels, systems = self.labels | other.labels, [*arms, *self.outside]
        elsewhere = [*self.arms, *(arm for each in self.presets.values() for arm in each.arms)]
        if unused := sorted(labels.keys() - {*systems, *elsewhere}):
            raise unknown("arm in [labels]", unused[0], systems)
        trials = (other if "trials" in other.search.model_fields_set else self).search.trials
        changed = {
            "seeds": other.seeds or self.seeds,
            "baseline": baseline,
            "comparisons": source.comparisons or usual,
            "labels": {name: labels[name] for name in systems if name in labels},
            "changes": {},
            "generate": [],
            "base": self.base | other.base,
            "arms": arms,
            "across": self.across | other.across,
            "search": Search(trials=trials, ranges=self.search.ranges | other.search.ranges),
            "presets": {},
        }
        resolved = self.model_copy(update=changed)
        check_pairs(resolved.comparisons, baseline, arms)
        check_labels([resolved.label(name).text for name in systems])
        return resolved

    def against(self, baseline: str) -> Self:
        """This study with every other arm compared with `baseline`."""
        pairs = against(baseline, self.arms)
        return self.model_copy(update={"baseline": baseline, "comparisons": pairs})

    def label(self, arm: str) -> Label:
        return self.labels.get(arm) or Label.model_construct(text=arm)


File = TypeVar("File", bound=Frozen)


def read(path: Path, model: type[File]) -> File:
    try:
        return model.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read {path} as TOML in UTF-8: {error}") from None
