"""Writes docs/settings.md from the parts: `python -m ablations.study.reference`."""

import json
from collections import defaultdict
from collections.abc import Iterator

from pydantic.fields import FieldInfo

from aac.settings import Slot, built_in_slots
from ablations.study.file import Preset, read
from studies import PRESETS

INTRODUCTION = """# Settings

`make docs` writes this page from the built-in parts and the presets.

You can give any setting in a study file or after `--set`. The defaults are the `paper` preset. The
columns `fast` and `small` show what those presets change. A value marked * applies only to encoders
with the weights `keywords` or `none`, because published weights keep their own size and input.

If only some parts have a setting, its meaning begins with their names. It has no effect on others.
[Your own parts](extending.md) add their own settings, and the tables `losses`, `augmentations` and
`metrics`. For more stages after `finetune`, give `phases.NAME` the settings of `finetune`. They
run in the order of their names. Further corpora go in the table [`corpora`](corpora.md)."""


def page() -> Iterator[str]:
    presets = [read(PRESETS[name], Preset) for name in ("fast", "small")]
    sections: dict[str, dict[str, list[Slot]]] = defaultdict(lambda: defaultdict(list))
    for slot in built_in_slots():
        for setting in type(slot.section).model_fields:
            sections[slot.prefix or setting][setting].append(slot)
    yield INTRODUCTION
    for section, settings in sections.items():
        yield f"\n## {section}\n\n| Setting | Default | `fast` | `small` | Meaning |"
        yield "|---|---|---|---|---|"
        for setting, slots in settings.items():
            name, field = slots[0].dotted(setting), type(slots[0].section).model_fields[setting]
            changed = " | ".join(_change(preset, name) for preset in presets)
            meaning = _only(slots) + _meaning(field)
            yield f"| `{name}` | {_code(field.default)} | {changed} | {meaning} |"


def _only(slots: list[Slot]) -> str:
    kind = slots[0].kind
    if not kind or len(slots) == len(kind.built_in):
        return ""
    return ", ".join(f"`{slot.name}`" for slot in slots) + ": "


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
