"""The options that all verbs on a study share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from studies import STUDIES

if TYPE_CHECKING:
    from ablations.api.study import Study

Many = list[str] | None


def load_study(
    study: Annotated[str, Argument(help=f"A .toml file, or one of: {', '.join(STUDIES)}.")],
    more_settings: Annotated[Many, Argument(hidden=True, metavar="")] = None,
    data: Annotated[str, Option(help="demo, clotho, or a corpus folder.")] = "demo",
    preset: Annotated[
        str | None, Option(help="small, paper or fast. By default small on demo, otherwise paper.")
    ] = None,
    out: Annotated[Path, Option(help="Folder for the store, MLflow and reports.")] = Path("runs"),
    seeds: Annotated[int | None, Option(help="Seeds per arm.")] = None,
    settings: Annotated[
        Many, Option("--set", metavar="KEY=VALUE ...", help="Change settings.")
    ] = None,
    only: Annotated[Many, Option(metavar="ARM", help="Train only these arms.")] = None,
    metrics: Annotated[Many, Option(help="Also score these, such as spice or fense.")] = None,
    baseline: Annotated[
        str | None, Option(metavar="ARM", help="Compare every other arm with this one.")
    ] = None,
    show: Annotated[
        Many, Option(metavar="COLUMN", help="The table's columns, such as cider_d,trainable.")
    ] = None,
    detect: Annotated[
        float | None, Option(help="Say how many seeds would detect a difference of this size.")
    ] = None,
    skip_missing: Annotated[
        bool, Option("--skip-missing", help="Do without clips whose audio is missing.")
    ] = False,
    columns: Annotated[
        Many, Option(metavar="ROLE=COLUMN", help="Name the corpus' columns, as in caption=text.")
    ] = None,
    devices: Annotated[Many, Option(help="cuda:0,cuda:1 or cpu. By default every GPU.")] = None,
    workers: Annotated[
        int | None, Option(help="Workers in all, or Slurm jobs. 0 waits for others to join.")
    ] = None,
    cache_gb: Annotated[float, Option(help="Disk budget for the frozen blocks' output.")] = 50,
    slurm: Annotated[
        str | None, Option(help='Submit workers with sbatch options: "partition=gpu gpus=1".')
    ] = None,
) -> "Study":
    from ablations.api.study import Study
    from ablations.study.changes import parse

    return Study.load(
        study,
        data=data,
        preset=preset,
        out=out,
        seeds=seeds,
        set=parse([*(settings or []), *(more_settings or [])]),
        only=_split(only),
        metrics=_split(metrics),
        baseline=baseline,
        show=_split(show),
        detect=detect,
        skip_missing=skip_missing,
        columns=dict(pair.partition("=")[::2] for pair in _split(columns)),
        devices=_split(devices),
        workers=workers,
        cache_gb=cache_gb,
        slurm=slurm,
    )


def takes_study(verb: Callable[..., None]) -> Callable[..., None]:
    """Give a verb the options of `load_study` in place of its first parameter."""
    shared = inspect.signature(load_study).parameters
    own = list(inspect.signature(verb).parameters.values())[1:]

    @wraps(verb)
    def command(**values: Any) -> None:
        study = load_study(**{name: values.pop(name) for name in shared})
        verb(study, **values)

    parameters = [*shared.values(), *own]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _split(values: Many) -> list[str]:
    return [part.strip() for value in values or [] for part in value.split(",") if part.strip()]
