"""`ablations ui`: browse runs in MLflow."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from aac.errors import InputError
from ablations.cli.saved_options import OutOption


def ui(
    out: OutOption = Path("runs"),
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port. Only this machine can connect.")
    ] = 5000,
) -> None:
    """Browse runs, curves and captions in MLflow, until you press Ctrl-C."""
    from tracking import TrackingError
    from tracking.ui import dashboard

    try:
        with suppress(KeyboardInterrupt):
            dashboard(out.expanduser(), port, typer.echo)
    except TrackingError as error:
        raise InputError(str(error)) from None
