"""Which arms a study compares, and what its report calls them."""

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BaseModel, Field, model_validator

from aac.errors import InputError, unknown


class Pair(BaseModel, frozen=True, extra="forbid"):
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
        if not (isinstance(value, dict) and {"baseline", "candidate"} <= value.keys()):
            raise ValueError(f'write ["baseline", "candidate"] with two arms, not {value!r}.')
        return value


class Label(BaseModel, frozen=True, extra="forbid"):
    """What a report calls an arm."""

    text: Annotated[str, Field(min_length=1)]
    latex: str = ""
    """Written into table.tex as it is. All other text is escaped."""

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if isinstance(value, dict) and "text" not in value:
            raise ValueError(f'write a text or {{ text = "...", latex = "..." }}, not {value!r}.')
        return {"text": value} if isinstance(value, str) else value


def against(baseline: str, arms: Collection[str]) -> list[Pair]:
    """Every other arm against this one."""
    if baseline not in arms:
        raise unknown("baseline arm", baseline, arms)
    return [Pair(baseline=baseline, candidate=arm) for arm in arms if arm != baseline]


def check_pairs(pairs: list[Pair], baseline: str, arms: Collection[str]) -> None:
    seen = set()
    for pair in pairs:
        both = frozenset([pair.baseline, pair.candidate])
        if missing := sorted(both.difference(arms)):
            raise unknown("arm in comparisons", missing[0], arms)
        if len(both) == 1 or both in seen:
            raise InputError(
                f"comparisons has {pair.candidate!r} against {pair.baseline!r}. Each comparison "
                "needs two different arms, and may be listed only once."
            )
        seen.add(both)
    if pairs and all(pair.baseline != baseline for pair in pairs):
        raise InputError(
            f"baseline = {baseline!r} has no effect, because comparisons lists what is compared. "
            "Remove one of the two keys."
        )


def check_labels(texts: list[str]) -> None:
    if len(set(texts)) < len(texts):
        twice = max(texts, key=texts.count)
        raise InputError(f"Two arms or outside systems are called {twice!r}. Rename one.")
