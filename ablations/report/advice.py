"""What to do next, with the commands. Only the page and the terminal show this."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from textwrap import shorten
from typing import Any, NamedTuple

from ablations.analysis.rows import plain
from ablations.analysis.statistics import MIN_SEEDS
from ablations.analysis.summary import Summary
from ablations.report import wording
from ablations.report.headline import full_name
from ablations.study.definition import Definition
from ablations.study.file import MAX_SEEDS
from ablations.study.options import Options

ERROR_LETTERS = 600
SHAPING = ("data", "preset", "out", "seeds", "only", "metrics", "baseline", "show", "detect")
"""With `set`, `columns` and `skip_missing`, the options that decide what a report shows."""


class Step(NamedTuple):
    text: str
    command: str = ""


def command(study: Definition, verb: str = "run", **changes: Any) -> str:
    """The command line for this study, with some options changed."""
    path = study.folder / f"{study.name}.toml"
    path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    words = ["ablations", verb, study.name if study.bundled else str(path)]
    options, usual = study.options.model_copy(update=changes), Options()
    for name in SHAPING:
        if (value := getattr(options, name)) != getattr(usual, name):
            words += [f"--{name}", ",".join(value) if isinstance(value, tuple) else str(value)]
    for name in ("columns", "set"):
        for key, value in getattr(options, name).items():
            words += [f"--{name}", f"{key}={plain(value)}"]
    return shlex.join(words + ["--skip-missing"] * options.skip_missing)


def next_steps(summary: Summary) -> list[Step]:
    return [*_unfinished(summary), *_more_seeds(summary), *_other(summary)]


def _unfinished(summary: Summary) -> Iterator[Step]:
    cells = summary.results.cells
    for error in list(dict.fromkeys(cell.error for cell in cells if cell.error))[:3]:
        yield Step(f"Fix this failure: {shorten(error, ERROR_LETTERS, placeholder='…')}")
    absent = {e.contrast.baseline for e in summary.of_kind("simple")} - set(summary.arms)
    if absent:
        text = f"The comparisons need {wording.listed(sorted(absent))}. Run all arms."
        yield Step(text, command(summary.study, only=()))
    elif any(cell.state != "done" for cell in cells):
        yield Step("Finish the study. Only what is missing will train.", command(summary.study))
    elif summary.effects and summary.seeds < MIN_SEEDS:
        more = command(summary.study, seeds=MIN_SEEDS)
        yield Step(f"Run {MIN_SEEDS} seeds to get verdicts. Only the new seeds will train.", more)


def _more_seeds(summary: Summary) -> Iterator[Step]:
    study, wanted = summary.study, summary.study.detect
    asked = {
        full_name(summary, effect): found
        for effect in summary.leading
        if (found := effect.comparison)
        and found.high > found.low
        and (wanted or not effect.decided)
    }
    if not asked:
        return
    if wanted is None:
        name = max(asked, key=lambda name: asked[name].detectable)
        more = command(study, seeds=min(MAX_SEEDS, 2 * summary.seeds))
        yield Step(f"{name}: {wording.advice(asked[name])}", more * asked[name].more_seeds_help)
        example = float(f"{asked[name].detectable / 2:.1g}")
        question = "To learn how many seeds you need, name the smallest difference that matters."
        yield Step(question, command(study, "report", detect=example))
        return
    needs = {name: found.seeds_to_detect(wanted) for name, found in asked.items()}
    if hopeless := [name for name, seeds in needs.items() if seeds is None]:
        yield Step(
            f"Even {MAX_SEEDS:,} seeds would not reliably detect a difference of {wanted:g} for "
            f"{wording.listed(hopeless)}. That needs more evaluation clips."
        )
    if enough := {name: seeds for name, seeds in needs.items() if seeds}:
        each = wording.listed(f"{seeds} seeds for {name}" for name, seeds in enough.items())
        most = max(enough.values())
        text = f"To detect a difference of {wanted:g} four times in five, you need about {each}."
        yield Step(text, command(study, seeds=most) if most > summary.seeds else "")


def _other(summary: Summary) -> Iterator[Step]:
    results = summary.results
    if any(row.still_improving for row in summary.rows):
        yield Step(
            "Train for longer, for example with a larger train.epochs. Arms that are still "
            "improving may rank differently once they have converged."
        )
    reasons = wording.grouped((results.titles[m], why) for m, why in results.unscored.items())
    for why, titles in reasons.items():
        if wording.cause(why) != why.rstrip(".") + ".":  # it goes on with advice
            yield Step(f"To get {wording.listed(titles)}: {why.rstrip('.')}.")
    if results.corpus.synthetic:
        real = command(summary.study, data="clotho", preset=None, seeds=None, detect=None)
        yield Step("Run the study on real audio.", real)
