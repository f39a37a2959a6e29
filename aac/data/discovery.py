"""Finds the caption files in a corpus folder."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path

from aac.data import rows
from aac.data.audio import is_audio, walk
from aac.data.columns import Columns, NoColumnError, caption_columns
from aac.data.formats import SUFFIXES, read_table, suffix
from aac.data.names import WORDS, near, split_word
from aac.data.raw import Table, listing
from aac.errors import InputError

NESTS = ("CLOTHO_v2.1", "AUDIOCAPS")
TABLE_FOLDERS = (".", "clotho_csv_files", "csv_files_v1", "csv_files")
"""With `NESTS`, the folders of aac-datasets that are searched first."""
PLAIN = (".csv", ".tsv", ".jsonl", ".ndjson")
DEPTH = 3
"""How many folders deep tables are looked for."""
MAX_OPENED = 50
"""The most files that are opened only to see what they hold."""

Chosen = dict[Path, str | None]
"""Caption files, each with the split that its name or folder gives."""


class Folder:
    """A corpus folder. It is listed once, and each of its tables is read once."""

    def __init__(self, root: Path, columns: Columns) -> None:
        self.root, self.columns = root, columns
        self.read: Callable[[Path], Table] = cache(partial(read_table, columns=columns))

    @cached_property
    def files(self) -> list[tuple[str, ...]]:
        return list(walk(self.root))

    @cached_property
    def documents(self) -> list[Path]:
        """Files near the top, except audio and the notes that share an audio file's name."""
        sounds = {parts[-1].rpartition(".")[0] for parts in self.files if is_audio(parts[-1])}
        return [
            self.root.joinpath(*parts)
            for parts in self.files
            if len(parts) <= DEPTH + 1 and not parts[-1].startswith("~")
            if parts[-1].rpartition(".")[0] not in sounds
        ]

    def show(self, paths: list[Path]) -> str:
        return listing((path.relative_to(self.root).as_posix() for path in paths), 4)

    def holds_captions(self, path: Path) -> bool | None:
        """None if the file has a fault, so that it is not known."""
        with suppress(InputError):
            try:
                caption_columns(table := self.read(path), self.columns)
            except NoColumnError:
                return False
            if suffix(path) not in (".json", ".yaml", ".yml"):
                return True
            # Any file of settings looks like a mapping from names to captions.
            sounds = [parts[-1] for parts in self.files if is_audio(parts[-1])]
            return any(near(rows.names(table, self.columns), sounds, loose=True).values())
        return None


def find_tables(source: Path, columns: Columns) -> tuple[Folder, Chosen]:
    """The folder that holds the audio, and the caption files."""
    home = source.parent if source.is_file() else source
    folder = Folder(home, columns)
    if re.fullmatch(r"(clotho_)?(csv|json)_files(_v\d)?", home.name) and not any(
        is_audio(parts[-1]) for parts in folder.files
    ):  # The audio lies beside this folder of tables.
        return Folder(home.parent, columns), (
            {source: None} if source.is_file() else _search(folder)[1]
        )
    return (folder, {source: None}) if source.is_file() else _search(folder)


def _search(top: Folder) -> tuple[Folder, Chosen]:
    tried = []
    for folder, paths in _places(top):
        chosen = _choose(folder, paths)
        if chosen and any(folder.holds_captions(path) is not False for path in chosen):
            return folder, chosen
        useful = [path for path in paths[:MAX_OPENED] if folder.holds_captions(path)]
        if useful and (chosen := _choose(folder, useful)):
            return folder, chosen
        tried += [(folder, useful or paths)] if paths else []
        if useful:
            del tried[:-1]
            break
    if not tried:
        raise InputError(
            f"{top.root} holds no caption file. Expected a table with file_name and caption, or "
            f"one for each split, such as train.csv. The formats are {', '.join(SUFFIXES)}."
        )
    folder, paths = tried[0]
    if chosen := _choose(folder, paths):
        return folder, chosen  # Reading them will say what they lack.
    raise InputError(
        f"{folder.root} holds several tables ({folder.show(paths)}). Give the path of the right "
        "caption file or subfolder, or keep one file for each split."
    )


def _places(top: Folder) -> Iterator[tuple[Folder, list[Path]]]:
    """Sets of tables that may hold the captions, the most usual first."""
    for folder in (top, *(Folder(top.root / nest, top.columns) for nest in NESTS)):
        inside = (sorted((folder.root / inner).glob("[!.~]*")) for inner in TABLE_FOLDERS)
        yield folder, [path for paths in inside for path in paths if path.suffix.lower() in PLAIN]
    found = [path for path in top.documents if suffix(path) in SUFFIXES]
    yield top, [p for p in found if suffix(p) == ".parquet" or _title(p) == "metadata"]
    yield top, [path for path in found if path.parent == top.root]
    yield top, found


def _choose(folder: Folder, paths: list[Path]) -> Chosen:
    """One table for each split, or else the only table. Empty if the names do not tell."""
    words = {path: _word(path, folder.root) for path in paths}
    exact: Chosen = {path: word for path, word in words.items() if word}
    if _splits_in(exact) >= 3:
        return exact
    loose: Chosen = {
        path: word
        for path in paths[:MAX_OPENED]
        if (word := split_word(_title(path))) and path not in exact and folder.holds_captions(path)
    } | exact
    if _splits_in(loose) > max(1, _splits_in(exact)) and {"train", "dev"} & set(loose.values()):
        return loose
    if _splits_in(exact) == 2:
        return exact
    likely = [path for path in paths if "caption" in _title(path)] or paths
    single = len({(path.parent, _title(path), suffix(path)) for path in likely}) == 1
    return {path: words[path] for path in likely} if single else {}


def _splits_in(chosen: Chosen) -> int:
    """How many splits these tables give. None of them may have two tables."""
    kinds = {(word, path.parent, _title(path), suffix(path)) for path, word in chosen.items()}
    return len(kinds) if len(kinds) == len(set(chosen.values())) else 0


def _title(path: Path) -> str:
    """The name without its extension. All shards of one parquet table have the same title."""
    title = Path(path.name.lower().removesuffix(".gz")).stem
    return re.sub(r"[-_.]?\d+(-of-\d+.*)?$", "", title) if suffix(path) == ".parquet" else title


def _word(path: Path, root: Path) -> str | None:
    title = re.sub(r"clotho|audiocaps|captions?|[\W_]", "", _title(path))
    folders = map(split_word, path.relative_to(root).parts[-2::-1])
    return WORDS.get(title) or next(filter(None, folders), None)
