"""Reads caption and prediction files, and pairs their clips by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aac.data import rows
from aac.data.columns import Columns, check_used, name_columns
from aac.data.formats import read_table
from aac.data.names import near, spellings, stem
from aac.data.raw import Column, Table, listing, some
from aac.errors import InputError

ROLES = ("name", "caption", "prediction")


@dataclass(frozen=True)
class Matched:
    references: dict[str, tuple[str, ...]]
    """The clips to score."""
    predictions: dict[Path, list[str]]
    """Each file's captions, in the order of the references."""
    notes: list[str]
    """What the user should know about how the files were paired."""


def read_references(path: Path | str, columns: Columns | None = None) -> dict[str, tuple[str, ...]]:
    """Each clip's captions, in the file's order."""
    return rows.references(read_table(Path(path), columns or {}), columns or {})


def read_predictions(path: Path | str, columns: Columns | None = None) -> dict[str, str]:
    """Each clip's one caption, which may be empty."""
    return rows.predictions(read_table(Path(path), columns or {}), columns or {})


def read_matched(
    references: Path, predictions: Sequence[Path], columns: Columns, skip_missing: bool = False
) -> Matched:
    """With `skip_missing`, only the clips that every file has are kept."""
    if unused := [role for role in columns if role not in ROLES]:
        raise InputError(f"--columns takes {', '.join(ROLES)} here, not {unused[0]}.")
    read = {path: read_table(path, columns) for path in dict.fromkeys([references, *predictions])}
    check_used(list(read.values()), columns, ROLES)
    if len(read) == 1 and not name_columns(read[references], columns):
        read[references] = _numbered(read[references])  # Each row holds both sides.
    # In a separate file of references, the prediction column's title may hold references.
    own = {r: t for r, t in columns.items() if r != "prediction" or references in predictions}
    truth = rows.references(read[references], own)
    systems, notes = {}, []
    for path in dict.fromkeys(predictions):
        captions = rows.predictions(read[path], columns)
        try:
            systems[path] = found = _renamed(captions, truth)
            if not skip_missing or truth.keys().isdisjoint(found):
                _require_same_clips(found, truth)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if pairs := [pair for pair in zip(captions, found, strict=True) if pair[0] != pair[1]]:
            notes.append(
                f"{path}: {len(pairs):,} names are written differently in the references. "
                f"For example, {pairs[0][0]!r} was matched with {pairs[0][1]!r}."
            )
        if extra := [name for name in found if name not in truth]:
            notes.append(f"{path}: left out {some(extra)} with no reference.")
    shared = {n: texts for n, texts in truth.items() if all(n in s for s in systems.values())}
    if not shared:
        raise InputError("No clip has a prediction in every file.")
    if absent := [name for name in truth if name not in shared]:
        notes.append(
            f"Scored {len(shared):,} of {len(truth):,} clips. Left out {some(absent)} with no "
            "prediction. Scores on different sets of clips are not comparable."
        )
    ordered = {path: [found[name] for name in shared] for path, found in systems.items()}
    return Matched(shared, ordered, notes)


def match(predictions: Mapping[str, str], references: Mapping[str, Any]) -> list[str]:
    """The predicted captions in the order of the references."""
    found = _renamed(predictions, references)
    _require_same_clips(found, references)
    return [found[name] for name in references]


def _numbered(table: Table) -> Table:
    names = Column("file_name", [f"{table.unit} {number}" for number in table.numbers])
    return replace(table, columns=[names, *table.columns])


def _renamed(predictions: Mapping[str, str], references: Mapping[str, Any]) -> dict[str, str]:
    """The predictions, in their order, under the names that the references use."""
    known: dict[str, list[str]] = {}
    for name in references:
        for spelling in spellings(name):
            known.setdefault(spelling, []).append(name)
    known |= {name: [name] for name in references}
    fits = {
        name: known.get(name) or known.get(spellings(name)[0]) or known.get(stem(name), [])
        for name in predictions
    }
    if rest := [name for name in fits if not fits[name]]:
        fits |= near(rest, references, loose=len(rest) == len(fits))
    for name, found in fits.items():
        if len(found) > 1:
            raise InputError(
                f"{name!r} fits several clips of the references ({listing(found, 3)}). "
                "Write the names as the references do."
            )
    names = [found[0] if found else name for name, found in fits.items()]
    rows.refuse_doubles(names, "The predictions")
    return dict(zip(names, predictions.values(), strict=True))


def _require_same_clips(found: Mapping[str, str], references: Mapping[str, Any]) -> None:
    faults = []
    if missing := [name for name in references if name not in found]:
        faults.append(f"No prediction for {some(missing)}.")
    if extra := [name for name in found if name not in references]:
        faults.append(f"No reference for {some(extra)}.")
    if len(missing) == len(references):
        faults.append(
            "No name is in both files. To use another column, pass --columns name=COLUMN."
        )
    elif faults:
        faults.append("Pass --skip-missing to score only the clips that both files have.")
    if faults:
        raise InputError(" ".join(faults))
