"""`ablations run`."""

import sys
import traceback
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from aac.errors import InputError
from ablations.cli.study_options import Many, comma_separated, takes_study

if TYPE_CHECKING:
    from ablations.api.study import Study

DEBUG = "Train in this terminal, so that print and breakpoint() work. Stop at the first error."
REDO = "Train this arm again, except for the stages that it shares with other arms."


@takes_study
def run(
    study: "Study",
    debug: Annotated[bool, Option("--debug", help=DEBUG)] = False,
    redo: Annotated[Many, Option(metavar="ARM", help=REDO)] = None,
) -> None:
    """Train and score a study, and write its report. Run it again to resume it."""
    from ablations.report import show

    try:
        results = study.run(debug, comma_separated(redo))
    except Exception as error:
        if not debug or isinstance(error, InputError):
            raise
        _post_mortem(error)
        raise typer.Exit(1) from None
    show(results)
    if any(cell.state != "done" for cell in results.cells):
        raise typer.Exit(1)


def _post_mortem(error: Exception) -> None:
    import bdb
    import pdb

    if not isinstance(error, bdb.BdbQuit):  # The user has just left the debugger.
        traceback.print_exception(error)
        if sys.stdin.isatty():
            pdb.post_mortem(error.__traceback__)
