"""Where runs are tracked: in a SQLite file with a folder of artifacts, or on a server."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from tracking import database
from tracking.errors import TrackingError, redact, reporting

HOST = "127.0.0.1"
PRIVATE = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",  # it would print the password too
}
TIMEOUT = "MLFLOW_HTTP_REQUEST_TIMEOUT"
UPLOAD_SECONDS = "120"
DEFAULTS = {
    TIMEOUT: "5",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # or it retries for minutes, and may make a run twice
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",  # an open connection outlives a deleted file
    "MLFLOW_CONFIGURE_LOGGING": "false",
}


class Location:
    def __init__(self, out: Path) -> None:
        url = self._url = os.environ.get("MLFLOW_TRACKING_URI", "").strip()
        scheme, _, rest = url.partition("://")
        login, _, site = rest.rpartition("@")
        self.file: Path | None = None
        if not url or url.startswith("sqlite:///"):
            self.file = Path(url.removeprefix("sqlite:///") or out / "mlflow.db").resolve()
        elif scheme not in ("http", "https"):
            shown = redact(url) if rest else redact(url).rpartition("@")[2]
            raise TrackingError(
                f"MLFLOW_TRACKING_URI is {shown!r}. Give a server as http://HOST:PORT, "
                f"a file as sqlite:///PATH, or unset it to use {out / 'mlflow.db'}."
            )
        elif set(login) & set("/?#[]\\"):  # URL parsers would quote a part of it in their errors
            raise TrackingError(
                "The password in MLFLOW_TRACKING_URI holds a character that URLs reserve. "
                "Percent-encode it, or give it as MLFLOW_TRACKING_PASSWORD."
            )
        self.name = str(self.file or redact(f"{scheme}://{site.rstrip('/')}"))
        self.artifacts = (self.file.parent if self.file else out) / "mlartifacts"
        self._lock = FileLock((self.file or out / "mlflow").with_suffix(".lock"), timeout=60)

    def site(self, port: int = 5000) -> str:
        return f"http://{HOST}:{port}/" if self.file else f"{self.name}/"

    @contextmanager
    def turn(self, repair: bool) -> Iterator[Any]:
        """Wait for other launchers, then yield an `MlflowClient` that is private and quiet."""
        os.environ.update(PRIVATE)
        logger = logging.getLogger("mlflow")
        level = logger.level
        unset = {name: value for name, value in DEFAULTS.items() if name not in os.environ}
        with reporting(self.name), self._lock, _environment(unset):
            logger.setLevel(logging.CRITICAL)
            try:
                from mlflow import MlflowClient

                if self.file and self.file.exists() and repair:
                    database.repair(self.file, self.artifacts)
                if self.file and not self.file.exists():
                    database.create(self.file)
                yield MlflowClient(database.url(self.file) if self.file else self._url)
            finally:
                logger.setLevel(level)

    def put(self, client: Any, run: str, files: Mapping[str, Path]) -> None:
        """Make these files artifacts of a run. The client would copy each model, so local
        artifacts are hard links."""
        with tempfile.TemporaryDirectory() as scratch:
            folder = self.artifacts / run / "artifacts" if self.file else Path(scratch)
            for name, file in files.items():
                target = folder / name
                target.parent.mkdir(parents=True, exist_ok=True)
                target.unlink(missing_ok=True)
                try:
                    target.hardlink_to(file.resolve())
                except OSError:
                    shutil.copyfile(file, target)
            if not self.file:
                with _environment({TIMEOUT: max(os.environ[TIMEOUT], UPLOAD_SECONDS, key=int)}):
                    client.log_artifacts(run, scratch)


@contextmanager
def _environment(variables: dict[str, str]) -> Iterator[None]:
    """Set variables for a while, so that the user's own calls of MLflow are not affected."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})
