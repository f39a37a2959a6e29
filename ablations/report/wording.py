"""The sentences that every form of the report shares."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import isnan
from pathlib import PureWindowsPath
from textwrap import shorten
from typing import TypeVar

from ablations.analysis.results import Results
from ablations.analysis.statistics import MIN_SEEDS, Comparison
from ablations.analysis.summary import Row, Summary, gaps, plain

NOTHING = "–"
REHEARSAL = "A rehearsal on synthetic sound: these figures say nothing about real audio."
ERROR_LETTERS = 200

Item = TypeVar("Item")


def number(value: float) -> str:
    """Three decimals, as in the paper."""
    return NOTHING if isnan(value) else f"{value:.3f}"


def size(difference: float) -> str:
    """A small difference gets a fourth decimal, so that it does not read as none."""
    return f"{abs(difference):.{4 if 0 < abs(difference) < 0.001 else 3}f}"


def signed(difference: float) -> str:
    return ("-" if difference < 0 else "+") + size(difference)


def probability(p: float) -> str:
    return "<0.001" if p < 0.001 else number(p)


def interval(comparison: Comparison) -> str:
    if isnan(comparison.low):
        return NOTHING
    return f"[{signed(comparison.low)}, {signed(comparison.high)}]"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def answer(summary: Summary) -> str:
    """The study's finding in one sentence."""
    if not summary.scored:
        return f"No answer: no run has a {summary.titles[summary.metric]} score."
    best = max(summary.scored, key=lambda row: row.mean(summary.metric))
    finding = _finding(summary, best)
    if best.mean(summary.metric) <= summary.floor(summary.metric):
        finding += ", but no arm beats the floor of one caption for all clips"
    return f"On {summary.titles[summary.metric]}, {finding}."


def _finding(summary: Summary, best: Row) -> str:
    baseline, top = summary.results.study.file.baseline, number(best.mean(summary.metric))
    others = [row for row in summary.rows if row.arm != baseline]
    if len(summary.rows) == 1:
        return f"{best.label} scores {top}"
    by_verdict = _grouped((row, summary.verdict(row)) for row in others)
    if len(by_verdict["no verdict"]) == len(others):
        return f"{best.label} scores highest ({top}), with no verdict on any difference"
    clauses = [
        _clause(by_verdict[verdict], f"{verdict} than {baseline}")
        for verdict in ("better", "worse")
        if by_verdict[verdict]
    ] or [f"no arm is shown to differ from {baseline}"]
    if unsure := by_verdict["inconclusive"]:
        clauses.append(f"{_share(unsure, others)} inconclusive")
    if untested := by_verdict["no verdict"]:
        clauses.append(f"{_share(untested, others)} without a verdict")
    return "; ".join(clauses)


def _clause(rows: list[Row], verdict: str) -> str:
    most, label = max((abs(r.comparison.difference), r.label) for r in rows if r.comparison)
    *first, last = _names(rows)
    if not first:
        return f"{last} is {verdict} by {'up to ' * (len(rows) > 1)}{size(most)}"
    subject = f"{', '.join(first)} and {last}" if len(first) < 3 else f"{len(first) + 1} arms"
    return f"{subject} are {verdict}, {label} most of all (by {size(most)})"


def _names(rows: Iterable[Row]) -> list[str]:
    """Each arm once, as in "last-1 (cnn10, cnn14)"."""
    places = _grouped((row.place.replace(", ", "/"), row.arm) for row in rows)
    return [f"{arm} ({', '.join(some)})" if any(some) else arm for arm, some in places.items()]


def _share(rows: list[Row], among: list[Row]) -> str:
    if len(among) == 1:
        return "the comparison is"
    return f"{len(rows)} of {len(among)} comparisons {'is' if len(rows) == 1 else 'are'}"


def advice(comparison: Comparison) -> str:
    """What stands behind a comparison that is neither better nor worse. Otherwise empty."""
    if comparison.verdict == "no verdict":
        return f"A verdict needs at least {MIN_SEEDS} finished seeds on each side, and 2 clips."
    if comparison.verdict != "inconclusive":
        return ""
    if comparison.low == comparison.high:
        return "The two score the same on every clip."
    now, then = size(comparison.detectable), size(comparison.detectable_with_twice_the_seeds)
    seeds = (
        f"More seeds would help: twice as many would detect {then}."
        if comparison.more_seeds_help
        else "More seeds would not help much: the evaluation clips set the limit."
    )
    return f"A difference of {now} could have been detected. {seeds}"


