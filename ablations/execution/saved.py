"""The record that each launch saves of its study. Reading one needs no corpus and no user code."""

import os
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aac.errors import InputError, unknown
from aac.files import digest, read_json, write_json
from ablations.execution.store import Store
from ablations.stages.stage import Record, Stage, with_ancestors

if TYPE_CHECKING:
    from ablations.execution.plan import Plan
    from ablations.study.cells import Cell
    from ablations.study.definition import Definition

LOCK = "studies"
"""Held while a record changes, and while a study is deleted."""


@dataclass
class SavedStudy:
    """One study file on one corpus with one preset, over all of its launches."""

    name: str
    """Its title, with a number if another study file or corpus had that title first."""
    title: str
    launch: Record = field(default_factory=dict)
    """The last one: when and where it began, its options, and its cells and goals."""
    sources: list[str] = field(default_factory=list)
    cells: dict[str, Record] = field(default_factory=dict)
    """`arm`, `across`, `seed` and `last` stage, by the key of the cell's MLflow run."""
    outline: dict[str, Record] = field(default_factory=dict)
    """The `label`, `phase`, `epochs` and `parents` of each stage, by its name."""
    folders: list[str] = field(default_factory=list)
    """Its reports and its Slurm logs, under `--out`."""

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """Enough of each stage to ask the store about it, and not enough to build it."""
        stages: dict[str, Stage] = {}
        empty: Any = dict.fromkeys(("values", "identity", "clips"))
        for name, outline in self.outline.items():
            parents = {role: stages[parent] for role, parent in outline["parents"].items()}
            stages[name] = Stage(key=name, name=name, **empty | outline | {"parents": parents})
        return stages

    @property
    def file(self) -> Path:
        study = self.launch["study"]
        return Path(study["folder"], f"{study['name']}.toml")

    def path(self, store: Store) -> Path:
        return store.root / "studies" / f"{digest(self.name)}.json"

    def slurm_folders(self, out: Path) -> list[Path]:
        return [out / folder for folder in self.folders if folder.startswith("slurm/")]

    def locate(self, path: str | Path, out: Path) -> Path:
        """Where a path of the last launch is, now that its `--out` is at `out`.

        If the study's file came along, the whole project was moved or copied, and the copy counts.
        """

        def beside(old: str | Path) -> Path:
            return (out.resolve() / os.path.relpath(old, self.launch["out"])).resolve()

        came_along = not self.launch["bundled"] and beside(self.file).exists()
        first, second = (beside(path), Path(path)) if came_along else (Path(path), beside(path))
        return first if first.exists() or not second.exists() else second

    def is_called(self, name: str, out: Path) -> bool:
        files = (self.file, self.locate(self.file, out))
        return name in (self.title, self.file.stem) or Path(name).expanduser().resolve() in files

    def is_launched(self, store: Store) -> bool:
        """Whether a command is running it now."""
        locks = (store.root / "locks").glob(f"launch-{digest(self.name)}-*")
        return any(store.is_held(lock.name) for lock in locks)

    @contextmanager
    def launched(self, store: Store) -> Iterator[None]:
        name = f"launch-{digest(self.name)}-{uuid.uuid4().hex}"
        try:
            with store.lock(name):
                yield
        finally:
            (store.root / "locks" / name).unlink(missing_ok=True)


def all_saved(store: Store) -> list[SavedStudy]:
    """A damaged record counts as none, until the next launch writes it again."""
    found = []
    for path in (store.root / "studies").glob("*.json"):
        with suppress(FileNotFoundError, ValueError, TypeError):
            found.append(SavedStudy(**read_json(path)))
    return sorted(found, key=lambda saved: saved.name)


def unrecorded_reports(store: Store, studies: list[SavedStudy]) -> list[Path]:
    """The report folders that no record lists, such as those of version 0.1."""
    known = {folder for saved in studies for folder in saved.folders}
    tables = sorted(store.root.parent.glob("reports/*/results.csv"))
    return [table.parent for table in tables if f"reports/{table.parent.name}" not in known]


