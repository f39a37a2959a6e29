"""`ablations score`: anyone's predictions against their references."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from aac.errors import InputError
from ablations.cli.table_options import ColumnsOption, SkipMissingOption


def score(
    predictions: Annotated[
        Path, typer.Argument(help="A table of file_name and caption_predicted.")
    ],
    references: Annotated[Path, typer.Argument(help="A table of reference captions.")],
    metrics: Annotated[
        str | None,
        typer.Option(
            help="Separate them with commas. The default is bleu_1 to bleu_4, rouge_l, meteor, "
            "cider_d, spice and spider. You can also choose fense and spider_fl."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    per_clip: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each clip's scores to this CSV.")
    ] = None,
    skip_missing: SkipMissingOption = False,
    columns: ColumnsOption = None,
) -> None:
    """Score predicted captions against references."""
    from aac.data.columns import parse
    from aac.data.tables import read_matched
    from aac.metrics import METRICS, Scorer, unavailable

    matched = read_matched(references, [predictions], parse(columns), skip_missing)
    clips, captions = matched.references, matched.predictions[predictions]
    if per_clip:
        _check_target(per_clip, [predictions, references])
    for note in matched.notes:
        typer.echo(note, err=True)

    asked = METRICS if metrics is None else _named(metrics)
    required = metrics is not None
    with Scorer(list(clips.values()), names=list(clips)) as scorer:
        names = _without(asked, unavailable(asked, len(clips)), required)
        names = _without(names, scorer.prepare_all(names), required)
        scores, reasons = scorer.score_all(captions, names)
        _without(names, reasons, required)

    if as_json:
        typer.echo(json.dumps({name: found.corpus for name, found in scores.items()}))
    else:
        for name in asked:
            value = f"{scores[name].corpus:.4f}" if name in scores else "not scored"
            typer.echo(f"{name:<10} {value}")
    if per_clip:
        table = {"file_name": list(clips), "caption_predicted": captions}
        _write_clips(per_clip, table | {name: found.clips for name, found in scores.items()})


def _without(names: Sequence[str], reasons: dict[str, str], required: bool) -> list[str]:
    """Leave out the metrics that cannot be scored, and say why. Stop if the user asked for one."""
    for reason in dict.fromkeys(reasons.values()):
        which = ", ".join(name for name in reasons if reasons[name] == reason)
        if required:
            raise InputError(f"Cannot score {which}. {reason}")
        typer.echo(f"Not scored: {which}. {reason}", err=True)
    return [name for name in names if name not in reasons]


def _named(metrics: str) -> tuple[str, ...]:
    from aac.metrics import EXTRAS, METRICS

    names = metrics.lower().replace("-", "_").replace(",", " ").split()
    if not names:
        raise InputError(f"--metrics is empty. Choose from: {', '.join(METRICS + EXTRAS)}.")
    return tuple(dict.fromkeys(names))


def _check_target(path: Path, inputs: list[Path]) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"--per-clip {path} must name a file in a folder that exists.")
    if path.exists() and any(map(path.samefile, inputs)):
        raise InputError(f"--per-clip {path} would overwrite an input. Give another name.")


def _write_clips(path: Path, columns: dict[str, Any]) -> None:
    import pandas as pd

    from ablations.report.spreadsheet import write_csv

    try:
        write_csv(path, pd.DataFrame(columns))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
