"""`ablations check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ablations.cli.table_options import ColumnsOption

if TYPE_CHECKING:
    from ablations.api.study import Study


def check(
    data: Annotated[str, Argument(help="The corpus: demo, clotho, or a folder.")],
    more_settings: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    study: Annotated[
        str | None, Option(help="Also check this study, and download its weights.")
    ] = None,
    preset: Annotated[str | None, Option(help="The study's preset: small, paper or fast.")] = None,
    settings: Annotated[
        list[str] | None, Option("--set", help="Change the study's settings.")
    ] = None,
    out: Annotated[Path, Option(help="The folder whose free disk space is checked.")] = Path(
        "runs"
    ),
    skip_missing: Annotated[
        bool, Option("--skip-missing", help="Skip clips whose audio is missing.")
    ] = False,
    columns: ColumnsOption = None,
) -> None:
    """Find problems in a corpus or a study, before any training."""
    from aac.data.columns import parse
    from aac.data.load import inspect
    from aac.errors import InputError
    from aac.metrics import METRICS, unavailable
    from ablations.cli.study_options import load_study
    from ablations.execution.space import free_bytes

    corpus, problems, warnings = inspect(data, skip_missing, parse(columns))
    warnings += [f"{name} cannot be scored: {why}" for name, why in unavailable(METRICS).items()]
    for split, clips in corpus.splits.items() if corpus else ():
        minutes = sum(clip.seconds for clip in clips) / 60
        print(f"{split}: {len(clips):,} clips, {minutes:,.1f} minutes")
    if corpus:
        print(corpus.split_source)
    print(f"disk: {free_bytes(out) / 1e9:,.1f} GB free for {out}")
    if study or settings:
        try:
            loaded = load_study(
                study or "finetune",
                more_settings,
                data=data,
                preset=preset,
                out=out,
                settings=settings,
                skip_missing=skip_missing,
                columns=columns,
            )
            if not problems:
                _preflight(loaded)
        except InputError as error:
            problems.append(str(error))
    for kind, lines in (("Warning", warnings), ("Problem", problems)):
        for line in lines:
            print(f"{kind}: {line}")
    if problems:
        raise typer.Exit(1)
    print("Nothing stops a study.")


def _preflight(loaded: "Study") -> None:
    from ablations.execution.breakpoints import no_breakpoints
    from ablations.execution.plan import Plan
    from ablations.execution.preflight import preflight

    plan = Plan.of(loaded)
    with no_breakpoints():
        preflight(plan.missing(), plan.corpus, plan.store)
