"""`ablations report`."""

from typing import TYPE_CHECKING

from ablations.cli.study_options import takes_study

if TYPE_CHECKING:
    from ablations.api.study import Study


@takes_study
def report(study: "Study") -> None:
    """Score and report what is finished. This never trains."""
    from ablations.report import show

    show(study.report())
