"""Where a store keeps a stage: under a key that also covers the files which its code opened.

Those files are known only once the code has run, so workers note them beside the stage. If one has
changed since, the stage gets a further key from what the files hold now.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from aac.data.corpus import Corpus
from aac.files import digest
from aac.parts.sources import content_digest
from aac.settings import Settings
from ablations.execution import format1
from ablations.execution.store import Store
from ablations.stages.planner import Planner
from ablations.stages.stage import Stage

UNKNOWN = "unknown"


class Locator:
    def __init__(self, store: Store, corpus: Corpus) -> None:
        self._store = store
        self.old_names = format1.OldNames(corpus) if store.has_format_1 else None

    def __call__(self, stage: Stage, settings: Settings) -> Stage:
        stage = self._under_old_name(stage, settings)
        identity, key = stage.identity, stage.key
        while identity.folders and (noted := self._store.opened(key)):
            paths = {label: _path(label, identity.folders) for label in noted}
            now = {label: content_digest(path) for label, path in paths.items()}
            files = identity.files | {str(paths[label]): now[label] for label in now}
            changed = {f"edited:{_short(k)}": now[k] for k in now if now[k] != noted[k]}
            identity = replace(identity, files=files, inputs=identity.inputs | changed)
            if not changed:
                break
            key = f"{stage.kind}-{digest([key, now])}"
        return replace(
            stage, key=key, name=stage.name if key == stage.key else key, identity=identity
        )

    def _under_old_name(self, stage: Stage, settings: Settings) -> Stage:
        store = self._store
        if not (self.old_names and (name := self.old_names.of(stage, settings))):
            return stage
        old = replace(stage, name=name)
        folder = store.path(old) if store.done(old) else store.draft(old)
        if store.done(stage) or not folder.exists() or format1.unfroze_too_much(stage, folder):
            return stage
        # Format 1 did not hash every file. One that is newer than the stage may have changed it.
        made = max((path.stat().st_mtime for path in folder.iterdir()), default=0)
        if any(path.stat().st_mtime > made for path in format1.unhashed_files(stage)):
            return stage
        if stage.identity.folders and not store.has_note(stage.key):
            from ablations.stages.rehearsal import files_opened

            paths = files_opened(stage)
            newer = {_label(p, stage.identity.folders) for p in paths if p.stat().st_mtime > made}
            note_opened(store, stage, paths, newer)
        return old


def planner_for(store: Store, corpus: Corpus, cache_gb: float) -> Planner:
    return Planner(corpus, Locator(store, corpus), caching=cache_gb > 0)


def note_opened(
    store: Store, stage: Stage, paths: Collection[Path], unknown: Collection[str] = ()
) -> None:
    now = {_label(path, stage.identity.folders): content_digest(path) for path in paths}
    store.note_opened(stage.key, now | dict.fromkeys(unknown, UNKNOWN))


def _label(path: Path, folders: dict[str, str]) -> str:
    """A file beside a module is named from there, so that the user's project can move."""
    for module, folder in sorted(folders.items()):
        if path.is_relative_to(folder):
            return f"{module}|{path.relative_to(folder).as_posix()}"
    return f"|{path}"


def _path(label: str, folders: dict[str, str]) -> Path:
    return Path(folders.get(label.partition("|")[0], ""), _short(label)).absolute()


def _short(label: str) -> str:
    return label.partition("|")[2]
