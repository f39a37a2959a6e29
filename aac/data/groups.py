"""Which clips are pieces or copies of one recording, and so must be in one split."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

from aac.data.columns import Columns, chosen
from aac.data.names import bare, base, video
from aac.data.raw import Column, Table, listing

Id = tuple[str, str]
"""The kind of an id and its value, such as ("youtube", "dQ3x...") or ("session", "12")."""

SITES = {
    **dict.fromkeys(("soundid", "freesoundid", "fsid", "srcfile"), "freesound"),
    **dict.fromkeys(("youtubeid", "ytid"), "youtube"),
}
TITLES = (
    r"(group|recording|rec|video|track|(source|src|original|parent)(file|recording)?)(id|name)?"
)
MIN_GROUPS = 10
"""A column such as `source` with fewer values holds categories, and not recordings."""
NO_ID = ("", "not found", "none", "null", "nan", "na", "n/a", "unknown", "-")

FREESOUND = re.compile(r"\d-(\d+)-[A-Z](?:-\d+)?|(\d+)__.+__.+|(\d+)-\d-\d+-\d+")
"""The names of ESC-50, of Freesound's downloads and of UrbanSound8K."""
PIECE = re.compile(
    r"[ _.-]*(?<![a-z])(?:part|pt|piece|seg|segment|chunk|slice|cut|split|excerpt)[ _.-]?\d+"
    r"|(?<=\d)-\d+-[a-c]$"  # TAU's scene-city-location-segment-device
    r"|_\d+\.\d+(?:[_-]\d+\.\d+)?$",  # a start and an end in seconds
    re.IGNORECASE,
)
NUMBERED = re.compile(r"(.*?)(?:[ _.-]{1,3}\(?|/)(\d{1,12})\)?")
SPAN = re.compile(r"(.+)[_-](\d{1,12})s?[_-](\d{1,12})s?")


def id_columns(table: Table, columns: Columns) -> list[Column]:
    given = chosen(table, columns, "group")
    return given + [
        column
        for column in table.columns
        if column not in given
        if column.key in SITES or ("group" not in columns and _holds_recordings(column))
    ]


def _holds_recordings(column: Column) -> bool:
    fewest = 3 if re.match("group|rec|.*id$", column.key) else MIN_GROUPS
    return bool(re.fullmatch(TITLES, column.key)) and len(set(column.texts)) >= fewest


def ids_of(table: Table, columns: Columns) -> list[frozenset[Id]]:
    """Each row's ids."""
    rows: list[list[Id]] = [[] for _ in table.numbers]
    given = chosen(table, columns, "group")
    for column in id_columns(table, columns):
        site, is_given = SITES.get(column.key), column in given
        for ids, text in zip(rows, column.texts, strict=True):
            if text.lower() not in NO_ID:
                on_site = site == "youtube" or (site and text.isdigit())
                ids.append((site if site and on_site else f"column {column.title!r}", text))
                ids += [(f"column {column.title!r}", text)] * is_given
    return list(map(frozenset, rows))


def with_sources(names: Sequence[str], ids: Sequence[frozenset[Id]]) -> list[frozenset[Id]]:
    """Add the Freesound or YouTube id that each name holds, if nearly all names have that form."""
    sounds = [FREESOUND.fullmatch(base(name)) for name in names]
    videos = [clip[0] if (clip := video(name)) else "" for name in names]
    # A YouTube id is 64 random bits in base 64, which limits its last character.
    videos = [text if text[-1:] in "AEIMQUYcgkosw048" else "" for text in videos]
    random = sum(text[1:] not in (text[1:].lower(), text[1:].upper()) for text in set(videos))
    if random < 0.8 * len(set(videos)) or videos.count("") > len(names) / 10 or random < 3:
        videos = [""] * len(names)
    many = sounds.count(None) <= len(names) / 10
    added = []
    for own, sound, youtube in zip(ids, sounds, videos, strict=True):
        found = {("freesound", sound[sound.lastindex or 0])} if sound and many else set()
        found |= {("youtube", youtube)} if youtube else set()
        added.append(own if source(own) else own | found)
    return added


def source(ids: Iterable[Id]) -> str:
    return min((f"{kind}:{text}" for kind, text in ids if kind in SITES.values()), default="")


