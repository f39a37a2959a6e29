"""The `ablations` command. Each verb imports what it needs when it runs, so `--help` is quick."""

import sys
from importlib import import_module

import typer

from aac.errors import InputError
from aac.runtime.garbage import collect_rarely
from ablations.execution import stopping

VERBS = (
    *("run", "plan", "status", "report", "cancel", "delete", "search", "worker", "check"),
    *("caption", "score", "compare", "scenes", "store", "ui"),
)

app = typer.Typer(
    help="Ablation studies for audio captioning. Start with: ablations run finetune\n\n"
    "An arm is one variant of the model. A cell is one arm with one seed. "
    "A stage is one step towards a cell, such as training or captioning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for verb in VERBS:
    app.command(verb)(getattr(import_module(f"ablations.cli.{verb}"), verb))


def main() -> None:
    collect_rarely()
    stopping.listen()
    try:
        app()
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
