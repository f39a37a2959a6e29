"""Gives each clip its split: the one that the data shows, or else one made from its name."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from aac.data import groups, labels
from aac.data.columns import Columns
from aac.data.corpus import SPLITS
from aac.data.discovery import Folder
from aac.data.layouts import Entry, Listing
from aac.data.names import WORDS, split_word, stem
from aac.data.raw import listing, some
from aac.errors import InputError
from aac.files import digest

ROLES = dict(zip(("train", "val", "test"), SPLITS, strict=True))
TENTHS = ("development",) * 8 + ("validation", "evaluation")
"""How clips without a split are divided."""
ASK = (
    "Give it a role, as in --columns {example}. Once test is named, clips with no role are used "
    "for training. To ignore this split and have one made for you, pass --columns split=none."
)


def meaning(words: Collection[str | None]) -> dict[str | None, str]:
    """Each word's split. Clotho trains on `dev`, but beside `train` it is for validation."""
    return {
        "train": "development",
        "dev": "validation" if "train" in words else "development",
        "val": "validation",
        "eval": "validation" if "test" in words else "evaluation",
        "test": "evaluation",
    }


def labelled(entries: list[Entry], folder: Folder) -> tuple[list[Entry], str]:
    """Look for a split outside the caption files. Also says where it was found, if it was."""
    names = [entry.name for entry in entries]
    found, lists = labels.by_lists(names, folder)
    origin = f"the lists {folder.show(lists)}"
    if not found:
        root = folder.root.parts
        parts = [entry.paths[0].parts if entry.paths else None for entry in entries]
        inside = [p and p[len(root) if p[: len(root)] == root else 0 : -1] for p in parts]
        found, origin = labels.by_folders(inside), "the audio's folders"
    if not found:
        found, origin = labels.by_names(names), "the clips' names"
    if not found:
        return entries, ""
    return [replace(e, label=label) for e, label in zip(entries, found, strict=True)], origin


def given(entries: list[Entry], origin: str, columns: Columns) -> list[Entry]:
    """Turn labels into splits, or ask the user where that would take a guess."""
    # A clip without audio is in no folder. It is reported as missing.
    counts = Counter(e.label or "" for e in entries if e.label is not None or e.paths)
    said = _said(counts, columns, origin)
    words = {label: split_word(label) for label in counts if label not in said}
    usual = meaning({*words.values(), *said.values()})
    splits = {label: ROLES[role] for label, role in said.items()}
    splits |= {label: usual[word] for label, word in words.items() if word}
    rest = sorted(label for label in counts if label not in splits)
    if "test" in columns and "train" not in columns:
        splits |= dict.fromkeys(rest, "development")
    elif rest:
        free = [role for role in ("test", "val", "train") if ROLES[role] not in splits.values()]
        strays = [entry.name for entry in entries if (entry.label or "") in rest]
        values = listing(filter(None, rest), 5)
        fault = f"is {values}, and not train, val or test" if values else "is not given"
        example = ",".join(
            f"{role}={label}"
            for role, label in zip(free[:2] or ["train"], rest[::-1], strict=False)
        )
        raise InputError(
            f"The data has a split in {origin}, but for {some(strays)} it {fault}. "
            + ASK.format(example=example if all(rest) else "test=test")
        )
    used = sorted({word for word in words.values() if word})
    if len({usual[word] for word in used}) < len(used):
        raise InputError(
            f"In {origin}, we cannot tell which of the splits {', '.join(used)} is for "
            "validation. Say so, as in --columns train=dev,val=val,test=eval."
        )
    return [replace(e, split=splits.get(e.label or "")) for e in entries]


def _said(found: Collection[str], columns: Columns, origin: str) -> dict[str, str]:
    """The labels that the user gave a role."""
    said: dict[str, str] = {}
    for role in ROLES:
        for wanted in columns[role].lower().split("+") if role in columns else ():
            word = WORDS.get(wanted, wanted)
            fits = [label for label in found if word in (label.lower(), split_word(label))]
            if not fits:
                has = f"The splits in {origin} are {listing(sorted(found))}."
                raise InputError(
                    f"--columns {role}={columns[role]}: no clip is in a split called {wanted!r}. "
                    + (has if origin else "Name the split column too, with split=COLUMN.")
                )
            said |= dict.fromkeys(fits, role)
    return said


def completed(
    entries: list[Entry], sounds: Sequence[str], listed: Listing, columns: Columns
) -> tuple[list[Entry], str]:
    """Make the splits that the data lacks, and describe all three in a few sentences.

    A hash of the name decides, so adding, editing or converting clips moves no other clip.
    The pieces and copies of one recording go where the one with the shortest name goes.
    """
    origin, parts = listed.origin, []
    for split in SPLITS:
        own = sorted({entry.label or "" for entry in entries if entry.split == split})
        if any(meaning(()).get(label) != split for label in own):  # It is not obvious.
            parts.append(f"{split} is {listing(own, 5)}")
    told = "; ".join([f"The split comes from {origin}", *parts]) + "."
    if not origin:
        open_to, shares = None, TENTHS
        told = "The data shows no split" if "split" not in columns else "As asked"
        told += ", so one was made from a hash of the clips' names, about 80 / 10 / 10."
    elif {entry.split for entry in listed.entries} - {None} == {"development", "evaluation"}:
        open_to, shares = "development", (*TENTHS[:-1], "development")
        told += " It has no validation split, so about a tenth of development is held out as one."
    else:
        return entries, told

    free = [index for index, entry in enumerate(entries) if entry.split == open_to]
    led, found = grouped([entries[i] for i in free], [sounds[i] for i in free], columns)
    hashes = {leader: int(digest(stem(leader)), 16) for leader in led}
    placed = {leader: shares[number % len(shares)] for leader, number in hashes.items()}
    for split in dict.fromkeys(shares):  # With few recordings, chance may leave a split empty.
        sizes = Counter(placed.values())
        largest = max(SPLITS, key=sizes.__getitem__)
        if not sizes[split] and sizes[largest] > 1:
            movable = (leader for leader in placed if placed[leader] == largest)
            placed[min(movable, key=lambda leader: (hashes[leader], leader))] = split
    entries = list(entries)
    for index, leader in zip(free, led, strict=True):
        entries[index] = replace(entries[index], split=placed[leader])
    return entries, f"{told} {found}"


def grouped(entries: list[Entry], sounds: list[str], columns: Columns) -> tuple[list[str], str]:
    """The name that stands for each clip's recording, and sentences on what was found."""
    names, asked = [entry.name for entry in entries], columns.get("group")
    keys: list[set[groups.Id]] = [{("equal sound", s)} if s else set() for s in sounds]
    doubtful: list[str] = []
    if asked != "none":
        for own, entry in zip(keys, entries, strict=True):
            own.update(i for i in entry.ids if not asked or i[0].startswith("column"))
    if asked in (None, "name"):
        # A source id is more reliable than the pattern of a name.
        rest = [n for n, entry in enumerate(entries) if asked or not groups.source(entry.ids)]
        recordings, doubtful = groups.by_name([names[n] for n in rest], certain=bool(asked))
        for index, recording in zip(rest, recordings, strict=True):
            keys[index].add(("name", recording))
    led = groups.leaders(names, keys)
    found = groups.describe(names, keys, led)
    if doubtful and not any(entry.ids for entry in entries):
        found += (
            f" The numbered names of {some(sorted(doubtful))} were taken as separate recordings. "
            "If they are pieces, pass --columns group=name."
        )
    return led, found