def advices(summary: Summary) -> list[str]:
    return _merged((row, advice(row.comparison)) for row in summary.rows if row.comparison)


def caveats(results: Results) -> list[str]:
    """What a reader must know before trusting any figure, short enough to go under one."""
    found = [REHEARSAL] if results.corpus.synthetic else []
    if incomplete := gaps(results.cells):
        found.append(f"Incomplete: {incomplete} of {count(len(results.cells), 'run')}.")
    if results.corpus.skipped:
        found.append(f"{count(len(results.corpus.skipped), 'clip')} skipped for lack of audio.")
    if results.overrides:
        changes = ", ".join(f"{key} = {plain(value)}" for key, value in results.overrides.items())
        found.append(f"Changed with --set: {changes}.")
    reasons = _grouped(
        (results.titles[metric], reason) for metric, reason in results.unscored.items()
    )
    found += [f"{', '.join(names)} not scored: {_sentence(why)}" for why, names in reasons.items()]
    return found


def setting(summary: Summary) -> str:
    results = summary.results
    clips = count(len(results.corpus.splits["evaluation"]), "evaluation clip")
    seeds = count(len({cell.seed for cell in results.cells}), "seed")
    return f"Corpus {results.corpus.name} ({clips}), preset {results.study.preset_name}, {seeds}."


def notes(summary: Summary) -> list[str]:
    """The footnotes of every table."""
    results = summary.results
    tools = _grouped(
        (summary.titles[m], v) for m, v in results.versions.items() if m in summary.metrics
    )
    versions = "; ".join(f"{', '.join(names)} by {tool}" for tool, names in tools.items())
    return [
        setting(summary),
        *caveats(results),
        *_merged((row, " ".join(_troubles(row))) for row in summary.rows),
        _weights(summary),
        f"Floor: the best single caption, “{results.floor_caption}”, given to all clips.",
        f"Metrics: {versions}.",
    ]


def pairing(summary: Summary) -> list[str]:
    compared = [row for row in summary.rows if row.comparison]
    paired = [row for row in compared if row.comparison and row.comparison.paired]
    which = "all arms" if len(paired) == len(compared) else ", ".join(_names(paired))
    remark = f"Paired by seed, as they share a trained stage with the baseline: {which}."
    return [remark] if paired else []


def method(metric: str) -> str:
    return (
        "The 95% intervals are over seeds and clips, each by itself; p is Holm-corrected over all "
        f"comparisons and decides the verdict. {approximation(metric)}"
    ).strip()


def approximation(metric: str) -> str:
    approximate = "METEOR's intervals are approximate: the clips' part comes from sentence scores."
    return approximate if metric == "meteor" else ""


def _weights(summary: Summary) -> str:
    """An arm's name is only a name, so say which weights each encoder really started from."""
    sources = _grouped(
        (row, PureWindowsPath(row.cells[0].settings.encoder.weights).name)  # either kind of slash
        for row in summary.rows
    )
    each = [f"{source} for {', '.join(_names(rows))}" for source, rows in sources.items()]
    return f"Encoder weights: {'; '.join(each if len(sources) > 1 else sources)}."


def _troubles(row: Row) -> Iterator[str]:
    for state in ("failed", "missing"):
        if cells := [cell for cell in row.cells if cell.state == state]:
            seeds = ", ".join(str(cell.seed) for cell in cells)
            cause = shorten(cells[0].error, ERROR_LETTERS, placeholder="…")
            text = f"Seed{'s' * (len(cells) > 1)} {seeds} {state}"
            yield _sentence(f"{text}: {cause}" if cause else text)


def _merged(remarks: Iterable[tuple[Row, str]]) -> list[str]:
    """Each distinct remark once, after the rows that it is about."""
    by_text = _grouped(remarks).items()
    return [f"{', '.join(_names(rows))}: {text}" for text, rows in by_text if text]


def _grouped(pairs: Iterable[tuple[Item, str]]) -> defaultdict[str, list[Item]]:
    groups = defaultdict(list)
    for item, key in pairs:
        groups[key].append(item)
    return groups


def _sentence(text: str) -> str:
    return text.rstrip(". \n") + "."
