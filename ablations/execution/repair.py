"""Finds damaged files in the store, so that what they held is made again."""

from collections.abc import Iterable

from aac.files import link
from aac.progress import console
from ablations.execution.integrity import is_whole
from ablations.execution.store import RECORD, Store
from ablations.stages.captions import Captions
from ablations.stages.kinds import with_ancestors
from ablations.stages.stage import WEIGHTS, Stage


def repair(store: Store, goals: Iterable[Stage]) -> None:
    """Set aside each finished stage behind these goals that has a missing or cut-off file."""
    stages = [stage for stage in with_ancestors(goals) if store.done(stage)]
    for stage in stages:
        if isinstance(stage, Captions) and store.done(model := stage.parents["model"]):
            copy, original = store.path(stage) / "model" / WEIGHTS, store.path(model) / WEIGHTS
            if not original.exists() and is_whole(copy):
                link(copy, original)
                console.print(f"{original} was missing, and is restored from {copy}.")
    for stage in stages:
        paths = (store.path(stage) / name for name in (RECORD, *stage.outputs))
        if damaged := next((path for path in paths if not is_whole(path)), None):
            store.set_aside(store.path(stage), damaged, keep=not stage.is_cache)
