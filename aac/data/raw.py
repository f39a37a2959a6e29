"""A table as it was read from a file of any format, and the limits on reading one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from aac.errors import InputError

MAX_BYTES = 256 * 2**20
"""The most that a compressed table may hold once it is unpacked, not counting audio."""
MAX_DEPTH = 20
"""The most levels of lists and objects in a JSON or YAML file."""

Record = tuple[int, dict[str, Any]]
"""A row's number and its values by column title."""


@dataclass(frozen=True)
class Column:
    title: str
    cells: Sequence[Any]
    """None where a row does not have this column."""

    @property
    def key(self) -> str:
        return key(self.title)

    @property
    def texts(self) -> list[str]:
        return ["" if cell is None else str(cell).strip() for cell in self.cells]


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[Column]
    """Titles may repeat."""
    numbers: Sequence[int]
    """Each row's number in the file, counted in `unit`."""
    unit: str = "line"

    @classmethod
    def of(cls, path: Path, records: Iterable[Record], unit: str = "line") -> Self:
        rows = list(records)
        titles = dict.fromkeys(title for _, row in rows for title in row)
        if len(titles) * len(rows) > MAX_BYTES // 8:
            raise InputError(f"{path} has {len(titles):,} different keys, so it is not a table.")
        columns = [Column(title, [row.get(title) for _, row in rows]) for title in titles]
        return cls(path, columns, [number for number, _ in rows], unit)

    def where(self, row: int) -> str:
        return f"{self.path}, {self.unit} {self.numbers[row]}"


def key(title: str) -> str:
    """Titles are compared in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", title.casefold())


def listing(values: Iterable[str], most: int = 8) -> str:
    """The first few values, quoted and shortened, for a message."""
    shown = [repr(value if len(value) <= 60 else f"...{value[-57:]}") for value in values]
    return ", ".join(shown[:most]) + (", ..." if len(shown) > most else "")


def some(names: Sequence[str]) -> str:
    """`2 clips ('a.wav', 'b.wav')`, for a message."""
    return f"{len(names):,} clip{'s' * (len(names) != 1)} ({listing(names[:4], 3)})"


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} unpacks to more than {MAX_BYTES // 2**20} MB, which is the limit. "
            "Save the columns that you need as a plain CSV file."
        )
