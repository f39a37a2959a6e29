"""Why cells that a study had before are computed again."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from aac.files import digest, file_digest, read_json, write_json
from ablations.execution.plan import Plan

SHOWN = 4


def remember(plan: Plan) -> None:
    """Keep what each arm's keys were made from, for the next launch to compare with."""
    plan.store.create()
    _path(plan).parent.mkdir(exist_ok=True)
    if (both := _before(plan) | _inputs(plan)) != _before(plan):
        write_json(_path(plan), both)


def reasons(plan: Plan) -> list[str]:
    """A line for each set of changes since the last launch, with the arms that it affects."""
    before, now = _before(plan), _inputs(plan)
    unfinished = dict.fromkeys(c.place for c, last in plan.cells if not plan.store.done(last))
    places = defaultdict(list)
    for place in (place for place in unfinished if place in before):
        if found := list(dict.fromkeys(_changes(before[place], now[place]))):
            places[_some(found, "; ")].append(place)
    return [f"Running again for {_some(arms, ', ')}: {why}." for why, arms in places.items()]


def _changes(before: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    for name, value in now.items():
        kind, colon, what = name.partition(":")
        if value == before.get(name) or (name not in before and kind != "edited"):
            continue
        if not colon:
            yield f"{name}: {_brief(before[name])} -> {_brief(value)}"
        elif kind in ("audio", "captions"):
            yield f"the {kind} of the {what} split changed"
        else:
            yield f"{what.rpartition(':')[2]} was {'edited' if '.py' in what else 'changed'}"
    for name in now.keys() ^ before.keys():
        if name.endswith(".kind"):  # An entry of a table, such as a loss term.
            yield f"{name.removesuffix('.kind')} was {'added' if name in now else 'removed'}"


def _inputs(plan: Plan) -> dict[str, dict[str, Any]]:
    one_seed = {cell.place: (cell, last) for cell, last in plan.cells}
    return {
        place: {k: v for k, v in last.all_inputs().items() if ":" in k and "(" not in k}
        | {k: v for k, v in cell.settings.flat().items() if not k.startswith("metrics.")}
        | {f"file:{path.name}": file_digest(path) for path in cell.settings.encoder.files()}
        for place, (cell, last) in one_seed.items()
    }


def _before(plan: Plan) -> dict[str, dict[str, Any]]:
    with suppress(OSError, ValueError):
        return read_json(_path(plan))
    return {}


def _path(plan: Plan) -> Path:
    return plan.store.root / "inputs" / f"{digest(plan.title)}.json"


def _some(items: list[str], separator: str) -> str:
    more = [f"and {len(items) - SHOWN} more"] if len(items) > SHOWN else []
    return separator.join(items[:SHOWN] + more)


def _brief(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
