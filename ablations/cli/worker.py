"""`ablations worker`."""

from typing import TYPE_CHECKING

import typer

from ablations.cli.study_options import takes_study

if TYPE_CHECKING:
    from ablations.api.study import Study


@takes_study
def worker(study: "Study") -> None:
    """Help to train a study that runs on another machine. Give the same options."""
    from ablations.api.run import join

    if join(study):
        raise typer.Exit(1)
