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
        int | None, typer.Option(min=1, help="Trials in all, those of earlier runs included.")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0.01, help="Start new trials for this much longer.")
    ] = None,
    per_arm: Annotated[
        bool, typer.Option("--per-arm", help="Tune each arm, with the same number of trials.")
    ] = False,
) -> None:
    """Search a study's ranges with Optuna, and write a study that tests the winner."""
    import shlex

    winner = study.search(trials, minutes, per_arm)
    options = ["--data", study.options.data, "--preset", study.preset_name]
    command = shlex.join(
        ["ablations", "run", str(winner), *options, "--out", str(study.options.out)]
    )
    print(f"Test the winner{'s' * per_arm} on fresh seeds: {command}")
