"""Reads a table from any supported file. Only YAML needs its extension to be recognised."""

import gzip
import re
import zlib
from pathlib import Path

from bs4 import UnicodeDammit

from aac.data import documents, grids, parquet, raw
from aac.data.columns import Columns
from aac.data.raw import Table, check_size
from aac.errors import InputError

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".yaml", ".yml", ".xlsx", ".parquet")


def suffix(path: Path) -> str:
    """The extension in lower case, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_table(path: Path, columns: Columns) -> Table:
    """`columns` helps to find the header among the first rows."""
    try:
        with path.open("rb") as file:
            if file.peek(4).startswith(b"PAR1"):
                return parquet.read(path)
            data = file.read()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if data.startswith(b"PK\x03\x04"):
        return grids.read_excel(path, columns)
    text = decode(path, _unzipped(path) if data.startswith(b"\x1f\x8b") else data)
    if suffix(path) in (".yaml", ".yml"):
        return documents.read_yaml(path, text)
    if suffix(path) in (".json", ".jsonl") or re.match(r'[\s\[]*{|\s*\[\s*["\[\]]', text):
        return documents.read_json(path, text)
    return grids.read_csv(path, text, columns)


def decode(path: Path, data: bytes) -> str:
    # A byte-order mark decides, then these encodings in turn. Statistical guesses misread short
    # UTF-8 files, and Latin-1 accepts any bytes, so the library never has to guess.
    decoded = UnicodeDammit(data or b" ", user_encodings=["utf-8", "cp1252", "latin-1"])
    text = decoded.unicode_markup or ""
    if "\0" in text or decoded.original_encoding not in ("utf-8", "cp1252", "utf-16le", "utf-16be"):
        raise InputError(
            f"{path} is not in a format that can be read. Save it as CSV in UTF-8, or as JSON, "
            "YAML, .xlsx or parquet. Only gzip compression is supported."
        )
    if not text.lstrip("\ufeff").strip():
        raise InputError(f"{path} is empty.")
    return text


def _unzipped(path: Path) -> bytes:
    try:
        with gzip.open(path) as file:
            data = file.read(raw.MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is a damaged or incomplete gzip file ({error}).") from error
    check_size(path, len(data))
    return data
