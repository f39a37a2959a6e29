"""The options of the commands that read caption files."""

from typing import Annotated

from typer import Option

ColumnsOption = Annotated[
    list[str] | None,
    Option(
        "--columns",
        metavar="ROLE=COLUMN",
        help="Name the columns, as in name=id,caption=text,prediction=output.",
    ),
]
SkipMissingOption = Annotated[
    bool, Option("--skip-missing", help="Score only the clips that all the files have.")
]
