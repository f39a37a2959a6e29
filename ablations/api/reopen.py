"""A study that has run, loaded again by its name with the options of its last launch."""

import os
from pathlib import Path
from typing import Any

from aac.progress import console
from ablations.api.study import Study
from ablations.execution.saved import SavedStudy, find, matching
from ablations.execution.store import Store
from ablations.study.options import Options
from studies import STUDIES

DEFINING = {"data", "preset", "seeds", "set", "only", "columns", "skip_missing"}
"""The options that decide which cells a study has."""
OF_THE_MACHINE = {"devices", "workers", "slurm"}


def load_or_reopen(name: str, given: dict[str, Any], for_report: bool) -> Study:
    """`given` are the options on the command line.

    A study's file or a bundled study starts from the default options. For a report it
    starts from those of its last launch, unless `given` says which cells are meant.
    """
    is_file = name in STUDIES or Path(name).expanduser().is_file()
    if is_file and (not for_report or DEFINING & given.keys()):
        return Study.load(name, **given)
    store = Store(given.get("out", Options().out).expanduser())
    found = matching(store, name)
    if not found:
        return Study.load(name, **given)
    on_demo = [saved for saved in found if saved.title == f"{saved.file.stem}-demo-small"]
    if is_file and len(on_demo) == 1 < len(found):  # That is what the default options mean.
        console.print(f"{name} also ran as: {', '.join(s.name for s in found if s not in on_demo)}")
        found = on_demo
    saved = found[0] if len(found) == 1 else find(store, name)
    # `--only` narrows one launch and its report. The next launch is of all arms again.
    study = _reopen(saved, store.root.parent, given if for_report else {"only": ()} | given)
    console.print(f"With the options of its last run, this is: {_words(study)}")
    return study


def _words(study: Study) -> str:
    from ablations.report.advice import command

    return command(study).removeprefix("ablations run ")


def _reopen(saved: SavedStudy, out: Path, given: dict[str, Any]) -> Study:
    """This enters the folder of the last launch, as its paths and code may be relative to it."""
    before, now = saved.launch["study"]["options"], out.resolve()
    if (cwd := saved.locate(saved.launch["cwd"], now)).is_dir() and cwd != Path.cwd():
        data = Path(given.get("data", "")).expanduser()
        given = given | ({"data": data.resolve()} if "data" in given and data.exists() else {})
        os.chdir(cwd)
        out = now
    options = {name: value for name, value in before.items() if name not in OF_THE_MACHINE}
    options |= given | {"out": out, "set": before["set"] | given.get("set", {})}
    options["metrics"] = [*before["metrics"], *given.get("metrics", [])]
    file = saved.file.stem if saved.launch["bundled"] else saved.locate(saved.file, now)
    return Study.load(file, **options)
