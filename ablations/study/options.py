"""What a user chooses when running a study. `ablations run --help` explains each."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from ablations.study.file import Difference, Frozen, PresetName, Seeds, Table


class Options(Frozen):
    data: str = "demo"
    preset: PresetName | None = None
    out: Path = Path("runs")
    seeds: Seeds | None = None
    set: Table = Field(default_factory=dict)
    baseline: str | None = None
    show: tuple[str, ...] = ()
    detect: Difference | None = None
    only: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    skip_missing: bool = False
    columns: dict[str, str] = Field(default_factory=dict)
    devices: tuple[str, ...] = ()
    workers: Annotated[int, Field(ge=0, le=1024)] | None = None
    cache_gb: Annotated[float, Field(ge=0)] = 50
    slurm: str | None = None
