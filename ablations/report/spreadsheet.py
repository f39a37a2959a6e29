"""CSV files that are safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from aac.files import replacing

NAME = re.compile(r"-[\w .-]*")
"""A name such as -0Gj8-vB1q4.wav. A spreadsheet cannot run it, so it is written as it is."""


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    """Write `frame` without its index. Text that would run as a formula gets a leading '."""
    safe = frame.apply(
        lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(_as_text)
    )
    with replacing(path) as scratch:
        safe.rename(columns=_as_text).to_csv(scratch, index=False, lineterminator="\r\n")


def _as_text(value: Any) -> Any:
    formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if formula and not NAME.fullmatch(value) else value
