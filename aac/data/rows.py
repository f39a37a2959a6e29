"""The names and the captions in a table's rows."""

import ast
import json
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from aac.data import columns as roles
from aac.data.columns import Columns
from aac.data.raw import Column, Table, key, some
from aac.errors import InputError

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_PRINTED_LIST = re.compile(
    rf"\[\s*+(?:(?:{_QUOTED})\s*+,?\s*+)*+\]|\((?:(?:{_QUOTED}), ?)++(?:{_QUOTED})?\)"
)


def references(table: Table, columns: Columns) -> dict[str, tuple[str, ...]]:
    """Each clip's captions, from a row per caption or a column per caption."""
    rows = list(zip(names(table, columns), captions(table, columns), strict=True))
    refuse_doubles((name for name, texts in rows if len(texts) > 1), table.path)
    clips: dict[str, list[str]] = {}
    for name, texts in rows:
        clips.setdefault(name, []).extend(filter(None, texts))
    if bare := [name for name, texts in clips.items() if not texts]:
        raise InputError(
            f"{table.path}: no caption for {some(bare)}. Each clip needs at least one."
        )
    return {name: tuple(texts) for name, texts in clips.items()}


def predictions(table: Table, columns: Columns) -> dict[str, str]:
    clips = names(table, columns)
    rows = _cells(table, roles.prediction_columns(table, columns))
    for row, texts in enumerate(rows):
        if len(texts) > 1:
            raise InputError(
                f"{table.where(row)}: {len(texts)} captions for {clips[row]!r}. "
                "Predictions have one, under caption_predicted. Are these the references?"
            )
    refuse_doubles(clips, table.path)
    return dict(zip(clips, map("".join, rows), strict=True))


def names(table: Table, columns: Columns) -> list[str]:
    """Each row's clip, exactly as it is written."""
    if not table.numbers:
        raise InputError(f"{table.path} has a header but no clips.")
    if not (found := roles.name_columns(table, columns)):
        raise roles.missing(table, "name")
    rows = list(zip(*(column.cells for column in found), strict=True))
    for row, parts in enumerate(rows):
        if not all(isinstance(part, str | None) for part in parts):
            raise InputError(f"{table.where(row)}: {found[0].title} must be text.")
        if not (parts[0] or "").strip():
            advice = " If it continues a caption, put that in double quotes." * (
                table.unit == "line"
            )
            raise InputError(
                f"{table.where(row)}: {found[0].title} is empty. Each row needs a name.{advice}"
            )
    return ["_".join(part or "" for part in parts) for parts in rows]


def captions(table: Table, columns: Columns) -> list[tuple[str, ...]]:
    """Each row's reference captions, including the empty ones."""
    found = roles.caption_columns(table, columns)
    rows = _cells(table, found)
    if len(found) == 1 and "caption" not in columns and max(map(len, rows), default=0) > 5:
        words = (text for texts in rows for text in texts)
        if all(" " not in word and (word.isascii() or len(word) < 3) for word in words):
            raise InputError(
                f"{table.path}: the lists under {found[0].title!r} hold single words. Join them "
                f"into sentences, or pass --columns caption={found[0].title} if each is a caption."
            )
    return rows


def refuse_doubles(clips: Iterable[str], where: Path | str) -> None:
    if doubled := [name for name, count in Counter(clips).items() if count > 1]:
        raise InputError(f"{where}: more than one row for {some(doubled)}. Keep one of each.")


def _cells(table: Table, found: list[Column]) -> list[tuple[str, ...]]:
    rows = []
    for row, cells in enumerate(zip(*(column.cells for column in found), strict=True)):
        texts = [_text(item) for cell in cells for item in _items(cell)]
        if not all(isinstance(text, str) for text in texts):
            raise InputError(
                f"{table.where(row)}: a caption must be text, or a complete list of texts."
            )
        rows.append(tuple(map(_tidy, texts)))
    return rows


def _items(cell: Any) -> list[Any]:
    """The captions in a cell, which may be a list as JSON, Python or NumPy prints one."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, list) else [] if cell is None else [cell]
    if not (text := cell.strip()).startswith(("[", "(")):
        return [cell]
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_int=str)
    if _PRINTED_LIST.fullmatch(text):
        with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
            return [ast.literal_eval(item) for item in re.findall(_QUOTED, text)]
    is_broken_list = re.match(r"""\[\s*['"{\[]""", text)
    return [[]] if is_broken_list else [cell]


def _text(item: Any) -> Any:
    """A caption that is an object, as in MACS, has its text under a title of the usual kind."""
    if isinstance(item, dict):
        for pattern in (*roles.REFERENCES, roles.PREDICTION):
            if len(found := [v for k, v in item.items() if re.fullmatch(pattern, key(k))]) == 1:
                return found[0] or ""
    return "" if item is None else item


def _tidy(caption: str) -> str:
    """One line with single spaces, and without the apostrophe that autocorrect puts in."""
    return unicodedata.normalize("NFC", " ".join(caption.split())).replace("’", "'")
