"""From `--data` to a corpus, with all of its problems reported at once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from aac.data import clotho, groups, splits
from aac.data.columns import Columns, checked
from aac.data.corpus import SPLITS, Clip, Corpus
from aac.data.demo import MARKER, demo_folder
from aac.data.discovery import find_tables
from aac.data.layouts import Entry, Listing, read_layout
from aac.data.locate import locate
from aac.data.names import readable
from aac.data.survey import MAX_SECONDS, Facts, survey
from aac.errors import InputError
from aac.files import digest
from aac.text import has_unspaced_script, tokenize

NAMED = {"demo": demo_folder, "clotho": clotho.clotho_folder}
MAX_WORDS = 100
SHOWN = 5
"""Examples given of each kind of problem."""

Usable = list[tuple[Entry, Facts]]


def load(
    data: str | Path,
    skip_missing: bool = False,
    columns: Columns | None = None,
    needs_audio: bool = True,
) -> Corpus:
    """The corpus `"demo"` or `"clotho"`, or the one in a folder or caption file."""
    corpus, problems, _ = inspect(data, skip_missing, columns, needs_audio)
    if corpus is None:
        listed = "".join(f"\n- {problem}" for problem in problems)
        raise InputError(problems[0] if len(problems) == 1 else f"Cannot use {data}:{listed}")
    return corpus


def inspect(
    data: str | Path,
    skip_missing: bool = False,
    columns: Columns | None = None,
    needs_audio: bool = True,
) -> tuple[Corpus | None, list[str], list[str]]:
    """The corpus, or None if it has problems; the problems that stop a study; and warnings.

    Without `needs_audio`, a clip that has no file is kept, with a length of 0 seconds.
    """
    try:
        columns, source = checked(columns), _source(data)
        listing = _listing(source, columns)
    except InputError as error:
        return None, [readable(str(error))], []
    entries, problems, all_read = listing.entries, listing.problems, not listing.problems
    usable, absent, ambiguous = _find_audio(entries, source)
    # Beside clips that have audio, `skip_missing` leaves out the same clips in every study.
    if not needs_audio and not (skip_missing and usable):
        usable += [_without_audio(entry) for entry, _ in absent if not entry.paths]
        absent = [(entry, reason) for entry, reason in absent if entry.paths]
    placed, told = splits.completed(
        [entry for entry, _ in usable], [facts.sound for _, facts in usable], listing, columns
    )
    usable = [(entry, facts) for entry, (_, facts) in zip(placed, usable, strict=True)]
    lacking = [f"{_label(entry)}: {reason}" for entry, reason in absent]
    leaks, repeats = _same_audio(usable)

    warnings = listing.warnings + _kind("Audio that one split lists twice", repeats)
    warnings += _kind("Recordings that have pieces in two splits", _same_source(placed))
    if skip_missing:
        warnings += _kind("Skipped for missing, empty or unreadable audio", lacking)
    else:
        problems += _absences(absent, any(entry.paths for entry in entries))
    if leaks and clotho.is_official(entries):
        warnings += _kind("Audio that Clotho itself has in two splits", leaks)
    else:
        problems += _kind("The same audio in two splits", leaks, "Keep it in one.")
    problems += _kind("Names that fit several files", ambiguous, "Put the folder in the name.")
    problems += _past_limits(entries, usable)
    if all_read:
        problems += _empty_splits(listing, placed, skip_missing or not (absent or ambiguous))
    problems, warnings = list(map(readable, problems)), list(map(readable, warnings))
    if problems:
        return None, problems, warnings

    folder = source if source.is_dir() else source.parent
    corpus = Corpus(
        name=str(data) if data in NAMED else readable(folder.name),
        splits={split: _clips(usable, split, columns) for split in SPLITS},
        synthetic=(folder / MARKER).exists(),
        skipped=tuple(sorted(entry.name for entry, _ in absent)),
        split_source=told,
    )
    return corpus, [], warnings


def _source(data: str | Path) -> Path:
    path = NAMED[str(data)]() if data in NAMED else Path(data).expanduser()
    if not path.exists():
        raise InputError(f"No corpus at {str(data)!r}. Give demo, clotho or a folder that exists.")
    # A caption file may be a link, and its audio still lies beside the link.
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def _listing(source: Path, columns: Columns) -> Listing:
    """The clips with their files, and with their splits if the data shows them."""
    folder, tables = find_tables(source, columns)
    listing = read_layout(folder, tables)
    entries, renamed = locate(listing.entries, folder)
    if not listing.origin and "split" not in columns:
        entries, listing.origin = splits.labelled(entries, folder)
    if entries and (listing.origin or columns.keys() & splits.ROLES):
        try:
            entries = splits.given(entries, listing.origin, columns)
        except InputError as error:
            raise InputError(listing.problems[0] if listing.problems else str(error)) from None
    ids = groups.with_sources([entry.name for entry in entries], [entry.ids for entry in entries])
    listing.entries = [replace(entry, ids=own) for entry, own in zip(entries, ids, strict=True)]
    pairs = [f"{e.name!r} is {e.paths[0].relative_to(folder.root)}" for e in renamed]
    listing.warnings += _kind("Audio found under a similar name", pairs)
    return listing


def _find_audio(
    entries: list[Entry], source: Path
) -> tuple[Usable, list[tuple[Entry, str]], list[str]]:
    """The clips with audio, those without and why, and those with more than one file."""
    facts = survey((entry.paths[0] for entry in entries if len(entry.paths) == 1), source)
    usable, absent, ambiguous = [], [], []
    for entry in entries:
        if not entry.paths:
            absent.append((entry, "no such file"))
        elif len(entry.paths) > 1:
            ambiguous.append(f"{_label(entry)} is {' or '.join(map(str, entry.paths[:2]))}")
        elif isinstance(found := facts[entry.paths[0]], Facts):
            usable.append((entry, found))
        else:
            absent.append((entry, str(found).rstrip(".")))
    return usable, absent, ambiguous


def _without_audio(entry: Entry) -> tuple[Entry, Facts]:
    """Its path leads to no file. It tells in which subfolder the clip's features may be."""
    path = entry.table / (entry.label or "") / entry.name.replace("\\", "/").lstrip("/")
    unique = digest([entry.label, entry.name, entry.captions])
    return replace(entry, paths=(path,)), Facts(unique, "", 0.0)


