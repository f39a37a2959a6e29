"""Which column of a table holds the names, the captions and the predictions."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from aac.data.names import is_file_name
from aac.data.raw import Column, Table, key, listing
from aac.errors import InputError, unknown
from aac.text import has_unspaced_script

Columns = Mapping[str, str]
"""What the user said with `--columns`, by role."""
ROLES = ("name", "caption", "prediction", "split", "group", "train", "val", "test")

FILES = (
    *("filename", "fname", "audiofilename", "audiofile", "audiopath", "filepath", "file", "path"),
    *("audio", "wav", "youtubeid"),
)
IDS = ("clip", "clipname", "clipid", "audioid", "imageid", "name", "id", "ytid")
KEYS = ("wavpath", "audioname", "videoid", "uttid", "utt", "trackid", "key")
"""The titles of name columns, from the most to the least specific."""
PARENT = r"source.|src|orig|parent|rec"
"""The title of a column that names the file which a clip was cut from."""
YOUTUBE = ("youtubeid", "ytid")
STARTS = ("starttime", "starts", "startseconds")
REFERENCES = (
    r"(caption|reference|ref)s?\d*",
    r"(description|sentence|text)s?\d*",
    r"(target|groundtruth|gt|mref|annotation|rawtext|(gt|ref|reference|true|audio)caption"
    r"|caption(gt|reference|groundtruth))s?\d*",
)
"""The titles of caption columns. A later pattern counts only if no earlier one matches."""
PREDICTION = (
    r"(caption)?(predicted|prediction|predict|pred|candidate|cand|hypothesis|hypotheses|hypo?"
    r"|generated|output)(caption|text)?s?"
)
LIKE_PREDICTION = r"pred|cand|hyp|generat|output|beam|greedy"
NUMBERS = re.compile(
    r"(?=.*\d)(?:tensor|array|np\.\w+|dtype=[\w.]+|device=\S+|[\d\s\[\](),.'e+-])++", re.DOTALL
)
SAMPLE = 200
"""How many rows are looked at to tell what a column holds."""


class NoColumnError(InputError):
    """The table has no column for a role, so it may not be a caption file at all."""


def parse(pairs: Iterable[str] | None) -> dict[str, str]:
    """`--columns` as it is typed: ROLE=COLUMN, repeated or separated by commas."""
    parts = (part.partition("=") for text in pairs or () for part in text.split(",") if part)
    return checked({role: title for role, _, title in parts})


def checked(columns: Columns | None) -> dict[str, str]:
    tidy = {role.strip().lower(): title.strip() for role, title in (columns or {}).items()}
    for role, title in tidy.items():
        if not title:
            raise InputError(f"--columns takes ROLE=COLUMN, as in caption=text, not {role!r}.")
        if role not in ROLES:
            raise unknown("--columns role", role, ROLES)
    return tidy


def roles_named(titles: Sequence[str], columns: Columns) -> int:
    """How many of a name column and a caption column these titles have. A header has both."""
    keys = {key(title) for title in titles}
    captions = "|".join([*REFERENCES, PREDICTION, "tokens"])

    def given(role: str) -> bool:
        return any(_fits(title, columns.get(role, "")) for title in titles)

    named = given("name") or not keys.isdisjoint([*FILES, *IDS, *KEYS, "source"])
    captioned = given("caption") or given("prediction")
    return named + (captioned or any(re.fullmatch(captions, title) for title in keys))


def chosen(table: Table, columns: Columns, role: str) -> list[Column]:
    """The columns that the user named for a role, if this table has them."""
    wanted = columns.get(role, "")
    exact = [column for column in table.columns if wanted and column.title == wanted]
    return exact or [column for column in table.columns if _fits(column.title, wanted)]


def _fits(title: str, wanted: str) -> bool:
    patterns = ("*".join(map(key, part.split("*"))) for part in wanted.split("+"))
    return any(pattern and fnmatchcase(key(title), pattern) for pattern in patterns)


def check_used(tables: Sequence[Table], columns: Columns, roles: Iterable[str]) -> None:
    """Refuse a column that the user named and that none of a command's tables has."""
    for role in roles:
        for wanted in columns[role].split("+") if role in columns else ():
            if not any(chosen(table, {role: wanted}, role) for table in tables):
                titles = dict.fromkeys(c.title for table in tables for c in table.columns)
                raise InputError(
                    f"--columns {role}={columns[role]}: there is no column {wanted!r}. "
                    f"The columns are {listing(titles, 12)}."
                )


def missing(table: Table, role: str) -> NoColumnError:
    titles = listing(column.title for column in table.columns)
    return NoColumnError(
        f"{table.path}: cannot tell which column holds the {role}s. Its first row has {titles}. "
        f"Add a header such as file_name,caption, or name the column: --columns {role}=COLUMN."
    )


