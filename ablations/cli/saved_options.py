"""The options of the commands that act on studies which have run."""

from pathlib import Path
from typing import Annotated

from typer import Option

NAME = "The study's file, or its name as `ablations status` lists it."
OutOption = Annotated[
    Path, Option(help="The folder that holds the studies, as given to `run --out`.")
]
