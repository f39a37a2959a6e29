"""From `--data` to a corpus, with everything that is wrong with it said at once."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from aac.data import clotho
from aac.data.corpus import SPLITS, Clip, Corpus
from aac.data.demo import MARKER, demo_folder
from aac.data.layouts import Entry, read_layout
from aac.data.names import stem
from aac.data.survey import MAX_SECONDS, Facts, survey
from aac.errors import InputError
from aac.files import digest

NAMED = {"demo": demo_folder, "clotho": clotho.clotho_folder}
MAX_WORDS = 100
SHOWN = 5
"""Examples given of each kind of problem."""
TENTHS = ("development",) * 8 + ("validation", "evaluation")
"""How clips without a split are shared out."""

Usable = list[tuple[Entry, Facts]]


def load(
    data: str | Path, skip_missing: bool = False, columns: dict[str, str] | None = None
) -> Corpus:
    """The corpus `"demo"` or `"clotho"`, or the one in a folder or caption file."""
    corpus, problems, _ = inspect(data, skip_missing)
    if corpus is None:
        listed = "".join(f"\n- {problem}" for problem in problems)
        raise InputError(problems[0] if len(problems) == 1 else f"Cannot use {data}:{listed}")
    return corpus


def inspect(
    data: str | Path, skip_missing: bool = False
) -> tuple[Corpus | None, list[str], list[str]]:
    """The corpus, or None if it has problems; the problems that stop a study; and warnings."""
    try:
        source = _source(data)
        entries, problems = read_layout(source)
    except InputError as error:
        return None, [str(error)], []
    all_read = not problems
    usable, absent, ambiguous = _find_audio(entries, source)
    usable = _with_splits(usable)
    lacking = [f"{_label(entry)}: {reason}" for entry, reason in absent]
    leaks, repeats = _same_audio(usable)

    warnings = _kind("Audio that one split lists twice", repeats)
    if skip_missing:
        warnings += _kind("Skipped for missing, empty or unreadable audio", lacking)
    else:
        problems += _absences(absent)
    if leaks and clotho.is_official(entries):
        warnings += _kind("Audio that Clotho itself has in two splits", leaks)
    else:
        problems += _kind("The same audio in two splits", leaks, "Keep it in one.")
    problems += _kind("Names that fit several files", ambiguous, "Put the folder in the name.")
    problems += _past_limits(entries, usable)
    if all_read:
        problems += _empty_splits(entries, usable, skip_missing or not (absent or ambiguous))
    if problems:
        return None, problems, warnings

    folder = source if source.is_dir() else source.parent
    corpus = Corpus(
        name=str(data) if data in NAMED else folder.name,
        splits={split: _clips(usable, split) for split in SPLITS},
        synthetic=(folder / MARKER).exists(),
        skipped=tuple(sorted(entry.name for entry, _ in absent)),
    )
    return corpus, [], warnings


def _source(data: str | Path) -> Path:
    path = NAMED[str(data)]() if data in NAMED else Path(data).expanduser()
    if not path.exists():
        raise InputError(f"No corpus at {str(data)!r}. Give demo, clotho or a folder that exists.")
    # A caption file may be a link, and its audio still lies beside the link.
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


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


def _with_splits(usable: Usable) -> Usable:
    """Give a split to the clips that have none.

    A hash of the name decides, so adding, editing or converting clips moves no other. Copies of
    one sound go where the copy with the shortest name does.
    """
    if all(entry.split for entry, _ in usable):
        return usable
    first: dict[str, str] = {}
    placed = []
    for entry, facts in sorted(usable, key=lambda clip: (len(clip[0].name), clip[0].name)):
        name = first.setdefault(facts.sound, entry.name) if facts.sound else entry.name
        split = TENTHS[int(digest(stem(name)), 16) % len(TENTHS)]
        placed.append((replace(entry, split=entry.split or split), facts))
    return placed


def _clips(usable: Usable, split: str) -> tuple[Clip, ...]:
    clips = (
        Clip(entry.name, entry.paths[0], entry.captions, facts.digest, facts.seconds)
        for entry, facts in usable
        if entry.split == split
    )
    return tuple(sorted(clips, key=lambda clip: clip.name))


def _absences(absent: list[tuple[Entry, str]]) -> list[str]:
    advice = "Pass --skip-missing to do without these clips."
    missing = [_label(entry) for entry, _ in absent if not entry.paths]
    broken = [reason for entry, reason in absent if entry.paths]
    return _kind("Missing audio", missing, advice) + _kind("Unusable audio", broken, advice)


def _same_audio(usable: Usable) -> tuple[list[str], list[str]]:
    """Sounds that occur in several splits, and those that occur twice in one."""
    groups = defaultdict(list)
    for entry, facts in usable:
        if facts.sound:
            groups[facts.sound].append(entry)
    leaks: list[str] = []
    repeats: list[str] = []
    for first, *others in groups.values():
        if strays := [entry for entry in others if entry.split != first.split]:
            leaks.append(f"{_label(first)} and {_label(strays[0])}")
        elif others:
            repeats.append(f"{_label(first)} and {_label(others[0])}")
    return leaks, repeats


def _past_limits(entries: list[Entry], usable: Usable) -> list[str]:
    bare = [_label(entry) for entry in entries if not any(map(_has_words, entry.captions))]
    wordy = [
        _label(entry)
        for entry in entries
        if any(caption.count(" ") >= MAX_WORDS for caption in entry.captions)
    ]
    long = [_label(entry) for entry, facts in usable if facts.seconds > MAX_SECONDS]
    return [
        *_kind("Clips with no caption", bare, "Write one or remove the row."),
        *_kind(f"Captions over {MAX_WORDS} words", wordy, "Shorten them."),
        *_kind(f"Clips over {MAX_SECONDS} s", long, "Cut them into shorter ones."),
    ]


def _has_words(caption: str) -> bool:
    return any(map(str.isalnum, caption))


def _empty_splits(entries: list[Entry], usable: Usable, settled: bool) -> Iterator[str]:
    """`settled` is false while clips that lack audio may yet fill a split."""
    listed = {entry.split for entry in entries}
    filled = {entry.split for entry, _ in usable}
    for split in SPLITS:
        if None not in listed and split not in listed:
            yield f"The {split} split is empty: no caption file, split column or folder gives it."
        elif settled and split not in filled:
            yield (
                f"The {split} split is empty: none of the {len(usable)} clips with audio is in it. "
                "Add clips, or share them out in a split column with train, val and test."
            )


def _kind(title: str, cases: list[str], advice: str = "") -> list[str]:
    """One message for all the cases of a kind, or none if there are none."""
    shown = "; ".join(sorted(cases)[:SHOWN])
    more = f"; and {len(cases) - SHOWN} more" if len(cases) > SHOWN else ""
    return [f"{title} ({len(cases)}): {shown}{more}. {advice}".strip()] if cases else []


def _label(entry: Entry) -> str:
    return f"{entry.name!r} in {entry.split}" if entry.split else repr(entry.name)
