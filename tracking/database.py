"""The three things that MLflow's client cannot do for its SQLite file: create it safely, notice
that it is damaged, and follow it to another folder."""

import sqlite3
import sys
import uuid
from contextlib import closing
from pathlib import Path

from tracking.run import OURS

MOVED = f"""SELECT experiment_id FROM experiments JOIN experiment_tags USING (experiment_id)
    WHERE key = '{OURS}study' AND artifact_location != :root"""
MOVES = (
    f"""UPDATE runs SET artifact_uri = :root || '/' || run_uuid || '/artifacts'
    WHERE experiment_id IN ({MOVED})
    AND run_uuid IN (SELECT run_uuid FROM tags WHERE key = '{OURS}key')""",
    f"UPDATE experiments SET artifact_location = :root WHERE experiment_id IN ({MOVED})",
)


def url(database: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=database.as_posix()).render_as_string()


def create(database: Path) -> None:
    """Build it under another name, because a database killed half-way never opens again."""
    from mlflow import MlflowClient

    for leftover in database.parent.glob(".mlflow-*.new*"):
        leftover.unlink()
    scratch = database.with_name(f".mlflow-{uuid.uuid4().hex}.new")
    MlflowClient(url(scratch)).search_experiments()
    Path(f"{database}-journal").unlink(missing_ok=True)
    scratch.replace(database)


def repair(database: Path, artifacts: Path) -> None:
    """Set a damaged file aside. In a sound one, correct the absolute paths of the artifacts."""
    with closing(sqlite3.connect(database, timeout=20)) as connection, connection:
        if _is_sound(database, connection):
            for move in MOVES:
                connection.execute(move, {"root": artifacts.as_uri()})
            return
    if database.name != "mlflow.db":  # a mistyped MLFLOW_TRACKING_URI may name any file
        raise sqlite3.DatabaseError("this file is damaged, or it is not a database")
    aside = database.rename(f"{database}.damaged-{uuid.uuid4().hex[:6]}")
    note = "Each study fills a new one from the store when you run or report it."
    print(f"{database} was damaged, and is now {aside.name}. {note}", file=sys.stderr)


def _is_sound(database: Path, connection: sqlite3.Connection) -> bool:
    try:
        verdict = connection.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.OperationalError:  # locked or unreadable, which is not damage
        raise
    except sqlite3.DatabaseError:
        return False
    return verdict == ("ok",) and database.stat().st_size > 0