def _clips(usable: Usable, split: str, columns: Columns) -> tuple[Clip, ...]:
    own = [(entry, facts) for entry, facts in usable if entry.split == split]
    led, _ = splits.grouped([entry for entry, _ in own], [facts.sound for _, facts in own], columns)
    clips = (
        Clip(
            entry.name,
            entry.paths[0],
            entry.captions,
            facts.digest,
            facts.seconds,
            groups.source(entry.ids),
            facts.sound,
            group,
        )
        for (entry, facts), group in zip(own, led, strict=True)
    )
    return tuple(sorted(clips, key=lambda clip: clip.name))


def _absences(absent: list[tuple[Entry, str]], found: bool) -> list[str]:
    wrong = "No clip was found. If another column names the files, pass --columns name=COLUMN."
    advice = "Pass --skip-missing to leave these clips out."
    missing = [_label(entry) for entry, _ in absent if not entry.paths]
    broken = [reason for entry, reason in absent if entry.paths]
    return _kind("Missing audio", missing, advice if found else wrong) + _kind(
        "Unusable audio", broken, advice
    )


def _same_audio(usable: Usable) -> tuple[list[str], list[str]]:
    """Sounds that occur in several splits, and those that occur twice in one."""
    copies = defaultdict(list)
    for entry, facts in usable:
        if facts.sound:
            copies[facts.sound].append(entry)
    leaks: list[str] = []
    repeats: list[str] = []
    for first, *others in copies.values():
        if strays := [entry for entry in others if entry.split != first.split]:
            leaks.append(f"{_label(first)} and {_label(strays[0])}")
        elif others:
            repeats.append(f"{_label(first)} and {_label(others[0])}")
    return leaks, repeats


def _same_source(entries: list[Entry]) -> list[str]:
    first: dict[groups.Id, Entry] = {}
    parted = {
        own: f"{_label(first[own])} and {_label(entry)}"
        for entry in entries
        for own in entry.ids
        if first.setdefault(own, entry).split != entry.split
    }
    return list(set(parted.values()))


def _past_limits(entries: list[Entry], usable: Usable) -> list[str]:
    bare = [_label(entry) for entry in entries if not any(map(_has_words, entry.captions))]
    wordy = [_label(entry) for entry in entries if any(map(_is_too_long, entry.captions))]
    long = [_label(entry) for entry, facts in usable if facts.seconds > MAX_SECONDS]
    return [
        *_kind("Clips with no caption", bare, "Write one or remove the row."),
        *_kind(f"Captions over {MAX_WORDS} words", wordy, "Shorten them."),
        *_kind(f"Clips over {MAX_SECONDS} s", long, "Cut them into shorter ones."),
    ]


def _has_words(caption: str) -> bool:
    return any(map(str.isalnum, caption))


def _is_too_long(caption: str) -> bool:
    words = tokenize(caption) if has_unspaced_script(caption) else caption.split(" ")
    return len(words) > MAX_WORDS


def _empty_splits(listing: Listing, placed: list[Entry], settled: bool) -> Iterator[str]:
    """`settled` is false while clips that lack audio may yet fill a split."""
    listed, filled = ({entry.split for entry in clips} for clips in (listing.entries, placed))
    if listing.origin and (lacking := {"development", "evaluation"} - listed):
        yield (
            f"The {min(lacking)} split is empty: it is not in {listing.origin}. Add it, or give "
            "another split its role, as in --columns test=val. To have all three splits made for "
            "you, pass --columns split=none."
        )
    elif settled:
        for split in (split for split in SPLITS if split not in filled):
            yield (
                f"The {split} split is empty: none of the {len(placed)} clips with audio is in it. "
                "Add recordings, or divide them in a split column with train, val and test. "
                "If clips are wrongly taken for pieces of one recording, pass --columns group=none."
            )


def _kind(title: str, cases: list[str], advice: str = "") -> list[str]:
    """One message for all the cases of a kind, or none if there are none."""
    shown = "; ".join(sorted(cases)[:SHOWN])
    more = f"; and {len(cases) - SHOWN} more" if len(cases) > SHOWN else ""
    return [f"{title} ({len(cases)}): {shown}{more}. {advice}".strip()] if cases else []


def _label(entry: Entry) -> str:
    return f"{entry.name!r} in {entry.split}" if entry.split else repr(entry.name)
