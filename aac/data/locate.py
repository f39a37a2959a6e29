"""Finds the audio file that each name in a caption file stands for."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aac.data.audio import is_audio
from aac.data.discovery import Folder
from aac.data.layouts import Entry
from aac.data.names import WORDS, near, spellings, split_word, stem
from aac.data.splits import meaning

Parts = tuple[str, ...]


def locate(entries: list[Entry], folder: Folder) -> tuple[list[Entry], list[Entry]]:
    """The entries with their paths, and those of them whose file has a slightly different name."""
    words = {label: label and split_word(label) for label in {entry.label for entry in entries}}
    files = _Files(folder, set(words.values()))
    entries = [
        e if e.paths else replace(e, paths=files.named(e.name, words[e.label], e.table.parent))
        for e in entries
    ]
    lost = {index: entry for index, entry in enumerate(entries) if not entry.paths}
    if not lost:
        return entries, []
    sounds = {"/".join(parts): parts for parts in folder.files if is_audio(parts[-1])}
    fits = near({e.name for e in lost.values()}, sounds, loose=len(lost) == len(entries))
    close = {
        index: files.in_split([sounds[name] for name in fits[entry.name]], words[entry.label])
        for index, entry in lost.items()
    }
    # A file that another clip could also mean is never used.
    claims = Counter(
        path for paths in [*close.values(), *(e.paths for e in entries)] for path in paths
    )
    found = {
        index: replace(lost[index], paths=paths)
        for index, paths in close.items()
        if paths and all(claims[path] == 1 for path in paths)
    }
    renamed = [entry for entry in found.values() if len(entry.paths) == 1]
    return [found.get(index, entry) for index, entry in enumerate(entries)], renamed


class _Files:
    """The files under a folder, by name and by name without the extension."""

    def __init__(self, folder: Folder, words: set[str | None]) -> None:
        self.root, self.meaning = folder.root, meaning(words)
        if "val" in words:  # Any folder called dev or eval then has Clotho's meaning.
            self.meaning |= {"dev": "development", "eval": "evaluation"}
        self.by_name: dict[str, list[Parts]] = defaultdict(list)
        self.by_ending: dict[str, list[Parts]] = defaultdict(list)
        self.splits: dict[Parts, str | None] = {}
        for parts in folder.files:
            self.by_name[spellings(parts[-1])[0]].append(parts)
            if is_audio(parts[-1]):
                self.by_name[stem(parts[-1])].append(parts)
            if parts[:-1] not in self.splits:
                self.splits[parts[:-1]] = self.meaning.get(_folder_word(parts[:-1]))
        self.with_folder = set(self.splits.values())

    def named(self, name: str, word: str | None, beside: Path) -> tuple[Path, ...]:
        """`beside` is the folder of the table that lists the name."""
        names = spellings(name)
        if beside != self.root and os.path.isfile(beside / names[0]):  # noqa: PTH113
            return (beside / names[0],)
        if "/" in names[0]:
            return self._at(names[0])
        return self.in_split(next((self.by_name[k] for k in names if k in self.by_name), []), word)

    def in_split(self, found: list[Parts], word: str | None) -> tuple[Path, ...]:
        """Clotho uses some names in two splits, for different audio."""
        split = self.meaning.get(word)
        if split and split in self.with_folder:
            own = [parts for parts in found if self.splits[parts[:-1]] == split]
            found = own or [parts for parts in found if not self.splits[parts[:-1]]]
        found = [parts for parts in found if len(parts) == 1] or found
        if word and len(found) > 1:
            found = [parts for parts in found if word in map(split_word, parts[:-1])] or found
        return tuple(self.root.joinpath(*parts) for parts in found[:5])

    def _at(self, path: str) -> tuple[Path, ...]:
        """The file at an absolute or relative path, or else those whose path ends with it."""
        if os.path.isfile(self.root / path):  # noqa: PTH113  (a very long name would raise)
            return (self.root / path,)
        if not self.by_ending:
            for name, files in self.by_name.items():
                for parts in files:
                    for start in range(len(parts) - 1):
                        ending = spellings("/".join([*parts[start:-1], name]))[0]
                        self.by_ending[ending].append(parts)
        return tuple(self.root.joinpath(*parts) for parts in self.by_ending.get(path, [])[:5])


def _folder_word(folders: Sequence[str]) -> str | None:
    return next((WORDS[name.lower()] for name in folders[::-1] if name.lower() in WORDS), None)
