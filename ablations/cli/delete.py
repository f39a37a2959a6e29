"""`ablations delete`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from aac.errors import InputError
from ablations.cli.saved_options import NAME, OutOption


def delete(
    study: Annotated[str, Argument(help=NAME)],
    out: OutOption = Path("runs"),
    models: Annotated[
        bool, Option("--models", help="Delete only its models and checkpoints. Keep its results.")
    ] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
) -> None:
    """Delete a study, or only its models. What other studies use is kept."""
    from ablations.api.deletion import Deletion

    deletion = Deletion.of(out.expanduser(), study, models)
    print("\n".join(deletion.describe()), flush=True)
    if deletion.is_empty:
        return
    if not yes:
        print("Delete? [y/N] ", end="", flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise InputError("Nothing was deleted. To delete, answer y or add --yes.")
    deletion.carry_out()
    typer.echo("Deleted.")
