"""`ablations check`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option


def check(
    data: Annotated[str, Argument(help="demo, clotho, or a corpus folder.")],
    more_settings: Annotated[list[str] | None, Argument(hidden=True, metavar="")] = None,
    study: Annotated[str | None, Option(help="Also check this study's weights and disk.")] = None,
    preset: Annotated[str | None, Option(help="As for run.")] = None,
    settings: Annotated[list[str] | None, Option("--set", help="As for run.")] = None,
    out: Annotated[Path, Option(help="As for run.")] = Path("runs"),
    skip_missing: Annotated[bool, Option("--skip-missing", help="As for run.")] = False,
) -> None:
    """List everything that would stop or spoil a study, before any training."""
    from aac.data.load import inspect
    from aac.errors import InputError
    from aac.metrics import METRICS, unavailable
    from ablations.cli.study_options import load_study
    from ablations.execution.plan import Plan
    from ablations.execution.preflight import preflight
    from ablations.execution.space import free_bytes

    corpus, problems, warnings = inspect(data, skip_missing)
    warnings += [f"{name} cannot be scored: {why}" for name, why in unavailable(METRICS).items()]
    for split, clips in corpus.splits.items() if corpus else ():
        minutes = sum(clip.seconds for clip in clips) / 60
        print(f"{split}: {len(clips):,} clips, {minutes:,.1f} minutes")
    print(f"disk: {free_bytes(out) / 1e9:,.1f} GB free for {out}")
    if study or settings:
        try:
            loaded = load_study(
                study or "finetune",
                more_settings,
                data,
                preset,
                out,
                settings=settings,
                skip_missing=skip_missing,
            )
            if not problems:
                plan = Plan.of(loaded)
                preflight(plan.missing(), plan.corpus, plan.store)
        except InputError as error:
            problems.append(str(error))
    for kind, lines in (("Warning", warnings), ("Problem", problems)):
        for line in lines:
            print(f"{kind}: {line}")
    if problems:
        raise typer.Exit(1)
    print("Nothing stops a study.")