def by_name(names: Sequence[str], certain: bool) -> tuple[list[str], list[str]]:
    """For each name, its recording's name. Also the names that may be pieces, but are not joined.

    A number at the end may count pieces (`storm_2`), or all clips (`clip_0042`), or the clips of a
    class (`dog_17`). Unless the user is `certain`, it counts pieces only if it starts again for
    each recording, and if the recording is a small part of the corpus or has a number of its own.
    """
    plain = list(map(bare, names))
    parsed = _spans(plain) or list(map(_piece, plain))
    numbers = defaultdict(list)
    for recording, number in parsed:
        numbers[recording].append(number)
    uses = Counter(number for own in numbers.values() for number in set(own))
    joined, doubtful = set(), set()
    for recording, own in numbers.items():
        counted = sorted({number for number in own if number is not None and number >= 0})
        from_start = counted[:2] in ([0, 1], [1, 2]) and counted[-1] <= len(counted)
        restarts = from_start or any(uses[number] > 1 for number in counted)
        small = len(own) < len(names) / MIN_GROUPS or len(own) <= min(12, len(names) / 3)
        several = len(numbers) >= 3 and len(own) <= 0.8 * len(names)
        is_named = -1 in own or bool(re.search(r"\d", recording.rpartition("/")[2]))
        if certain or ((-1 in own or restarts) and (small or (is_named and several))):
            joined.add(recording)
        elif (-1 in own or restarts) and len(own) > 1 and len(numbers) > 1:
            doubtful.add(recording)
    recordings = [recording for recording, _ in parsed]
    return (
        [own if own in joined else name for name, own in zip(plain, recordings, strict=True)],
        [name for name, own in zip(names, recordings, strict=True) if own in doubtful],
    )


def _spans(names: list[str]) -> list[tuple[str, int | None]]:
    """As `_piece`, if all names end in a start and an end, as in `storm_0_10` and `storm_10_20`."""
    spans = [span for name in names if (span := SPAN.fullmatch(name))]
    if len(spans) < len(names) or any(int(span[2]) >= int(span[3]) for span in spans):
        return []
    return [(span[1], -1) for span in spans]


def _piece(name: str) -> tuple[str, int | None]:
    """The name without its piece's number, and that number. It is -1 after a word like `part`."""
    if (whole := PIECE.sub("", name)) != name:
        return whole, -1
    numbered = NUMBERED.fullmatch(name)
    return (numbered[1], int(numbered[2])) if numbered else (name, None)


def leaders(names: Sequence[str], keys: Sequence[Iterable[Hashable]]) -> list[str]:
    """For each clip, the shortest name among the clips that are linked to it by shared keys."""
    parent = list(range(len(names)))

    def root(clip: int) -> int:
        while parent[clip] != clip:
            parent[clip] = parent[parent[clip]]
            clip = parent[clip]
        return clip

    first: dict[Hashable, int] = {}
    for clip, own in enumerate(keys):
        for key in own:
            pair = root(clip), root(first.setdefault(key, clip))
            kept, other = sorted(pair, key=lambda index: (len(names[index]), names[index]))
            parent[other] = kept
    return [names[root(clip)] for clip in range(len(names))]


def describe(names: Sequence[str], keys: Sequence[Iterable[Id]], led: Sequence[str]) -> str:
    """A sentence on the groups that were found."""
    members = defaultdict(list)
    for name, leader in sorted(zip(names, led, strict=True)):
        members[leader].append(name)
    if not (several := [group for group in members.values() if len(group) > 1]):
        return "No clips were found to be pieces or copies of one recording."
    largest = max(several, key=len)
    uses = Counter(key for own in keys for key in own)
    reasons = {"youtube": "YouTube id", "freesound": "Freesound id"}
    kinds = sorted({reasons.get(kind, kind) for (kind, _), count in uses.items() if count > 1})
    return (
        f"Pieces and copies of one recording stay together: {sum(map(len, several)):,} clips are "
        f"in {len(several):,} group{'s' * (len(several) > 1)}, by {' and '.join(kinds)}. "
        f"The largest has {len(largest):,} ({listing(largest, 3)})."
    )
