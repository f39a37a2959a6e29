"""`ablations cancel`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ablations.cli.saved_options import NAME, OutOption


def cancel(study: Annotated[str, Argument(help=NAME)], out: OutOption = Path("runs")) -> None:
    """Cancel a study's Slurm jobs. Run the study again to resume it."""
    from ablations.execution import slurm
    from ablations.execution.saved import find
    from ablations.execution.store import Store

    saved = find(store := Store(out.expanduser()), study)
    if jobs := slurm.cancel(saved.slurm_folders(out.expanduser())):
        print(f"Cancelled Slurm jobs {', '.join(jobs)}. Their checkpoints are kept.")
    else:
        hint = " To stop it, press Ctrl-C where it runs." * saved.is_launched(store)
        print(f"{saved.name} has no Slurm jobs that wait or run.{hint}")
