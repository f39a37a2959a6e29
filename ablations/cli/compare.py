"""ablations compare: whether one system's captions score higher than another's."""

import argparse
import json
import sys
from glob import glob
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aac.errors import InputError
from ablations.cli.table_options import ColumnsOption, SkipMissingOption

if TYPE_CHECKING:
    from ablations.analysis.statistics import Comparison

FILES = "prediction files, one per seed."


def compare(
    references: Annotated[Path, typer.Argument(help="The reference captions.")],
    baseline: Annotated[list[str], typer.Option(metavar="FILE...", help=f"The baseline's {FILES}")],
    candidate: Annotated[
        list[str], typer.Option(metavar="FILE...", help=f"The candidate's {FILES}")
    ],
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    metric: Annotated[str, typer.Option(help="The metric, such as spider or bleu_4.")] = "cider_d",
    paired: Annotated[
        bool,
        typer.Option("--paired", help="Each seed's two systems start from the same trained model."),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    skip_missing: SkipMissingOption = False,
    columns: ColumnsOption = None,
) -> None:
    """Test whether two systems differ, from their predictions for several seeds."""
    if more:
        baseline, candidate = _sides(references)
    sides = [_files("--baseline", baseline), _files("--candidate", candidate)]

    from aac.data.columns import parse
    from aac.data.tables import read_matched
    from aac.metrics import Scorer
    from ablations.analysis import statistics

    # Every file is checked before any is scored.
    matched = read_matched(references, [*sides[0], *sides[1]], parse(columns), skip_missing)
    for note in matched.notes:
        typer.echo(note, err=True)
    clips, systems = matched.references, matched.predictions
    with Scorer(list(clips.values()), names=list(clips)) as scorer:
        scores = {path: scorer.score(texts, [metric])[metric] for path, texts in systems.items()}

    terms = [[scores[path].terms for path in side] for side in sides]
    found = statistics.compare(*terms, paired=paired)
    means = [sum(map(sum, side)) / sum(map(len, side)) for side in terms]
    record: dict[str, Any] = {"metric": metric, "clips": len(clips)}
    for name, side, mean in zip(("baseline", "candidate"), sides, means, strict=True):
        record |= {name: mean, f"{name}_seeds": len(side)}
    print(_json(record, found) if as_json else _text(record, found))


def _sides(references: Path) -> tuple[list[str], list[str]]:
    """Typer gives an option one value and loses the place of the others, which argparse keeps."""
    parser = argparse.ArgumentParser(add_help=False)
    for side in ("--baseline", "--candidate"):
        parser.add_argument(side, nargs="+", action="extend")
    parser.add_argument("--metric")
    parser.add_argument("--columns")
    found, rest = parser.parse_known_args(sys.argv[sys.argv.index("compare") + 1 :])
    if [Path(word) for word in rest if not word.startswith("--")] != [references]:
        raise InputError(
            "Give the files in this order: REFERENCES --baseline FILE... --candidate FILE..."
        )
    return found.baseline, found.candidate


def _files(option: str, words: list[str]) -> list[Path]:
    """Patterns are expanded here too, as not every shell does it."""
    paths = [
        Path(name)
        for word in words
        for name in ([word] if Path(word).exists() else sorted(glob(word)) or [word])  # noqa: PTH207
    ]
    real = [path.resolve() for path in paths]
    if doubled := next((path for path in paths if real.count(path.resolve()) > 1), None):
        raise InputError(f"{option} names {doubled} twice. Give one file for each seed.")
    return paths


def _json(record: dict[str, Any], found: "Comparison") -> str:
    for name in ("difference", "low", "high", "p_value", "detectable"):
        value = getattr(found, name)
        record[name] = None if isnan(value) else value
    rest = ("more_seeds_help", "paired", "verdict")
    return json.dumps(record | {name: getattr(found, name) for name in rest}, indent=2)


def _text(record: dict[str, Any], found: "Comparison") -> str:
    from aac.metrics import metric
    from ablations.report import wording

    lines = [f"{metric(record['metric']).title} on {wording.count(record['clips'], 'clip')}"]
    for side in ("baseline", "candidate"):
        seeds = wording.count(record[f"{side}_seeds"], "seed")
        lines.append(f"{side:<14}{wording.number(record[side])} ({seeds})")
    lines += [
        f"difference    {wording.signed(found.difference)}",
        f"95% interval  {wording.interval(found)}{', paired by seed' if found.paired else ''}",
        f"p             {wording.probability(found.p_value)}",
        f"verdict       {found.verdict}",
        wording.advice(found),
        wording.approximation(record["metric"]),
    ]
    return "\n".join(filter(None, lines))
