"""`ablations search`."""

from typing import TYPE_CHECKING, Annotated

import typer

from ablations.cli.study_options import takes_study

if TYPE_CHECKING:
    from ablations.api.study import Study


@takes_study
def search(
    study: "Study",
    trials: Annotated[
        int | None, typer.Option(min=1, help="The total number of trials, including earlier ones.")
    ] = None,
    minutes: Annotated[
        float | None,
        typer.Option(min=0.01, help="Stop starting new trials after this many minutes."),
    ] = None,
    per_arm: Annotated[
        bool, typer.Option("--per-arm", help="Tune each arm, with the same number of trials.")
    ] = False,
) -> None:
    """Search for good hyperparameters, and write a study that tests the best ones."""
    import shlex

    winner = study.search(trials, minutes, per_arm)
    options = ["--data", study.options.data, "--preset", study.preset_name]
    command = shlex.join(
        ["ablations", "run", str(winner), *options, "--out", str(study.options.out)]
    )
    print(f"Test the winner{'s' * per_arm} on fresh seeds: {command}")
