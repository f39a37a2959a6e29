"""Which folder a report goes to, so that it never replaces a report of something else."""

import csv
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock

from aac.files import digest, read_json, write_json
from ablations.analysis.results import Outcome, Results

NAME = ".study.json"


def claim(results: Results) -> Path:
    """The folder of the largest report that these results extend, or else a new one."""
    root = results.study.options.out / "reports"
    root.mkdir(parents=True, exist_ok=True)
    title, ours = results.study.title(results.corpus.name), _identity(results)
    with FileLock(root / ".lock"):
        numbers = [path.name.removeprefix(f"{title}-") for path in root.iterdir()]
        taken = sorted(int(number) for number in numbers if number.isdecimal())
        folders = [root / title, *(root / f"{title}-{number}" for number in taken)]
        kept = {path: _kept(path, ours, results) for path in folders if path.is_dir()}
        folder = max(kept, key=kept.__getitem__, default=None)
        if folder is None or kept[folder] < 0:
            names = (f"{title}-{number}" if number > 1 else title for number in count(1))
            folder = next(root / name for name in names if not (root / name).exists())
            folder.mkdir()
        if not (folder / NAME).exists() or read_json(folder / NAME) != ours:
            write_json(folder / NAME, ours)
    return folder


def _identity(results: Results) -> dict[str, Any]:
    study, every = results.study, [results, *results.further.values()]
    done = [cell for each in every for cell in each.cells if cell.state == "done"]
    file = study.file
    pairs = sorted((pair.baseline, pair.candidate) for pair in file.comparisons)
    place = "" if study.bundled else str(study.folder)
    return {
        "source": digest([place, study.options.baseline]),
        "question": digest([file.question, file.metric, pairs]),
        "cells": sorted(map(_cell, done)),
        "metrics": sorted({metric for cell in done for metric in _metrics(cell)}),
    }


def _cell(cell: Outcome) -> str:
    return digest([cell.arm, cell.across, cell.seed, cell.key])


def _metrics(cell: Outcome) -> Iterator[str]:
    """A user's metric counts as another one when its settings change."""
    flat = cell.settings.flat()
    for name in cell.scores:
        yield digest([name, {k: v for k, v in flat.items() if k.startswith(f"metrics.{name}.")}])


def _kept(folder: Path, ours: dict[str, Any], results: Results) -> int:
    """How many finished cells the folder shows, or -1 if our report would lose any of it."""
    if not (folder / NAME).exists():
        return _kept_without_identity(folder, results)
    theirs = read_json(folder / NAME)
    # The same file may be reworded, and the same question may move to another folder.
    same_study = any(theirs[part] == ours[part] for part in ("source", "question"))
    grown = all(set(theirs[part]) <= set(ours[part]) for part in ("cells", "metrics"))
    return len(theirs["cells"]) if same_study and grown else -1


def _kept_without_identity(folder: Path, results: Results) -> int:
    """Version 0.1 wrote no identity, but its results.csv names the model of each cell."""
    if results.study.options.baseline or not (folder / "results.csv").exists():
        return -1
    with (folder / "results.csv").open(encoding="utf-8", errors="replace", newline="") as file:
        models = {row.get("model") for row in csv.DictReader(file)} - {""}
    return len(models) if models <= {cell.model for cell in results.cells} else -1
