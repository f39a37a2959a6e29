"""The options that all verbs on a study share."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ablations.execution.breakpoints import no_breakpoints
from studies import STUDIES

if TYPE_CHECKING:
    from ablations.api.study import Study

Many = list[str] | None
WHICH, REPORT, WHERE = "Which cells", "What the report shows", "Where it runs"
STUDY = (
    f"A .toml file, a bundled study ({', '.join(STUDIES)}), or a name from `ablations status`, "
    "which uses the options of its last run."
)


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


def study_options(
    study: Annotated[str, Argument(help=STUDY)],
    more_settings: Annotated[Many, Argument(hidden=True, metavar="")] = None,
    data: Annotated[
        str | None, _option(WHICH, "The corpus: demo (the default), clotho, or a folder.")
    ] = None,
    preset: Annotated[
        str | None,
        _option(WHICH, "small, paper or fast. The default is small on demo, and otherwise paper."),
    ] = None,
    seeds: Annotated[int | None, _option(WHICH, "The number of seeds for each arm.")] = None,
    settings: Annotated[
        Many, _option(WHICH, "Change settings for all arms.", "--set", metavar="KEY=VALUE ...")
    ] = None,
    only: Annotated[Many, _option(WHICH, "Train only these arms.", metavar="ARM")] = None,
    skip_missing: Annotated[
        bool, _option(WHICH, "Skip clips whose audio is missing.", "--skip-missing")
    ] = False,
    columns: Annotated[
        Many,
        _option(WHICH, "Name the corpus' columns, as in caption=text.", metavar="ROLE=COLUMN"),
    ] = None,
    metrics: Annotated[Many, _option(REPORT, "Further metrics, such as spice or fense.")] = None,
    baseline: Annotated[
        str | None, _option(REPORT, "Compare every other arm with this one.", metavar="ARM")
    ] = None,
    show: Annotated[
        Many, _option(REPORT, "The table's columns, such as cider_d,trainable.", metavar="COLUMN")
    ] = None,
    detect: Annotated[
        float | None, _option(REPORT, "Say how many seeds would detect a difference of this size.")
    ] = None,
    out: Annotated[
        Path, _option(WHERE, "The folder for models, reports and MLflow's data.")
    ] = Path("runs"),
    devices: Annotated[
        Many, _option(WHERE, "The devices, such as cuda:0,cuda:1 or cpu. The default is every GPU.")
    ] = None,
    workers: Annotated[
        int | None,
        _option(WHERE, "The number of workers or Slurm jobs. With 0, other machines train."),
    ] = None,
    cache_gb: Annotated[
        float | None,
        _option(WHERE, "GB of disk for caching the frozen blocks' output. The default is 50."),
    ] = None,
    slurm: Annotated[
        str | None,
        _option(
            WHERE, 'Submit Slurm jobs with these sbatch options, as in "partition=gpu gpus=1".'
        ),
    ] = None,
) -> tuple[str, dict[str, Any]]:
    """The study's name, and the options that were given."""
    from ablations.study.changes import parse

    lists = {"only": only, "metrics": metrics, "show": show, "devices": devices}
    options: dict[str, Any] = {
        **{"data": data, "preset": preset, "out": out, "seeds": seeds, "baseline": baseline},
        **{"detect": detect, "workers": workers, "cache_gb": cache_gb, "slurm": slurm},
        **{name: comma_separated(values) or None for name, values in lists.items()},
        "set": parse([*(settings or []), *(more_settings or [])]) or None,
        "skip_missing": skip_missing or None,
        "columns": dict(pair.partition("=")[::2] for pair in comma_separated(columns)) or None,
    }
    return study, {name: value for name, value in options.items() if value is not None}


def load_study(*arguments: Any, for_report: bool = False, **options: Any) -> "Study":
    """Takes what `study_options` takes."""
    from ablations.api.reopen import load_or_reopen

    return load_or_reopen(*study_options(*arguments, **options), for_report)


def takes_study(verb: Callable[..., None]) -> Callable[..., None]:
    """Give a verb the parameters of `study_options` in place of its first parameter."""
    shared = inspect.signature(study_options).parameters
    own = list(inspect.signature(verb).parameters.values())[1:]

    @wraps(verb)
    def command(**values: Any) -> None:
        options = {name: values.pop(name) for name in shared}
        study = load_study(**options, for_report=verb.__name__ == "report")
        with nullcontext() if values.get("debug") else no_breakpoints():
            verb(study, **values)

    parameters = [*own, *shared.values()]
    parameters.sort(key=lambda parameter: parameter.name != "study")
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def comma_separated(values: Many) -> list[str]:
    return [part.strip() for value in values or [] for part in value.split(",") if part.strip()]
