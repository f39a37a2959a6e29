"""Which results a report folder shows, so that a finished study need not draw it again."""

import hashlib
from array import array
from dataclasses import fields, replace
from importlib.resources import files
from pathlib import Path
from typing import Any

from aac.files import digest, file_digest, read_json, write_json
from ablations.analysis.results import Results
from ablations.report.advice import command

NAME = ".manifest.json"


def fingerprint(results: Results) -> str:
    """A hash of the results and of the code that presents them, wherever the folders lie."""
    corpus = results.corpus
    clips = [
        (split, c.name, c.digest, c.captions) for split, cs in corpus.splits.items() for c in cs
    ]
    study = results.study
    rest = {field.name: getattr(results, field.name) for field in fields(Results)} | {
        "study": [study.preset_name, study.preset, study.file, command(study)],
        "cells": [],
        "corpus": replace(corpus, splits={}),
        "further": [fingerprint(other) for other in results.further.values()],
        "others": [(len(c.splits["development"]), c.left_out) for c in corpus.others.values()],
    }
    hashed = hashlib.sha256(repr((code(), rest, clips)).encode())
    for cell in results.cells:
        hashed.update(repr((replace(cell, scores={}, losses=[]), list(cell.scores))).encode())
        hashed.update(array("d", cell.losses))
        for score in cell.scores.values():
            hashed.update(array("d", [score.corpus, *score.clips, *score.terms]))
    return hashed.hexdigest()


def code() -> str:
    """A hash of the files that decide what a report looks like."""
    here = Path(__file__).parent
    published = Path(str(files("studies"))) / "published"
    paths = [*here.parent.glob("analysis/*.py"), *here.glob("*.py"), *here.glob("templates/*")]
    return digest([file_digest(path) for path in sorted([*paths, *published.glob("*.toml")])])


def read(folder: Path) -> dict[str, Any]:
    """What was last recorded, or nothing if a file has since gone or changed."""
    try:
        recorded = read_json(folder / NAME)
        intact = all(file_digest(folder / name) == old for name, old in recorded["files"].items())
    except FileNotFoundError:
        return {}
    return recorded if intact else {}


def is_current(folder: Path, fingerprint: str) -> bool:
    return read(folder).get("fingerprint") == fingerprint


def record(folder: Path, names: list[str], **keys: str) -> None:
    write_json(folder / NAME, keys | {"files": {n: file_digest(folder / n) for n in names}})
