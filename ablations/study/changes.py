"""Changes to settings, written with dotted names such as `train.epochs`."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from aac.errors import InputError, unknown
from aac.settings import Settings

Changes = dict[str, Any]


def _fields(model: type[BaseModel], prefix: str = "") -> dict[str, FieldInfo]:
    fields: dict[str, FieldInfo] = {}
    for name, field in model.model_fields.items():
        if isinstance(field.default, BaseModel):
            fields |= _fields(type(field.default), f"{prefix}{name}.")
        else:
            fields[prefix + name] = field
    return fields


FIELDS = _fields(Settings)


def flatten(table: Mapping[str, Any], prefix: str = "") -> Changes:
    """Nested tables as dotted names, each of which must be a setting."""
    flat: Changes = {}
    for key, value in table.items():
        name = prefix + key
        if name not in FIELDS and not isinstance(value, dict):
            raise unknown("setting", name, FIELDS)
        found = {name: value} if name in FIELDS else flatten(value, f"{name}.")
        if twice := flat.keys() & found.keys():
            raise InputError(f"{twice.pop()} is set twice in one table.")
        flat |= found
    return flat


def parse(assignments: Iterable[str]) -> Changes:
    """`KEY=VALUE` texts, each value read as its setting's type."""
    changes: Changes = {}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise InputError(f"Expected KEY=VALUE, such as train.epochs=2, but got {name!r}.")
        if name not in FIELDS:
            raise unknown("setting", name, FIELDS)
        kind: Any = FIELDS[name].annotation
        try:
            changes[name] = TypeAdapter(kind).validate_python(text.strip("\"'"))
        except ValidationError as error:
            raise InputError(explain(error, name)) from None
    return changes


def apply(changes: Changes) -> Settings:
    """The defaults with these changes."""
    nested: dict[str, Any] = {}
    for name, value in changes.items():
        section, _, key = name.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[key] = value
    try:
        return Settings.model_validate(nested)
    except ValidationError as error:
        raise InputError(explain(error)) from None


def explain(error: ValidationError, name: str = "") -> str:
    """pydantic's first complaint, in one line."""
    problem = error.errors()[0]
    name = name or ".".join(str(part) for part in problem["loc"][:2])
    if problem["type"] == "missing":
        return f"{name} is missing."
    if problem["type"] == "value_error":
        return f"{name}: {problem['ctx']['error']}".removeprefix(": ")
    return f"{name} = {problem['input']!r}: {problem['msg']}."
