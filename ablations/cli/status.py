"""`ablations status`."""

import json
import time
from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ablations.cli.saved_options import NAME, OutOption

if TYPE_CHECKING:
    from ablations.execution.saved import SavedStudy
    from ablations.execution.status import Snapshot


def status(
    study: Annotated[str | None, Argument(help=NAME)] = None,
    out: OutOption = Path("runs"),
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """List the studies, or show which cells of one study are done, running, failed or missing."""
    from ablations.execution.saved import all_saved, find, unrecorded_reports
    from ablations.execution.status import Snapshot

    store = Snapshot(out.expanduser())
    if study is not None:
        found = _describe(find(store, study), store)
        print(json.dumps(found) if as_json else _cells(found))
        return
    saved = all_saved(store)
    studies = [_describe(each, store) for each in saved]
    others = [folder.name for folder in unrecorded_reports(store, saved)]
    if as_json:
        rows = [{k: v for k, v in each.items() if k != "cells"} for each in studies]
        print(json.dumps({"studies": rows, "without_record": others}))
        return
    print(_studies(studies) if studies else f"There is no record of a study in {out}.")
    if others:
        print(f"Run or report these once, with their options, to list them: {', '.join(others)}")


def _describe(saved: "SavedStudy", store: "Snapshot") -> dict[str, Any]:
    from ablations.execution.status import STATES, cells_of

    cells = cells_of(saved, store)
    counts = Counter(cell["state"] for cell in cells)
    reports = [folder for folder in saved.folders if folder.startswith("reports/")]
    return {
        "name": saved.name,
        "launched": time.strftime("%Y-%m-%d %H:%M", time.localtime(saved.launch["time"])),
        **{state: counts[state] for state in STATES},
        "reports": [str(store.root.parent / folder) for folder in reports],
        "cells": cells,
    }


def _studies(studies: list[dict[str, Any]]) -> str:
    from ablations.execution.status import STATES

    columns = ["name", *STATES, "launched"]
    return _aligned([columns, *([str(study[name]) for name in columns] for study in studies)])


def _cells(study: dict[str, Any]) -> str:
    """Seeds of an arm that have the same to tell share a line."""
    from ablations.execution.status import STATES

    seeds = defaultdict(list)
    for cell in study["cells"]:
        place = " ".join([*map(str, cell["across"].values()), cell["arm"]])
        seeds[place, cell["state"], _detail(cell)].append(cell["seed"])
    rows = [[place, _numbers(group), *rest] for (place, *rest), group in seeds.items()]
    counts = ", ".join(f"{study[state]} {state}" for state in STATES if study[state])
    table = _aligned([["arm", "seeds", "state", ""], *rows])
    return "\n".join(
        [f"{study['name']}: {counts}", table, *map("Report: {}".format, study["reports"])]
    )


def _detail(cell: dict[str, Any]) -> str:
    if cell["state"] == "failed":
        return f"{cell['stage']}: {cell['error']}" + f" (see {cell['log']})" * bool(cell["log"])
    if cell["state"] != "running":
        return ""
    far = f"epoch {cell['epoch']} of {cell['epochs']}" if cell["epoch"] else f"{cell['share']:.0%}"
    if cell["seconds_left"] is not None:
        far += f", about {timedelta(seconds=round(cell['seconds_left']))} left in this stage"
    return f"{cell['stage']} on {cell['host']} {cell['device']}: {far}"


def _numbers(seeds: list[int]) -> str:
    in_a_row = len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1
    return f"{seeds[0]}-{seeds[-1]}" if in_a_row else ",".join(map(str, seeds))


def _aligned(rows: list[list[str]]) -> str:
    """Rich's own table would be slow for 1,000 rows, and would cut the paths of logs."""
    from rich.cells import cell_len, set_cell_size

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(set_cell_size, row, widths)).rstrip() for row in rows)
