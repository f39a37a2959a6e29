"""`ablations ui`: browse runs in MLflow."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from aac.errors import InputError


def ui(
    out: Annotated[Path, typer.Option(help="The folder that studies wrote to.")] = Path("runs"),
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on 127.0.0.1.")] = 5000,
) -> None:
    """Print a link to each study's runs, and serve the MLflow UI until you press Ctrl-C."""
    from tracking import TrackingError
    from tracking.ui import dashboard

    try:
        with suppress(KeyboardInterrupt):
            dashboard(out.expanduser(), port, typer.echo)
    except TrackingError as error:
        raise InputError(str(error)) from None
