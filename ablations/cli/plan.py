"""`ablations plan`."""

from typing import TYPE_CHECKING

from ablations.cli.study_options import takes_study

if TYPE_CHECKING:
    from ablations.api.study import Study


@takes_study
def plan(study: "Study") -> None:
    """Estimate the time and disk space that a study still needs."""
    from ablations.api.forecast import show

    show(study)
