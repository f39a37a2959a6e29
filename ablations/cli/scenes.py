"""`ablations scenes`."""

from pathlib import Path
from typing import Annotated

import typer

from aac.errors import InputError


def scenes(
    out: Annotated[Path, typer.Argument(help="A new or empty folder for the corpus.")],
    bank: Annotated[
        Path | None,
        typer.Option(help="Recordings to mix, in one folder per class. The default is synthetic."),
    ] = None,
    clips: Annotated[
        int, typer.Option(min=3, max=100_000, help="The number of clips, over all three splits.")
    ] = 1680,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same corpus.")] = 0,
) -> None:
    """Make a corpus with captions by mixing labelled sounds."""
    from aac.data.bank import read_bank
    from aac.data.demo import synthesise
    from aac.data.folders import build
    from aac.data.scenes import compose

    def fill(folder: Path) -> None:
        if bank is None:
            synthesise(folder, seed, clips)
        else:
            compose(folder, read_bank(bank, seed), seed, clips)

    if not build(out, fill):
        raise InputError(f"{out} already exists and is not empty. Name a new folder.")
    typer.echo(f"Wrote {clips} scenes to {out}. Use them with --data.")
