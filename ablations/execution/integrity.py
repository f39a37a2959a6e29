"""Whether a file of the store is whole."""

import json
from contextlib import suppress
from math import prod
from pathlib import Path

from aac.files import read_json

BYTES = {"float32": 4, "float64": 8, "int64": 8}
"""Of one value in a tensor cache. The other types have 2."""


def is_whole(path: Path) -> bool:
    """Whether a file of the store is as long as its own header or index says."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        if path.suffix == ".json":
            return read_json(path) is not None
        size = path.stat().st_size
        if path.suffix == ".bin":
            last = read_json(path.with_suffix(".json"))[-1:]
            return all(size >= at + prod(shape) * BYTES.get(kind, 2) for at, kind, shape in last)
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(min(length, size)))
        ends = (
            entry["data_offsets"][1] for name, entry in header.items() if name != "__metadata__"
        )
        return size == 8 + length + max(ends, default=0)
    return False
