"""The places where data shows its own split: a column, lists of names, folders or file names.

Each gives a label for every clip, such as `val`, `test_audio` or `fold5`.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from aac.data import groups, rows
from aac.data.columns import Columns, chosen, roles_named
from aac.data.discovery import MAX_OPENED, Folder
from aac.data.formats import decode, suffix
from aac.data.names import WORDS, base, is_file_name, near, split_word
from aac.data.raw import Column, Table, key, listing
from aac.errors import InputError

TITLES = ("split", "subset", "set", "partition")
"""A column with one of these titles is the split column, whatever it holds."""
LIKE_TITLE = (
    r".*(split|partition|fold(?!er)).*|(?!is).*subset"
    r"|(is|in)?(audioset)?(train|training|val|validation|test|eval|holdout)(set)?"
)
"""A column with such a title is one if it has several values, but not many."""
UNCLEAR = r"holdout|heldout|unseen|(fold|split)\d+"
"""Folders that are splits, but whose names do not say which."""
FILLER = r"audios?|wavs?|clips?|files?|data|set|split|list|ids|names|fold\d+"

Labels = list[str | None]


def split_column(table: Table, columns: Columns, optional: bool = False) -> Column | None:
    """If the split is `optional`, as in a table called train.csv, only split words count."""
    if "split" in columns:
        return next(iter(chosen(table, columns, "split")), None)
    filled = [column for column in table.columns if any(column.cells)]
    titled = [column for title in TITLES for column in filled if column.key == title]
    if titled and not optional:
        return titled[0]
    is_shard = "-of-" in table.path.name and not optional  # It may hold only one of the splits.
    by_words, by_title = [], []
    for column in filled:
        values = set(column.texts)
        if is_shard and re.fullmatch(LIKE_TITLE, column.key) and values <= WORDS.keys():
            return column
        if not 1 < len(values) <= 20:
            continue
        words = [WORDS.get(text.lower()) for text in column.texts if text]
        if set(words) - {None, "train"} and words.count(None) <= len(words) / 2:
            by_words.append(column)
        elif not optional and re.fullmatch(LIKE_TITLE, column.key):
            by_title += [column] if max(map(len, values)) <= 30 else []
    found = by_words or by_title
    if any(column.texts != found[0].texts for column in found):
        raise InputError(
            f"{table.path}: the split could be in {listing(column.title for column in found)}. "
            f"Name the column, as in --columns split={found[0].title}, or pass --columns "
            "split=none to have a split made for you."
        )
    return found[0] if found else None


def with_metadata(table: Table, names: list[str], word: str | None, folder: Folder) -> Table:
    """Add the split and recording columns of other tables that list the same clips."""
    others = [
        path
        for path in folder.documents
        if path.suffix.lower() in (".csv", ".tsv") and path != table.path
        if split_word(path.stem) == word and (not word or "meta" in path.stem.lower())
    ]
    added = []
    for path in others[:MAX_OPENED]:
        try:
            other = folder.read(path)
            row_of = {name: row for row, name in enumerate(rows.names(other, folder.columns))}
        except InputError:
            continue  # It is not about the clips.
        useful = groups.id_columns(other, folder.columns)
        found = _found(names, list(row_of))
        if 2 * found.count(None) > len(found):
            continue
        if not word and (split := split_column(other, folder.columns)):
            useful += [split] if len(set(split.texts)) > 1 else []
        for column in useful:
            cells = [name and column.cells[row_of[name]] for name in found]
            added.append(Column(column.title, cells))
    own = {column.key for column in table.columns if any(column.cells)}
    return replace(table, columns=table.columns + [c for c in added if c.key not in own])


def _found(names: Sequence[str], others: Sequence[str]) -> Labels:
    """Each name as another list writes it."""
    exact = set(others)
    fits = near([name for name in names if name not in exact], exact, loose=exact.isdisjoint(names))
    return [n if n in exact else fits[n][0] if len(fits[n]) == 1 else None for n in names]


def by_lists(names: Sequence[str], folder: Folder) -> tuple[Labels, list[Path]]:
    """From files such as `test.txt` or `splits.json`, which list the clips of each split."""
    words: list[set[str]] = [set() for _ in names]
    used = []
    for path, word, listed in _lists(folder):
        found = _found(names, listed)
        if 2 * len(set(found) - {None}) >= len(set(listed)) > 0:
            used.append(path)
            for own, name in zip(words, found, strict=True):
                own.update([word] if name else [])
    labels = [" and ".join(sorted(own)) or None for own in words]
    return (labels if len(set(labels)) > 1 else []), list(dict.fromkeys(used))


def _lists(folder: Folder) -> Iterator[tuple[Path, str, list[str]]]:
    for path in folder.documents:
        word = _plain_word(path.stem)
        with suppress(InputError, OSError, ValueError, RecursionError):
            if suffix(path) == ".json" and (word or "split" in path.stem.lower()):
                value = json.loads(path.read_bytes())
                for title, names in (value if isinstance(value, dict) else {word: value}).items():
                    if isinstance(names, list) and (own := _plain_word(title or "")):
                        yield path, own, [str(name) for name in names]
            elif word and suffix(path) in (".txt", ".lst", ".list", ".csv", ".tsv"):
                yield path, word, _listed(path, folder)


def _listed(path: Path, folder: Folder) -> list[str]:
    """The names in a table, or else at the start of each line."""
    with suppress(InputError):
        table = folder.read(path)
        if roles_named([column.title for column in table.columns], folder.columns):
            return rows.names(table, folder.columns)
    lines = filter(str.strip, decode(path, path.read_bytes()).splitlines())
    return [line if is_file_name(line) else re.split("[\t,]", line)[0] for line in lines]


def _plain_word(name: str) -> str | None:
    """The split of a name that says nothing else, such as `test_audio` but not `test_tones`."""
    return WORDS.get(re.sub(FILLER, "", key(name)))


def by_folders(folders: Sequence[tuple[str, ...] | None]) -> Labels:
    """From the folders that each clip lies in. None stands for a clip without audio."""
    children = defaultdict(set)
    for parts in filter(None, set(folders)):
        for depth, name in enumerate(parts):
            children[parts[:depth]].add(name)
    known = [parts for parts in set(folders) if parts is not None]
    shared = 0  # Folders that hold every clip tell nothing.
    while known and len({parts[shared : shared + 1] for parts in known}) == 1 and known[0][shared:]:
        shared += 1
    all_splits = {
        parent
        for parent, names in children.items()
        if None not in (words := set(map(split_word, names))) and len(words) > 1
    }

    def label(parts: tuple[str, ...]) -> str | None:
        """The outer folder wins, so `test/train/` holds test clips of trains."""
        found = None
        for depth, name in enumerate(parts[shared:], shared):
            is_split = split_word(name) or re.fullmatch(UNCLEAR, key(name))
            if is_split and (not found or parts[:depth] in all_splits):
                found = name
        return found

    labels = {parts: label(parts) for parts in known}
    named = {name for name in labels.values() if name}
    plain = {name for name in named if _plain_word(name) or re.fullmatch(UNCLEAR, key(name))}
    words = {split_word(name) for name in named}
    if len(words - {None}) < 2 and all(split_word(name) == "train" for name in plain):
        return []  # These are classes of sound.
    return [None if parts is None else labels[parts] for parts in folders]


def by_names(names: Sequence[str]) -> Labels:
    """From names such as `test_001.wav`, if nearly all of the clips have one."""
    labels = [split_word(base(name)) for name in names]
    shown = len(set(labels) - {None}) > 1 and labels.count(None) <= len(labels) / 10
    return labels if shown else []
