"""What each arm is, in words, from the settings that its runs really had."""

from collections.abc import Iterator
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
        encoder = dict.fromkeys(map(_encoder, own))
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
    return [*found, *_batch_norm(list(flats.values()))]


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


def _unfrozen(flat: Flat) -> Any:
    """How many of the encoder's blocks the second stage trains."""
    return flat.get("finetune.blocks", 0) if flat.get("finetune.epochs") else 0


def _encoder(flat: Flat) -> str:
    if "encoder.weights" not in flat:
        return ""
    if flat["encoder.weights"] == "none":
        return "The whole encoder trains from random weights."
    if not (blocks := _unfrozen(flat)):
        return "The encoder stays frozen."
    which = {"all": "all its blocks", 1: "its last block"}.get(blocks, f"its last {blocks} blocks")
    return f"The encoder is frozen at first, and the second stage unfreezes {which}."


def _batch_norm(flats: list[Flat]) -> Iterator[str]:
    scratch = [flat["encoder.weights"] == "none" for flat in flats if "encoder.weights" in flat]
    if not all(scratch):
        yield (
            "Frozen blocks run in evaluation mode: any BatchNorm statistics in them stay fixed, "
            "and their dropout is off."
        )
    if any(scratch) or any(map(_unfrozen, flats)):
        averaged = any(flat.get("train.swa_epochs", 0) > 1 for flat in flats)
        again = ", which are measured again for averaged weights" * averaged
        yield f"Encoder blocks that train update their BatchNorm statistics{again}."
