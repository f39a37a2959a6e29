"""What each arm is, in words, from the settings that its runs really had."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

from ablations.analysis.rows import Row, assignments, plain
from ablations.analysis.summary import Summary

Flat = dict[str, Any]


def descriptions(summary: Summary) -> dict[str, str]:
    """For each arm, the settings in which the arms differ, and what happens to its encoder."""
    flats, file = _flats(summary), summary.study.file
    varied = set().union(*(_varied([flats[r] for r in rows]) for rows in summary.groups.values()))
    found = {}
    for arm in summary.arms:
        rows = [row for row in summary.rows if row.arm == arm]
        own = [flats[row] for row in rows]
        settings = ", ".join(_settings(summary, varied | file.arms[arm].keys(), own, arm))
        encoder = dict.fromkeys(map(_encoder, rows))
        sentences = [f"{settings}." * bool(settings), *(encoder if len(encoder) == 1 else [])]
        name = arm if rows[0].title == arm else f"{rows[0].title} ({arm})"
        found[name] = " ".join(filter(None, sentences))
    return found


def common(summary: Summary) -> list[str]:
    """What holds for all arms: the study's and the preset's settings, and BatchNorm."""
    flats, study = _flats(summary), summary.study
    chosen = study.file.base | summary.results.overrides
    preset = study.preset.base | study.preset.untrained
    sources = {
        "The study sets": chosen,
        f"The {study.preset_name} preset sets": {k: preset[k] for k in preset if k not in chosen},
    }
    found = []
    for source, changes in sources.items():
        used = {k: v for k, v in changes.items() if all(f.get(k, v) == v for f in flats.values())}
        if used := {k: _short(v) for k, v in used.items() if any(k in f for f in flats.values())}:
            found.append(f"{source} {assignments(used)}.")
    first = [row for row in summary.rows if row.arm == summary.arms[0]]
    follow = _varied([flats[row] for row in first]) - first[0].across.keys()
    for row in first:
        if also := ", ".join(_settings(summary, follow, [flats[row]], row.arm)):
            found.append(f"With {row.group} come {also}.")
    return [*found, *_batch_norm(flats)]


def _flats(summary: Summary) -> dict[Row, Flat]:
    return {row: row.cells[0].settings.flat() for row in summary.rows}


def _varied(flats: list[Flat]) -> set[str]:
    keys = {key for flat in flats for key in flat}
    return {key for key in keys if len({repr(flat[key]) for flat in flats if key in flat}) > 1}


def _settings(summary: Summary, keys: set[str], flats: list[Flat], arm: str) -> Iterator[str]:
    study = summary.study
    preset = study.preset.base | study.preset.untrained
    chosen = study.file.base | study.options.set | study.file.across | study.file.arms[arm]
    for key in sorted(keys):
        if values := [flat[key] for flat in flats if key in flat]:
            text = " or ".join(dict.fromkeys(plain(_short(value)) for value in values))
            by_preset = key not in chosen and key in preset and preset[key] in values
            yield f"{key} = {text}" + f" (from the {study.preset_name} preset)" * by_preset


def _short(value: Any) -> Any:
    """A file's name without its folder, which would mean nothing to the reader of a mailed page."""
    kinds = (PurePosixPath, PureWindowsPath) if isinstance(value, str) else ()
    return next((kind(value).name for kind in kinds if kind(value).is_absolute()), value)


def _unfrozen(row: Row) -> list[int | str]:
    """How many of the encoder's last blocks train in each phase that learns to caption."""
    settings = row.cells[0].settings
    phases = [phase.unfrozen for phase in settings.phases() if phase.name != "pretrain"]
    has_blocks = settings.flat().get("encoder.name") != "none"
    return [blocks for blocks, _ in groupby(phases)] if has_blocks else []


def _encoder(row: Row) -> str:
    words = {0: "is frozen", 1: "trains its last block", "all": "trains all its blocks"}
    phases = [words.get(blocks, f"trains its last {blocks} blocks") for blocks in _unfrozen(row)]
    return f"The encoder {', and then '.join(phases)}." if phases else ""


def _batch_norm(flats: dict[Row, Flat]) -> Iterator[str]:
    unfrozen = {blocks for row in flats for blocks in _unfrozen(row)}
    if unfrozen - {"all"}:
        yield (
            "Frozen blocks run in evaluation mode: any BatchNorm statistics in them stay fixed, "
            "and their dropout is off."
        )
    if unfrozen - {0}:
        averaged = any(flat.get("train.swa_epochs", 0) > 1 for flat in flats.values())
        again = ", which are measured again for averaged weights" * averaged
        yield f"Encoder blocks that train update any BatchNorm statistics in them{again}."
