"""MLflow's web interface, served from this process on loopback."""

import logging
import os
import socket
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tracking import database
from tracking.errors import TrackingError
from tracking.launch import LATEST, page
from tracking.location import HOST, Location

LEAN = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def dashboard(out: Path, port: int, show: Callable[[str], None]) -> None:
    """Show a link per study. Then serve them until interrupted, unless a server already does."""
    location, pages = Location(out), {}
    if not location.file or location.file.exists():
        with location.turn(repair=True) as client:
            pages = _pages(client)
    if not pages:
        raise TrackingError(
            f"No runs in {location.name}. Run a study first, or name its folder with --out."
        )
    links = "\n".join(f"{name}: {location.site(port)}{pages[name]}" for name in sorted(pages))
    if not location.file:
        return show(links)
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        why = os.strerror(error.errno or 0)
        raise TrackingError(f"Port {port} is not free ({why}). Give another with --port.") from None
    with listener:
        server = _server(database.url(location.file), lambda: next(iter(_pages(client).values())))
        show(links)
        server.run([listener])


def _pages(client: Any) -> dict[str, str]:
    """The page of each study's last launch, the newest study first."""
    studies = client.search_experiments(filter_string=f"tags.`{LATEST}` != ''")
    return {study.name: page(study.experiment_id, study.tags[LATEST]) for study in studies}


def _server(url: str, home: Callable[[], str]) -> Any:
    """MLflow's own application, with ui.js added to its page."""
    os.environ.update(LEAN)
    warnings.filterwarnings("ignore", module="mlflow")
    import uvicorn
    from flask import request
    from mlflow.server import app, fastapi_app, handlers

    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # it logs each feature that is off
    handlers.initialize_backend_stores(url, url)
    index = Path(app.static_folder, "index.html").read_text("utf-8")
    script = Path(__file__).with_suffix(".js").read_text("utf-8")

    @app.before_request
    def front_page() -> str | None:
        if request.path != "/":
            return None
        return index.replace("<head>", f"<head><script>{script.replace('$HOME', home())}</script>")

    # Its start-up tasks would talk to Docker, and a graceful stop would wait for open tabs.
    options: Any = {"lifespan": "off", "timeout_graceful_shutdown": 1, "log_level": "critical"}
    return uvicorn.Server(uvicorn.Config(fastapi_app.create_fastapi_app(app), **options))
