"""Where a corpus folder keeps its captions and audio, and which split each clip is in."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from aac.data.audio import is_audio, walk
from aac.data.names import spellings, stem
from aac.data.tables import Row, gather, read_rows
from aac.errors import InputError

NESTS = ("CLOTHO_v2.1", "AUDIOCAPS")
TABLE_FOLDERS = (".", "clotho_csv_files", "csv_files_v1", "csv_files")
"""With `NESTS`, the folders that aac-datasets makes."""
TABLE_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")

WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development"), "dev"),
    **dict.fromkeys(("val", "valid", "validate", "validation"), "val"),
    **dict.fromkeys(("eval", "evaluate", "evaluation"), "eval"),
    **dict.fromkeys(("test", "testing"), "test"),
}

Listed = dict[str | None, dict[str, tuple[str, ...]]]
"""Captions by split word and clip name."""


@dataclass(frozen=True)
class Entry:
    """A clip as its caption file lists it."""

    name: str
    split: str | None
    captions: tuple[str, ...]
    paths: tuple[Path, ...]
    """The files that its name could mean. There should be one."""


def read_layout(source: Path) -> tuple[list[Entry], list[str]]:
    """The clips of a corpus folder or of one caption file, and the faults of the caption files."""
    root, tables = (source.parent, {source: None}) if source.is_file() else _find_tables(source)
    listed: Listed = {}
    problems = []
    for table, word in tables.items():
        try:
            listed |= _read_table(table, word)
        except InputError as error:
            problems.append(str(error))
    meaning = _meaning({*listed, *tables.values()}, source)
    files = _Files(root, meaning)
    entries = [
        Entry(name, meaning.get(word), tuple(sorted(captions)), files.named(name, word))
        for word, clips in listed.items()
        for name, captions in clips.items()
    ]
    return (_split_by_folder(entries, root) if None in listed else entries), problems


def _split_by_folder(entries: list[Entry], root: Path) -> list[Entry]:
    """Where no table gives the splits, folders such as `train/` and `test/` may."""
    words = [
        _folder_word(entry.paths[0].parts[len(root.parts) : -1])
        if entry.paths and entry.paths[0].is_relative_to(root)
        else None
        for entry in entries
    ]
    if len(set(words) - {None}) < 2:
        return entries
    meaning = _meaning(set(words), root)
    return [
        replace(entry, split=meaning.get(word)) for entry, word in zip(entries, words, strict=True)
    ]


def _folder_word(folders: Sequence[str]) -> str | None:
    return next((WORDS[name.lower()] for name in folders[::-1] if name.lower() in WORDS), None)


def _find_tables(folder: Path) -> tuple[Path, dict[Path, str | None]]:
    """The corpus' root and its caption files, each with the split word in its name."""
    for root in (folder, *(folder / nest for nest in NESTS)):
        tables = [
            path
            for inner in TABLE_FOLDERS
            for path in sorted((root / inner).glob("[!.~]*"))
            if path.suffix.lower() in TABLE_SUFFIXES
        ]
        if tables:
            return root, _choose(tables, root)
    raise InputError(
        f"{folder} holds no caption file. Expected clotho_captions_<split>.csv, or train.csv, "
        "val.csv and test.csv, or one CSV or JSON Lines file with file_name and caption."
    )


def _choose(tables: list[Path], root: Path) -> dict[Path, str | None]:
    words = {
        path: WORDS.get(re.sub(r"clotho|audiocaps|captions?|[\W_]", "", path.stem.lower()))
        for path in tables
    }
    by_split = {path: word for path, word in words.items() if word}
    if len(by_split) > 1 and len(set(by_split.values())) == len(by_split):
        return dict(by_split)
    likely = [path for path in tables if "caption" in path.stem.lower()] or tables
    if len(likely) == 1:
        return {likely[0]: words[likely[0]]}
    names = ", ".join(str(path.relative_to(root)) for path in likely)
    raise InputError(
        f"{root} holds several tables ({names}). Give the caption file's path in place of the "
        "folder, or keep one file for each split."
    )


def _read_table(table: Path, word: str | None) -> Listed:
    """A split word in the file's name holds for all its rows."""
    rows = read_rows(table)
    labelled = not word and any(row.split for row in rows)
    groups: dict[str | None, list[Row]] = defaultdict(list)
    for row in rows:
        label = WORDS.get(row.split.lower()) if labelled else word
        if labelled and not label:
            raise InputError(
                f"{table}, line {row.line}: the split of {row.name!r} is {row.split!r}. "
                "Use train, val or test."
            )
        groups[label].append(row)
    return {label: gather(group, table) for label, group in groups.items()}


def _meaning(used: set[str | None], source: Path) -> dict[str | None, str]:
    """Each word's split. Clotho trains on `dev`, but beside `train` it is for validation."""
    meaning: dict[str | None, str] = {
        "train": "development",
        "dev": "validation" if "train" in used else "development",
        "val": "validation",
        "eval": "validation" if "test" in used else "evaluation",
        "test": "evaluation",
    }
    words = sorted(word for word in used if word)
    if len({meaning[word] for word in words}) < len(words):
        raise InputError(
            f"{source}: cannot tell which of the splits {', '.join(words)} is for validation. "
            "Use train, val and test."
        )
    if "val" in used:  # Any folder called dev or eval then has Clotho's meaning.
        meaning |= {"dev": "development", "eval": "evaluation"}
    return meaning


class _Files:
    """The files under a folder, by name and by name without the extension."""

    def __init__(self, root: Path, meaning: dict[str | None, str]) -> None:
        self.root, self.meaning = root, meaning
        self.by_name: dict[str, list[tuple[str, ...]]] = defaultdict(list)
        self.splits: dict[tuple[str, ...], str | None] = {}
        for parts in walk(root):
            self.by_name[spellings(parts[-1])[0]].append(parts)
            if is_audio(parts[-1]):
                self.by_name[stem(parts[-1])].append(parts)
            if parts[:-1] not in self.splits:
                self.splits[parts[:-1]] = meaning.get(_folder_word(parts[:-1]))
        self.with_folder = set(self.splits.values())

    def named(self, name: str, word: str | None) -> tuple[Path, ...]:
        names = spellings(name)
        if "/" in names[0]:
            return self._at(names[0])
        found = next((self.by_name[key] for key in names if key in self.by_name), [])
        split = self.meaning.get(word)
        if split and split in self.with_folder:
            # Clotho uses some names in two splits, for different audio.
            own = [parts for parts in found if self.splits[parts[:-1]] == split]
            found = own or [parts for parts in found if not self.splits[parts[:-1]]]
        found = [parts for parts in found if len(parts) == 1] or found
        return tuple(self.root.joinpath(*parts) for parts in found)

    def _at(self, path: str) -> tuple[Path, ...]:
        """The file at an absolute or relative path, or else those whose path ends with it."""
        if (self.root / path).is_file():
            return (self.root / path,)
        folder, _, name = path.rpartition("/")
        return tuple(
            self.root.joinpath(*parts)
            for parts in self.by_name.get(name, [])
            if spellings("/" + "/".join(parts[:-1]))[0].endswith(f"/{folder}")
        )
