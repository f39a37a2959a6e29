"""What MLflow should show of one cell or trial, and the forms of it that MLflow accepts."""

import hashlib
import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from tracking.errors import redact

State = Literal["scheduled", "running", "done", "failed", "stopped"]
NAME_LENGTH = 250
VALUE_LENGTH = 6000
OURS = "mlflow.ablations."
"""The prefix of our bookkeeping tags. The UI hides tags that start with `mlflow.`."""


@dataclass(frozen=True)
class Run:
    key: str
    """Identifies the run within its experiment, from launch to launch."""
    name: str
    state: State
    params: dict[str, Any] = field(default_factory=dict)
    """A param keeps the first value that it was given."""
    tags: dict[str, Any] = field(default_factory=dict)
    curves: list[dict[str, float]] = field(default_factory=list)
    """Row i is step i + 1. Its `finished`, if it has one, is its time in seconds since 1970."""
    scores: dict[str, float] = field(default_factory=dict)
    captions: Callable[[], Sequence[Mapping[str, Any]]] = list
    """Gives a row per clip. It is called only when a finished run is written."""
    files: dict[str, Path] = field(default_factory=dict)
    """Artifact path -> file or folder."""
    started: float | None = None
    """When the work began, in seconds since 1970."""
    seconds: float = 0.0
    """How long the work took, without any waiting."""

    @cached_property
    def fingerprint(self) -> str:
        """Changes when there is something to write."""
        shown = [self.name, self.state, self.params, self.tags, self.curves, self.scores]
        return digest([shown, self.seconds, stamp(artifacts(self.files))])


def artifacts(paths: Mapping[str, Path]) -> dict[str, Path]:
    """Artifact path -> file, with each folder replaced by its files."""
    return {
        legal_path(Path(name, file.relative_to(path)).as_posix()): file
        for name, path in paths.items()
        for file in [path, *sorted(path.rglob("[!.]*"))]
        if file.is_file()
    }


def stamp(files: Mapping[str, Path]) -> str:
    return digest({name: [f.stat().st_size, f.stat().st_mtime] for name, f in files.items()})


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def legal_name(name: str) -> str:
    """A name that MLflow accepts. A changed name gets a hash, so that two never become one."""
    if re.fullmatch(r"\w[\w. -]*(/\w[\w. -]*)*", name) and len(name) <= NAME_LENGTH:
        return name
    return re.sub(r"\W", "_", redact(name))[: NAME_LENGTH - 7] + "_" + digest(name)[:6]


def legal_path(path: str) -> str:
    """An artifact path that stays in its run. Servers refuse `#`, which clips' names may hold."""
    parts = re.sub(r"[^\w .,()/-]", "_", path).lstrip(" ").split("/")
    return "/".join(part.rstrip(". ") or "_" for part in parts)


def legal_text(value: Any, length: int = VALUE_LENGTH) -> str:
    """A value as text that any database takes: no password, and an ellipsis where it was cut."""
    text = redact(str(value)).replace("\0", "").encode(errors="replace").decode()
    return text if len(text) <= length else f"{text[: length // 2 - 1]}…{text[-(length // 2) :]}"


def legal(values: Mapping[str, Any]) -> dict[str, str]:
    return {legal_name(name): legal_text(value) for name, value in values.items()}
