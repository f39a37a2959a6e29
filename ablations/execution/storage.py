"""Optuna's database: a SQLite file under `--out`, or the server in OPTUNA_STORAGE."""

import os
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


def address(out: Path) -> str:
    return os.environ.get("OPTUNA_STORAGE") or _sqlite(out / "optuna.db")


def _sqlite(path: Path) -> str:
    escaped = path.resolve().as_posix().replace("%", "%25").replace("?", "%3F")
    return f"sqlite:///{escaped}"


def open_study(store: Store, name: str, direction: Literal["minimize", "maximize"]) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    out = store.root.parent
    with store.lock(LOCK):
        if not os.environ.get("OPTUNA_STORAGE") and not (out / "optuna.db").exists():
            with replacing(out / "optuna.db") as scratch:  # a half-made database would not open
                RDBStorage(_sqlite(scratch)).engine.dispose()
        return optuna.create_study(
            storage=_connect(address(out)),
            study_name=name,
            direction=direction,
            load_if_exists=True,
        )


def _connect(url: str) -> RDBStorage:
    wait = {"timeout": 60} if url.startswith("sqlite") else {"connect_timeout": 10}
    try:
        return RDBStorage(url, engine_kwargs={"pool_pre_ping": True, "connect_args": wait})
    except Exception as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise InputError(redact(f"Cannot open Optuna's storage {url}: {cause}")) from None
