"""Parquet tables, and the audio that Hugging Face datasets store inside them."""

import hashlib
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from aac.data.audio import is_audio
from aac.data.raw import MAX_BYTES, Column, Table, check_size, listing
from aac.data.survey import file_state, unpacked_folder
from aac.errors import InputError
from aac.files import digest, read_json, replacing, write_json

MAX_ROWS = 2_000_000
MAX_RATIO = 100
"""Beyond `MAX_BYTES`, a file's audio may unpack to at most this many times the file's size."""
AUDIO_ROWS = 16
"""How many clips are held in memory at once."""


def read(path: Path) -> Table:
    """Every column of text or numbers. An audio column gives the names of its files."""
    with _opened(path) as file:
        wanted = {field.name: part for field in file.schema_arrow if (part := _text_part(field))}
        check_size(path, _stored_size(file, list(wanted.values())))
        cells: dict[str, list[Any]] = {title: [] for title in wanted}
        size = 0
        for batch in file.iter_batches(256, columns=list(wanted.values()), use_threads=False):
            check_size(path, size := size + batch.nbytes)
            for title, part in wanted.items():
                values = batch[title] if part == title else batch[title].flatten()[0]
                cells[title] += map(_as_text, values.to_pylist())
        numbers = range(1, file.metadata.num_rows + 1)
    return Table(path, [Column(title, values) for title, values in cells.items()], numbers, "row")


def unpack(path: Path) -> list[Path | None]:
    """Each row's audio as a file in the cache. The list is empty if the table has no audio.

    Files are named after their content, so each is written once, even if the table is edited.
    """
    folder, state = unpacked_folder(), file_state(path)
    index = folder / f"{digest(state)}.json"
    with suppress(OSError, ValueError):
        rows = read_json(index)
        if all((folder / name).stat().st_size == size for name, size in filter(None, rows)):
            return [row and folder / row[0] for row in rows]
    try:
        rows = [data and _store(folder, name, data) for name, data in _audio(path)]
        if state and rows:
            folder.mkdir(exist_ok=True)
            write_json(index, [row or None for row in rows])
    except OSError as error:
        raise InputError(
            f"Cannot unpack the audio of {path} into {folder}: {error.strerror}. "
            "Set AAC_CACHE to a folder with enough space."
        ) from error
    return [folder / row[0] if row else None for row in rows]


def _audio(path: Path) -> Iterator[tuple[str, bytes]]:
    """Each row's file name and content."""
    with _opened(path) as file:
        titles = [field.name for field in file.schema_arrow if _holds_audio(field)]
        if len(titles) > 1:
            raise InputError(f"{path} has several audio columns ({listing(titles)}). Keep one.")
        if not titles:
            return
        limit = MAX_BYTES + MAX_RATIO * path.stat().st_size
        stored, size = _stored_size(file, titles), 0
        batches = file.iter_batches(AUDIO_ROWS, columns=titles, use_threads=False)
        while max(stored, size) <= limit:
            if (batch := next(batches, None)) is None:
                return
            size += batch.nbytes
            yield from map(_clip, batch[0].to_pylist())
        raise InputError(
            f"{path} unpacks to more than {MAX_RATIO} times its size, which is the limit. "
            "Save its audio as separate files."
        )


def _clip(cell: Any) -> tuple[str, bytes]:
    if not isinstance(cell, dict):
        return "", cell or b""
    if cell.get("array") and cell.get("sampling_rate"):
        import numpy as np
        from scipy.io import wavfile

        samples = np.array(cell["array"], np.float32).T
        wavfile.write(stream := io.BytesIO(), int(cell["sampling_rate"]), samples)
        return "samples.wav", stream.getvalue()
    return cell.get("path") or "", cell.get("bytes") or b""


def _store(folder: Path, name: str, data: bytes) -> tuple[str, int]:
    content = hashlib.sha256(data).hexdigest()[:20]
    name = f"{content[:2]}/{content}{name[name.rfind('.') :].lower() if is_audio(name) else ''}"
    target = folder / name
    if not target.exists() or target.stat().st_size != len(data):
        target.parent.mkdir(parents=True, exist_ok=True)
        # An fsync for each clip would be slow. A file cut short by a crash has the wrong size.
        with replacing(target, sync=False) as scratch:
            scratch.write_bytes(data)
    return name, len(data)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    try:
        # With a buffer, pages are read one at a time, however large a row group is.
        with (
            pa.OSFile(os.fsencode(path)) as stream,
            ParquetFile(stream, buffer_size=2**20, pre_buffer=False) as file,
        ):
            if file.metadata.num_rows > MAX_ROWS:
                raise InputError(f"{path} has more than {MAX_ROWS:,} rows, which is the limit.")
            yield file
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is a damaged or incomplete parquet file.") from error


def _stored_size(file: Any, parts: list[str]) -> int:
    """The uncompressed size of these columns, as the file states it."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = (group.column(n) for group in groups for n in range(group.num_columns))
    starts = tuple(f"{part}." for part in parts)
    return sum(
        chunk.total_uncompressed_size
        for chunk in chunks
        if f"{chunk.path_in_schema}.".startswith(starts)
    )


def _members(field: Any) -> set[str]:
    return set(getattr(field.type, "names", ()))


def _holds_audio(field: Any) -> bool:
    if "binary" in str(field.type) and not field.type.num_fields:
        return field.name.lower() in ("audio", "wav", "flac", "mp3", "bytes", "audio_bytes")
    pictured = any(word in field.name.lower() for word in ("image", "spectrogram", "video"))
    return not pictured and bool(_members(field) & {"bytes", "array"})


def _text_part(field: Any) -> str | None:
    """What to read of a column: all of it, only its file names, or nothing."""
    if _members(field) & {"bytes", "array"}:
        return f"{field.name}.path" if _holds_audio(field) and "path" in _members(field) else None
    kind = str(field.type)
    is_features = field.type.num_fields and "string" not in kind
    return None if is_features or "binary" in kind else field.name


def _as_text(value: Any) -> Any:
    if value is None or isinstance(value, str | list | dict):
        return value
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
