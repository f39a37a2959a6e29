"""Tables that are stored as rows of cells: CSV, TSV and Excel."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

from aac.data.columns import Columns, roles_named
from aac.data.names import is_file_name, split_word
from aac.data.raw import Column, Table, check_size, key, listing
from aac.errors import InputError

TITLE_LINES = 50
"""How far down a header is looked for."""
DELIMITERS = ",;\t|"

Row = tuple[int, list[str]]
"""A row's number and its cells."""


def read_csv(path: Path, text: str, columns: Columns) -> Table:
    lines = list(io.StringIO(text.lstrip("\ufeff"), newline=None))
    first = next((index for index, line in enumerate(lines) if line.strip()), 0)
    named = {
        (index, mark): roles_named(line.split(mark), columns)
        for index, line in enumerate(lines[first : first + TITLE_LINES], first)
        for mark in DELIMITERS
    }
    top, mark = max(named, key=named.__getitem__)
    if named[top, mark] < 2:
        usual = max(DELIMITERS, key=lines[first].count)
        if rows := _without_header(path, lines, first, titled=named[first, usual] > 0):
            return _table(path, ["file_name", "caption"], rows)
        if not named[top, mark] or mark not in lines[top]:
            top, mark = first, usual
    (_, header), *rows = _csv_rows(path, lines, top, mark)
    if key(header[0]) == "audiocapid":
        rows = _rejoined(rows, len(header), mark)
    return _table(path, header, rows)


def _without_header(path: Path, lines: list[str], first: int, titled: bool) -> list[Row]:
    """The rows of a file in which each line is a name and a caption, or else none."""
    cells = [line.rstrip("\n").split("\t") for line in lines]
    filled = [row for row in cells if "".join(row).strip()]
    if filled and len(filled[0]) == max(map(len, filled)) == 2:
        name, caption = filled[0]
        if is_file_name(name) or not (titled or (caption.isidentifier() and caption.isascii())):
            return list(enumerate(cells, 1))
    for mark in DELIMITERS:
        start = next(csv.reader([lines[first][:10_000]], delimiter=mark))
        if len(start) == 2 and is_file_name(start[0]):
            return list(_csv_rows(path, lines, first, mark))
    return []


def _csv_rows(path: Path, lines: list[str], top: int, mark: str) -> Iterator[Row]:
    spaced = f"{mark} " in lines[top].strip()
    reader = csv.reader(lines[top:], delimiter=mark, skipinitialspace=spaced, strict=True)
    line = top + 1
    try:
        for cells in reader:
            if spaced and cells:  # Spaces at the start of a line belong to the name.
                cells[0] = lines[line - 1].removesuffix(lines[line - 1].lstrip(" ")) + cells[0]
            yield line, cells
            line = top + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: a double quote is unclosed or misplaced ({error}). "
            "Quote the whole cell, and double the quotes inside it."
        ) from error


def _rejoined(rows: list[Row], width: int, mark: str) -> list[Row]:
    """AudioCaps v2 has line breaks in unquoted captions. Its real rows start with a number."""
    whole: list[Row] = []
    for line, cells in rows:
        follows = whole and len(whole[-1][1]) == width
        if follows and 0 < len(cells) < width and not cells[0].strip().isdigit():
            whole[-1][1][-1] += f" {mark.join(cells)}"
        else:
            whole.append((line, cells))
    return whole


def _table(path: Path, header: list[str], rows: Iterable[Row], unit: str = "line") -> Table:
    width = max((index for index, title in enumerate(header) if title.strip()), default=0) + 1
    kept = [(line, cells) for line, cells in rows if "".join(cells).strip() and cells != header]
    for line, cells in kept:
        if "".join(cells[width:]).strip():
            raise InputError(
                f"{path}, {unit} {line}: more cells than the header's {width} "
                f"({listing(header[:width], 4)}). Put a name or caption that contains the "
                "separator in double quotes, and give every column a title."
            )
    check_size(path, width * len(kept))
    columns = [
        Column(title, [cells[index] if index < len(cells) else "" for _, cells in kept])
        for index, title in enumerate(header[:width])
    ]
    return Table(path, columns, [line for line, _ in kept], unit)


def read_excel(path: Path, columns: Columns) -> Table:
    """The one sheet that holds captions, or sheets that are named after the splits."""
    found = {}
    for title, rows in _sheets(path).items():
        named = [roles_named(cells, columns) for _, cells in rows[:TITLE_LINES]]
        if named:
            found[title] = max(named), rows[named.index(max(named)) :]
    if not found:
        raise InputError(f"{path} is empty.")
    best = max(named for named, _ in found.values())
    sheets = {title: rows for title, (named, rows) in found.items() if named == best}
    (_, header), *rows = next(iter(sheets.values()))
    if len(sheets) == 1:
        return _table(path, header, rows, "row")
    if not all(split_word(title) and rows[0][1] == header for title, rows in sheets.items()):
        raise InputError(
            f"{path} has several sheets that could hold the captions ({listing(sheets)}). "
            "Keep one, or name them train, val and test and give them the same header."
        )
    rows = [(n, [title, *cells]) for title, rows in sheets.items() for n, cells in rows[1:]]
    return _table(path, ["sheet", *header], rows, "row")


def _sheets(path: Path) -> dict[str, list[Row]]:
    """The rows that are not empty. A formula gives its saved value."""
    from openpyxl import load_workbook

    sheets: dict[str, list[Row]] = {}
    count = 0
    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        with (
            warnings.catch_warnings(action="ignore"),  # They are about styles, which we ignore.
            path.open("rb") as file,
            closing(load_workbook(file, read_only=True, data_only=True)) as book,
        ):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs save a wrong size.
                for number, values in enumerate(sheet.values, 1):
                    check_size(path, count := count + 16 * (len(values) + 1))
                    if any(cells := ["" if value is None else str(value) for value in values]):
                        sheets.setdefault(sheet.title, []).append((number, cells))
    except InputError:
        raise
    except Exception as error:  # The type depends on which part of the file is wrong.
        raise InputError(
            f"{path} is a zip file, but not a readable .xlsx workbook. "
            "Unpack it if it is an archive. Save it as CSV or .xlsx if it is a spreadsheet."
        ) from error
    return sheets
