"""Writes `released.json` for `make fingerprints`. It declares that no stored result has changed."""

import json

from aac.files import file_digest
from aac.parts import sources
from aac.settings import built_in_slots


def text() -> str:
    known = sources.released()["defaults"]
    defaults = {k: v for slot in reversed(built_in_slots()) for k, v in slot.defaults().items()}
    hashes = {
        label: [file_digest(path), sources.content_digest(path)]
        for label, path in sources.toolkit_files().items()
    }
    return f'{{\n"defaults": {_table(defaults | known)},\n"sources": {_table(hashes)}\n}}\n'


def _table(values: dict) -> str:
    rows = (f"  {json.dumps(name)}: {json.dumps(values[name])}" for name in sorted(values))
    return "{\n" + ",\n".join(rows) + "\n}"


if __name__ == "__main__":
    sources.RELEASE.write_text(text(), encoding="utf-8")
