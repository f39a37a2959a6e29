"""`ablations run`."""

from typing import TYPE_CHECKING

import typer

from ablations.cli.study_options import takes_study

if TYPE_CHECKING:
    from ablations.api.study import Study


@takes_study
def run(study: "Study") -> None:
    """Run a study and report on it. Running again resumes."""
    from ablations.report import show

    results = study.run()
    show(results)
    if any(cell.state != "done" for cell in results.cells):
        raise typer.Exit(1)
