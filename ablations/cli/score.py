"""`ablations score`: anyone's predictions against their references."""

import json
from pathlib import Path
from typing import Annotated

import typer

from aac.errors import InputError
from aac.metrics import EXTRAS, METRICS, Scorer, unavailable
from aac.metrics.registry import engines
from aac.metrics.score import Score

ONE_CLIP = "CIDEr-D is always 0 for a single clip, as it weighs words by their rarity among clips."


def score(
    predictions: Annotated[Path, typer.Argument(help="CSV of file_name,caption_predicted.")],
    references: Annotated[Path, typer.Argument(help="CSV or JSON Lines of reference captions.")],
    metrics: Annotated[
        str | None,
        typer.Option(
            help=f"Comma-separated. By default {', '.join(METRICS)}. Also: {', '.join(EXTRAS)}."
        ),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print {metric: value}.")] = False,
    per_clip: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each clip's scores to this CSV.")
    ] = None,
) -> None:
    """Score predicted captions against references."""
    from rich.console import Console

    from aac.data.tables import match, read_predictions, read_references

    clips = read_references(references)
    captions = match(read_predictions(predictions), clips)
    if per_clip:
        _check_target(per_clip, [predictions, references])
    asked = METRICS if metrics is None else _named(metrics)
    unscored = unscorable(asked, len(clips))
    for reason in dict.fromkeys(unscored.values()):
        which = ", ".join(name for name in unscored if unscored[name] == reason)
        if metrics is not None:
            raise InputError(f"Cannot score {which}. {reason}")
        typer.echo(f"Not scored: {which}. {reason}", err=True)

    names = [name for name in asked if name not in unscored]
    slow = " (SPICE takes minutes to parse new references)" if "spice" in engines(names) else ""
    with Scorer(list(clips.values())) as scorer:
        scorer.prepare(names)
        with Console(stderr=True).status(f"Scoring {len(clips):,} clips{slow}"):
            scores = scorer.score(captions, names)

    if as_json:
        typer.echo(json.dumps({name: scores[name].corpus for name in names}))
    else:
        for name in asked:
            value = f"{scores[name].corpus:.4f}" if name in scores else "not scored"
            typer.echo(f"{name:<10} {value}")
    if per_clip:
        _write_clips(per_clip, list(clips), captions, scores)


def unscorable(names: tuple[str, ...], clips: int) -> dict[str, str]:
    """The metrics that this machine cannot score or that would mean nothing, with the reasons."""
    lone = {name: ONE_CLIP for name in names if clips == 1 and "cider" in engines([name])}
    return unavailable(names) | lone


def _named(metrics: str) -> tuple[str, ...]:
    names = metrics.lower().replace("-", "_").replace(",", " ").split()
    if not names:
        raise InputError(f"--metrics is empty. Choose from: {', '.join(METRICS + EXTRAS)}.")
    return tuple(dict.fromkeys(names))


def _check_target(path: Path, inputs: list[Path]) -> None:
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"--per-clip {path} must name a file in a folder that exists.")
    if path.exists() and any(map(path.samefile, inputs)):
        raise InputError(f"--per-clip {path} would overwrite an input. Give another name.")


def _write_clips(
    path: Path, clips: list[str], captions: list[str], scores: dict[str, Score]
) -> None:
    import pandas as pd

    from ablations.report.spreadsheet import write_csv

    columns = {name: score.clips for name, score in scores.items()}
    try:
        write_csv(path, pd.DataFrame({"file_name": clips, "caption_predicted": captions} | columns))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
