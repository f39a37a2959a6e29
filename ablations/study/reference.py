"""Writes docs/settings.md from the schema: `python -m ablations.study.reference`."""

import json
from collections.abc import Iterator
from itertools import groupby

from pydantic.fields import FieldInfo

from ablations.study.changes import FIELDS
from ablations.study.file import Preset, read
from studies import PRESETS

INTRODUCTION = """# Settings

Generated from `aac/settings.py` and `studies/presets/` by `make docs`.

Any setting can stand in a study file or after `--set`. The defaults are the `paper` preset; the
other presets' columns show what they change. A value marked * applies only to encoders with the
weights `keywords` or `none`, as published weights keep their own size and input."""


def page() -> Iterator[str]:
    presets = [read(PRESETS[name], Preset) for name in ("fast", "small")]
    yield INTRODUCTION
    for section, names in groupby(FIELDS, lambda name: name.partition(".")[0]):
        yield f"\n## {section}\n\n| Setting | Default | `fast` | `small` | Meaning |"
        yield "|---|---|---|---|---|"
        for name in names:
            changed = " | ".join(_change(preset, name) for preset in presets)
            field = FIELDS[name]
            yield f"| `{name}` | {_code(field.default)} | {changed} | {_meaning(field)} |"


def _change(preset: Preset, name: str) -> str:
    if name in preset.untrained:
        return _code(preset.untrained[name]) + "*"
    return _code(preset.base[name]) if name in preset.base else ""


def _meaning(field: FieldInfo) -> str:
    choices = getattr(field.annotation, "__args__", ())
    listed = choices and all(isinstance(choice, str) for choice in choices)
    text = " ".join((field.description or "").split())
    return f"{text} One of {', '.join(f'`{choice}`' for choice in choices)}." if listed else text


def _code(value: object) -> str:
    return f"`{json.dumps(value)}`"


if __name__ == "__main__":
    print("\n".join(page()))
