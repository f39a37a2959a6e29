"""The TOML file of a study, and of a preset."""

import tomllib
from collections.abc import Iterable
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
    metrics: tuple[str, ...] = tuple(METRICS)
    base: Table = {}
    untrained: Table = {}
    """Further changes for encoders without published weights."""


class Pair(Frozen):
    """Two arms to compare."""

    baseline: str
    candidate: str
    name: str = ""
    """What the candidate does differently, such as "training longer"."""

    @model_validator(mode="before")
    @classmethod
    def _from_list(cls, value: Any) -> Any:
        if isinstance(value, list) and len(value) == 2:
            return {"baseline": value[0], "candidate": value[1]}
        if not isinstance(value, dict | Pair):
            raise ValueError(f'write ["baseline", "candidate"] with two arms, not {value!r}.')
        return value


class Label(Frozen):
    """What a report calls an arm."""

    text: Annotated[str, Field(min_length=1)]
    latex: str = ""
    """Written into table.tex as it is. All other text is escaped."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"text": value} if isinstance(value, str) else value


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
        if baseline not in arms:
            raise unknown("baseline arm", baseline, arms)
        if source.baseline:
            usual = _against(baseline, arms)
        else:
            usual = [Pair(baseline=a, candidate=b, name=name) for a, b, name in pairs]
            usual += _against(baseline, written)
        labels, systems = self.labels | other.labels, [*arms, *self.outside]
        elsewhere = [arm for part in (self, *self.presets.values()) for arm in part.arms]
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
        resolved._check_names()
        return resolved

    def against(self, baseline: str) -> Self:
        """This study with every other arm compared with `baseline`."""
        if baseline not in self.arms:
            raise unknown("baseline arm", baseline, self.arms)
        pairs = _against(baseline, self.arms)
        return self.model_copy(update={"baseline": baseline, "comparisons": pairs})

    def label(self, arm: str) -> Label:
        return self.labels.get(arm) or Label.model_construct(text=arm)

    def _check_names(self) -> None:
        seen = set()
        for pair in self.comparisons:
            both = frozenset([pair.baseline, pair.candidate])
            if missing := sorted(both - self.arms.keys()):
                raise unknown("arm in comparisons", missing[0], self.arms)
            if len(both) == 1 or both in seen:
                raise InputError(
                    f"comparisons has {pair.candidate!r} against {pair.baseline!r}. Each "
                    "comparison needs two different arms, and may be listed only once."
                )
            seen.add(both)
        if self.comparisons and all(pair.baseline != self.baseline for pair in self.comparisons):
            raise InputError(
                f"baseline = {self.baseline!r} has no effect, because comparisons lists what is "
                "compared. Remove one of the two keys."
            )
        texts = [self.label(name).text for name in [*self.arms, *self.outside]]
        if len(set(texts)) < len(texts):
            twice = max(texts, key=texts.count)
            raise InputError(f"Two arms or outside systems are called {twice!r}. Rename one.")


File = TypeVar("File", bound=Frozen)


def read(path: Path, model: type[File]) -> File:
    try:
        return model.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
    except (OSError, UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"Cannot read {path} as TOML in UTF-8: {error}") from None


def _against(baseline: str, arms: Iterable[str]) -> list[Pair]:
    return [Pair(baseline=baseline, candidate=arm) for arm in arms if arm != baseline]
