"""Changes to settings, written with dotted names such as `train.epochs`."""

import tomllib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from aac.errors import InputError, unknown
from aac.settings import TABLES, Changes, Settings, built_in_slots

RANGES = {"log", "uniform", "integer", "choice"}
"""The keys of a search's range, which is a table that stands for one value."""


@cache
def built_in_types() -> dict[str, Any]:
    """The type of each setting of the built-in parts."""
    return {
        slot.dotted(name): field.annotation
        for slot in built_in_slots()
        for name, field in type(slot.section).model_fields.items()
    }


def flatten(table: Mapping[str, Any], prefix: str = "") -> Changes:
    """Nested tables as dotted names. Whether a part has such a setting is checked later."""
    flat: Changes = {}
    for key, value in table.items():
        name = prefix + key
        nested = isinstance(value, dict) and not _is_range(value) and name not in built_in_types()
        found = flatten(value, f"{name}.") if nested else {name: value}
        if twice := flat.keys() & found.keys():
            raise InputError(f"{twice.pop()} is set twice in one table.")
        flat |= found
    return flat


def parse(assignments: Iterable[str]) -> Changes:
    """`KEY=VALUE` texts. A value is read as its setting's type, or else as in TOML."""
    changes: Changes = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"Expected KEY=VALUE, such as train.epochs=2, but got {name!r}.")
        changes[name] = _typed(name, text)
    return changes


def refuse_unknown(names: Iterable[str], chosen: Collection[Settings]) -> None:
    """Each name must be a setting of a built-in part, or of a part that is chosen somewhere."""
    known = dict.fromkeys([*built_in_types(), *sorted({n for s in chosen for n in s.declared})])
    for name in (name for name in names if name not in known):
        section, _, setting = name.rpartition(".")
        if section in TABLES:
            raise InputError(f'{name} must be a table, as in {name} = {{ kind = "module:name" }}.')
        if not (own := [n.rpartition(".")[2] for n in known if n.rpartition(".")[0] == section]):
            raise unknown("setting", name, known)
        if not section:
            own = list(dict.fromkeys(each.partition(".")[0] for each in known))
        close = get_close_matches(setting, own, n=1, cutoff=0.75)
        hint = f" Did you mean {f'{section}.{close[0]}'.lstrip('.')!r}?" if close else ""
        has = f"{section} has" if section else "The sections are"
        raise InputError(f"Unknown setting {name!r}.{hint} {has}: {', '.join(own)}.")


def _typed(name: str, text: str) -> Any:
    with suppress(KeyError, ValidationError):
        return TypeAdapter(built_in_types()[name]).validate_python(text.strip("\"'"))
    with suppress(tomllib.TOMLDecodeError):
        return tomllib.loads(f"value = {text}")["value"]
    return text


def _is_range(table: dict[str, Any]) -> bool:
    only_lists = all(isinstance(value, list) for value in table.values())
    return bool(table) and table.keys() <= RANGES and only_lists
