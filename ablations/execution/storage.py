"""Optuna's database: a SQLite file under `--out`, or the server in OPTUNA_STORAGE."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Literal

import optuna
from optuna.storages import RDBStorage

from aac.errors import InputError
from aac.files import replacing
from ablations.execution.store import Store
from tracking import redact

LOCK = "optuna"
"""Held for every change to the database, which makes SQLite safe for many workers."""
SEARCHES, QUEUE = "optuna.db", "store/queue.db"
"""Files under `--out`. The queue has its own, so that optuna-dashboard shows only the searches."""


def _sqlite(path: Path) -> str:
    escaped = path.resolve().as_posix().replace("%", "%25").replace("?", "%3F")
    return f"sqlite:///{escaped}"


def open_study(
    store: Store, name: str, direction: Literal["minimize", "maximize"], file: str = SEARCHES
) -> optuna.Study:
    with store.lock(LOCK):
        storage = _open(store, file)
        return optuna.create_study(
            storage=storage, study_name=name, direction=direction, load_if_exists=True
        )


def study_names(store: Store) -> list[str]:
    with store.lock(LOCK):
        return optuna.get_all_study_names(_open(store, SEARCHES))


def _open(store: Store, file: str) -> RDBStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    if url := os.environ.get("OPTUNA_STORAGE"):
        return _connect(url)
    path = store.root.parent / file
    if path.exists() and not _is_whole(path):
        store.set_aside(path, path)
    if not path.exists():
        Path(f"{path}-journal").unlink(missing_ok=True)
        with replacing(path) as scratch:  # A half-made database would not open.
            RDBStorage(_sqlite(scratch)).engine.dispose()
    return _connect(_sqlite(path))


def _is_whole(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            verdict = database.execute("PRAGMA quick_check").fetchone()
    except sqlite3.OperationalError:  # It is locked or may not be read, which is no damage.
        return True
    except sqlite3.DatabaseError:
        return False
    return verdict == ("ok",) and path.stat().st_size > 0


def _connect(url: str) -> RDBStorage:
    wait = {"timeout": 60} if url.startswith("sqlite") else {"connect_timeout": 10}
    try:
        return RDBStorage(url, engine_kwargs={"pool_pre_ping": True, "connect_args": wait})
    except Exception as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(redact(f"Cannot open Optuna's storage {url}: {cause}")) from None