def name_columns(table: Table, columns: Columns) -> list[Column]:
    """The column that names the clips, followed by the start time for a YouTube id."""
    by_key = {column.key: column for column in reversed(table.columns)}
    if not (found := chosen(table, columns, "name")):
        titled = [by_key[title] for title in (*FILES, *IDS, *KEYS) if title in by_key]
        files = [c for c in table.columns if _share(c, is_file_name) == 1]
        # A column with one value, such as the `audio` of WavCaps, is only a placeholder.
        varied = [c for c in titled if c in files or _count(c) >= min(2, len(table.numbers))]
        found = (varied or (files if len(files) == 1 else titled))[:1]
        if found and len(files) == 1 and not re.match(PARENT, files[0].key):
            if found[0].key in KEYS:  # SLAM-AAC's `key` numbers the captions of each `source`.
                found = files
            elif found[0].key == "id" and _count(files[0]) < _count(found[0]):
                raise _unclear(table, "name", files + found)
    if len(found) == 1 and found[0].key in YOUTUBE:
        return found + [by_key[title] for title in STARTS if title in by_key][:1]
    return found


def caption_columns(table: Table, columns: Columns) -> list[Column]:
    if found := chosen(table, columns, "caption"):
        return found
    predicted = chosen(table, columns, "prediction")
    found = _titled([column for column in table.columns if column not in predicted])
    if not found:
        raise missing(table, "caption")
    filled = [column for column in found if any(column.cells)]
    if len({column.key.rstrip("0123456789s")[:3] for column in filled}) > 1:
        raise _unclear(table, "caption", filled, " Join several with +.")
    return found


def prediction_columns(table: Table, columns: Columns) -> list[Column]:
    """There should be one. Titles alone never decide between two that hold sentences."""
    if found := chosen(table, columns, "prediction"):
        return found
    names = name_columns(table, columns)
    rest = [column for column in table.columns if column not in names]
    sentences = [column for column in rest if _share(column, _is_sentence) >= 0.5]
    titled = [column for column in rest if re.fullmatch(PREDICTION, column.key)]
    found = [
        column
        for column in rest
        if (column in titled and not _is_numeric(column))
        or (column in sentences and re.search(LIKE_PREDICTION, column.key))
    ]
    if titled and not found:
        raise InputError(
            f"{table.path}: the column {titled[0].title!r} holds numbers, such as token ids, and "
            "not captions. Decode them, or name another column: --columns prediction=COLUMN."
        )
    if not found:
        found = chosen(table, columns, "caption") or _titled(rest)
        found = found or [column for column in sentences if column.key == "tokens"]
        if not found:
            raise missing(table, "prediction")
        if len({column.key.rstrip("0123456789") for column in found}) == 1 < len(found):
            return found  # These are references, and the caller says so.
        found += [c for c in sentences if c not in found and c.key != "tokens" and _count(c) > 1]
    if any(column.cells != found[0].cells for column in found):
        raise _unclear(table, "prediction", found)
    return found[:1]


def _titled(among: list[Column]) -> list[Column]:
    for pattern in REFERENCES:
        if found := [c for c in among if re.fullmatch(pattern, c.key) and not _is_numeric(c)]:
            return found
    return []


def _unclear(table: Table, role: str, found: list[Column], advice: str = "") -> InputError:
    return InputError(
        f"{table.path}: the {role}s could be in {listing(column.title for column in found)}. "
        f"Name the column, as in --columns {role}={found[0].title}.{advice}"
    )


def _share(column: Column, test: Callable[[str], object]) -> float:
    """The share of the first filled cells that pass a test. A list of one counts as its item."""
    cells = [cell for cell in column.cells[:SAMPLE] if cell]
    items = [cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for cell in cells]
    return sum(isinstance(item, str) and bool(test(item)) for item in items) / max(1, len(items))


def _count(column: Column) -> int:
    return len({cell for cell in column.cells if isinstance(cell, str) and cell})


def _is_sentence(text: str) -> bool:
    several = re.match(r"""[\[(]\s*['"].*['"],?\s+['"]""", text[:2000])
    words = len(re.findall(r"[^\W\d]+\W*\s", text[:200])) >= 2 or has_unspaced_script(text)
    return words and not (several or is_file_name(text) or NUMBERS.fullmatch(text))


def _is_numeric(column: Column) -> bool:
    """Whether it holds only numbers or lists of numbers, however they are printed."""
    cells = [cell for cell in column.cells[:SAMPLE] if cell]
    cells = [cell[0] if isinstance(cell, list) else cell for cell in cells]
    return bool(cells) and all(isinstance(c, str) and NUMBERS.fullmatch(c) for c in cells)