def matching(store: Store, name: str) -> list[SavedStudy]:
    """A study is known by its full name, by its file, or by the name of that file."""
    studies, out = all_saved(store), store.root.parent
    return [s for s in studies if s.name == name] or [s for s in studies if s.is_called(name, out)]


def find(store: Store, name: str) -> SavedStudy:
    found = matching(store, name)
    if not found and not all_saved(store):
        raise InputError(
            f"{store.root.parent} has no record of a study. Give the --out that it ran with. A "
            "study from version 0.1 gets its record when you run or report it."
        )
    if not found:
        raise unknown("study", name, [saved.name for saved in all_saved(store)])
    if len(found) > 1:
        names = ", ".join(saved.name for saved in found)
        raise InputError(f"{name!r} fits several studies. Choose from: {names}.")
    return found[0]


def save(plan: "Plan", is_launch: bool = True, report: Path | None = None) -> SavedStudy:
    """Add the plan's cells to its study's record. Only a launch replaces the last launch."""
    study, store = plan.study, plan.store
    cells = {
        run_key(cell, last): {"arm": cell.arm, "across": cell.across, "seed": cell.seed}
        | {"last": last.name}
        for cell, last in plan.cells
    }
    outline = {
        stage.name: {"label": stage.label, "phase": stage.phase, "epochs": stage.epochs}
        | {"parents": {role: parent.name for role, parent in stage.parents.items()}}
        for stage in with_ancestors(plan.work.goals)
    }
    launch = {
        "time": time.time(),
        "study": study.model_dump(mode="json", include={"name", "folder", "options"}),
        "bundled": study.bundled,
        "cwd": str(Path.cwd()),
        "out": str(study.options.out.resolve()),
        "cells": list(cells),
        "goals": [goal.name for goal in plan.work.goals],
    }
    folders = [f"reports/{report.name}"] if report else []
    folders += [slurm_folder(study)] if study.options.slurm is not None else []
    store.create()
    with store.lock(LOCK):
        saved = _record_of(study, plan.title, all_saved(store))
        saved.launch = launch if is_launch else saved.launch or launch
        saved.cells |= cells
        saved.outline = _parents_first(saved.outline | outline)
        saved.folders = sorted({*saved.folders, *folders})
        saved.path(store).parent.mkdir(exist_ok=True)
        write_json(saved.path(store), vars(saved))
    return saved


def run_key(cell: "Cell", last: Stage) -> str:
    return digest([cell.arm, cell.across, cell.seed, last.name])


def slurm_folder(study: "Definition") -> str:
    return f"slurm/{digest([study.name, study.preset_name, _sources(study)[0]])[:8]}"


def _record_of(study: "Definition", title: str, known: list[SavedStudy]) -> SavedStudy:
    sources, taken = _sources(study), {saved.name for saved in known}
    for saved in known:
        if saved.title == title and set(sources) & set(saved.sources):
            saved.sources = sources
            return saved
    names = (f"{title}.{number}" if number > 1 else title for number in count(1))
    return SavedStudy(next(name for name in names if name not in taken), title, sources=sources)


def _sources(study: "Definition") -> list[str]:
    """Where the file and the corpus lie: absolutely, and from `--out` in case all three move."""
    out, data = study.options.out.resolve(), Path(study.options.data).expanduser()
    paths = [*[study.folder] * (not study.bundled), *[data.resolve()] * data.exists()]
    shared = (path for path in paths if path.anchor == out.anchor)
    return [digest(list(map(str, paths))), digest([os.path.relpath(p, out) for p in shared])]


def _parents_first(outline: dict[str, Record]) -> dict[str, Record]:
    parents = {name: stage["parents"].values() for name, stage in outline.items()}
    return {name: outline[name] for name in TopologicalSorter(parents).static_order()}
