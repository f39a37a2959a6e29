"""The clips that a corpus' tables list, with what the tables say of their splits and sources."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from aac.data import groups, labels, parquet, rows
from aac.data.columns import NoColumnError, check_used, chosen, name_columns
from aac.data.discovery import Chosen, Folder
from aac.data.formats import suffix
from aac.data.names import WORDS
from aac.data.raw import Table
from aac.errors import InputError


@dataclass(frozen=True)
class Entry:
    """A clip as its caption file lists it."""

    name: str
    captions: tuple[str, ...]
    table: Path
    label: str | None = None
    """What the data calls its split, such as `val` or `fold5`."""
    split: str | None = None
    paths: tuple[Path, ...] = ()
    """The files that its name could mean. There should be one."""
    ids: frozenset[groups.Id] = frozenset()
    """What the columns say of the recording that it is a piece of."""


@dataclass
class Listing:
    entries: list[Entry] = field(default_factory=list)
    origin: str = ""
    """Where the labels come from, as in "the column 'fold'". Empty if there are none."""
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def read_layout(folder: Folder, found: Chosen) -> Listing:
    listing = Listing()
    ignored = folder.columns.get("split") == "none"
    words = set(found.values()) - {None}
    if words and not ignored:
        listing.origin = f"the caption files {folder.show(list(found))}"
    read = []
    for path, word in found.items():
        try:
            table = folder.read(path)
            if word == "test" and len(words) > 1 and _uncaptioned(table, folder):
                listing.warnings.append(f"{path} has no captions, so it is not used.")
                continue
            audio = parquet.unpack(path) if suffix(path) == ".parquet" else []
            names = _names(table, audio, folder)
            read.append(table := labels.with_metadata(table, names, word, folder))
            # When the files' names give all three splits, only the user can overrule them.
            settled = ignored or (len(words) >= 3 and "split" not in folder.columns)
            column = None if settled else labels.split_column(table, folder.columns, bool(word))
            if column:
                listing.origin = f"the column {column.title!r} of {folder.show([path])}"
                listing.origin += " and the other files' names" * (len(words) > 1)
            marks = column.texts if column else [None if ignored else word] * len(names)
            listing.entries += _entries(table, names, marks, audio, folder)
        except InputError as error:
            listing.problems.append(str(error))
    if listing.problems:
        listing.warnings.clear()  # A test table may lack captions for the same reason.
    else:
        given = {role: title for role, title in folder.columns.items() if title != "none"}
        if given.get("group") == "name":
            del given["group"]
        check_used(read, given, ("name", "caption", "split", "group"))
    listing.problems = listing.problems[:5]
    listing.entries = _merged(listing.entries)
    return listing


def _uncaptioned(table: Table, folder: Folder) -> bool:
    try:
        return not any(map(any, rows.captions(table, folder.columns)))
    except NoColumnError:
        return True


def _names(table: Table, audio: list[Path | None], folder: Folder) -> list[str]:
    """Audio inside a table needs no name. Without a usable one, its hash is used."""
    found = name_columns(table, folder.columns)
    hashed = audio and all(audio) and not chosen(table, folder.columns, "name")
    if hashed and not (found and all(found[0].texts)):
        return [path.name for path in audio if path]
    return rows.names(table, folder.columns)


def _entries(
    table: Table,
    names: list[str],
    marks: list[str] | list[str | None],
    audio: list[Path | None],
    folder: Folder,
) -> list[Entry]:
    """One for each row."""
    captions = rows.captions(table, folder.columns)
    paths = [(path,) if path else () for path in audio] or [()] * len(names)
    ids = groups.ids_of(table, folder.columns)
    entries = [
        Entry(name, texts, table.path, mark and WORDS.get(mark.lower(), mark), None, inside, own)
        for name, texts, mark, inside, own in zip(names, captions, marks, paths, ids, strict=True)
    ]
    wide: dict[str | None, list[str]] = defaultdict(list)
    for entry in entries:
        wide[entry.label] += [entry.name] * (len(entry.captions) > 1 and not entry.paths)
    for clips in wide.values():
        rows.refuse_doubles(clips, table.path)
    return entries


def _merged(listed: list[Entry]) -> list[Entry]:
    """One entry for each clip. Rows with audio inside are one clip if the audio is the same."""
    clips = defaultdict(list)
    for row in listed:
        clips[row.label, row.paths[0].stem if row.paths else (row.name,)].append(row)
    entries = [
        replace(
            min(same, key=lambda row: row.name),
            captions=tuple(sorted(text for row in same for text in row.captions if text)),
            ids=same[0].ids.union(*(row.ids for row in same)),
        )
        for same in clips.values()
    ]
    uses = Counter((entry.label, entry.name) for entry in entries)
    return [
        replace(entry, name=entry.paths[0].name)
        if entry.paths and uses[entry.label, entry.name] > 1
        else entry
        for entry in entries
    ]
