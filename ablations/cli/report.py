"""`ablations report`."""

from typing import TYPE_CHECKING

from ablations.cli.study_options import takes_study

if TYPE_CHECKING:
    from ablations.api.study import Study


@takes_study
def report(study: "Study") -> None:
    """Score what is finished and write the report. This never trains.

    If you give no option from "Which cells", it uses the options of the study's last run.
    """
    from ablations.report import show

    show(study.report())
