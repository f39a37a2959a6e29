"""The footnotes of the tables. They state facts about this report, and give no advice."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import PureWindowsPath
from textwrap import shorten

from ablations.analysis.effects import Effect
from ablations.analysis.results import Outcome
from ablations.analysis.rows import Row, plain
from ablations.analysis.summary import Summary
from ablations.report import data, wording
from ablations.report.headline import full_name
from ablations.report.wording import count, grouped, listed, names

ERROR_LETTERS = 200
PROVENANCE = {"version.torch": "torch version", "device": "device", "threads": "number of threads"}


def setting(summary: Summary) -> str:
    corpus, seeds = summary.results.corpus, count(summary.seeds, "seed")
    clips = count(len(corpus.splits["evaluation"]), "evaluation clip")
    return f"Corpus {corpus.name} ({clips}), preset {summary.study.preset_name}, {seeds}."


def warnings(summary: Summary) -> list[str]:
    """The caveats, and those that are too long to go under a figure."""
    found = list(wording.caveats(summary.results))
    for key, values in _differing(summary, _scoring).items():
        found.append(f"Compared arms were scored differently: {key} is {listed(values)}.")
    for key, values in _differing(summary, _provenance).items():
        found.append(f"Compared runs differ in their {key}: {listed(values)}.")
    return found


def notes(summary: Summary) -> list[str]:
    """The footnotes of every table."""
    results = summary.results
    tools = grouped(
        (summary.titles[m], v) for m, v in results.versions.items() if m in summary.metrics
    )
    versions = "; ".join(f"{', '.join(titles)} by {tool}" for tool, titles in tools.items())
    troubles = grouped((row, " ".join(_troubles(row))) for row in summary.rows)
    improving = [row for row in summary.rows if row.still_improving]
    some = 0 < len(improving) < sum(bool(row.done) for row in summary.rows)
    return [
        setting(summary),
        *warnings(summary),
        *([f"Still improving: {names(improving)}."] if some else []),
        *(f"{names(rows)}: {trouble}" for trouble, rows in troubles.items() if trouble),
        *_weights(summary),
        *filter(None, [losses(summary), _ensembles(summary)]),
        *data.notes(summary),
        f"The floor gives the best single caption, “{results.floor_caption}”, to all clips.",
        f"Metrics: {versions}.",
    ]


def method(summary: Summary, effects: list[Effect]) -> list[str]:
    """How these effects were tested, and what the inconclusive ones rule out."""
    found = [effect.comparison for effect in effects if effect.comparison]
    tested = [comparison for comparison in found if comparison.variance]
    remarks = [wording.TOO_FEW] if len(tested) < len(effects) else []
    if not tested:
        return remarks
    bounds = [
        f"{full_name(summary, effect)}, {wording.ruled_out(effect.comparison)}"
        for effect in effects
        if effect in summary.leading and effect.comparison and effect.verdict == "inconclusive"
    ]
    if bounds:
        remarks.append(f"What the inconclusive results rule out: for {'; for '.join(bounds)}.")
    remarks.append("The 95% intervals allow for the choice of both seeds and clips.")
    families = {comparison.family for comparison in tested}
    if max(families) > 1:
        remarks[-1] += (
            f" p is Holm-corrected for {'up to ' * (len(families) > 1)}{max(families)} comparisons "
            "and decides the verdict. The intervals are not corrected."
        )
    remarks += [wording.approximation(summary.metric), _pairing(effects)]
    if any(row and row.gaps for e in effects if len(e.parts) > 1 for p in e.parts for row in p):
        remarks.append("An effect of several rows uses the seeds that finished in all of them.")
    return list(filter(None, remarks))


def losses(summary: Summary) -> str:
    """A warning if the arms' losses are per token of different tokenisers."""
    tokens = grouped((row, row.cells[0].settings.decoder.tokens()) for row in summary.rows)
    if len(tokens) < 2:
        return ""
    groups = "; ".join(map(names, tokens.values()))
    return f"Losses cannot be compared between these groups, whose tokenisers differ: {groups}."


def _ensembles(summary: Summary) -> str:
    rows = [row for row in summary.rows if row.cells[0].settings.beam.ensemble > 1]
    if not rows:
        return ""
    return (
        f"Ensembles: {names(rows)}. One run of an ensemble takes the models of several seeds. Its "
        "parameters, training time and learning curves are those of one model."
    )


def _pairing(effects: list[Effect]) -> str:
    simple = [(e.parts[0][1], e.comparison) for e in effects if e.kind == "simple" and e.comparison]
    paired = list(dict.fromkeys(row for row, comparison in simple if comparison.paired))
    which = "all arms" if all(comparison.paired for _, comparison in simple) else names(paired)
    remark = f"Arms that share a trained stage with their baseline are paired by seed: {which}."
    return remark if paired else ""


def _differing(
    summary: Summary, facts: Callable[[Outcome], Iterable[tuple[str, str]]]
) -> dict[str, list[str]]:
    """The facts that have several values among the runs of some comparison."""
    of_row = {row: {fact for cell in row.done for fact in facts(cell)} for row in summary.rows}
    found: dict[str, set[str]] = {}
    for effect in summary.effects:
        both = {fact for pair in effect.parts for row in pair if row for fact in of_row[row]}
        for key, values in grouped((value, key) for key, value in both).items():
            if len(values) > 1:
                found.setdefault(key, set()).update(values)
    return {key: sorted(found[key]) for key in sorted(found)}


def _provenance(cell: Outcome) -> Iterator[tuple[str, str]]:
    for key in PROVENANCE.keys() & cell.provenance.keys():
        yield from ((PROVENANCE[key], value) for value in cell.provenance[key].split(" and "))


def _scoring(cell: Outcome) -> Iterator[tuple[str, str]]:
    return ((k, plain(v)) for k, v in cell.settings.flat().items() if k.startswith("metrics."))


def _weights(summary: Summary) -> list[str]:
    """An arm's name is only a name, so say which weights each encoder really started from."""
    sources = grouped(
        (row, PureWindowsPath(weights).name)  # either kind of slash
        for row in summary.rows
        if (weights := row.cells[0].settings.flat().get("encoder.weights"))
    )
    each = [f"{source} for {names(rows)}" for source, rows in sources.items()]
    return [f"Encoder weights: {'; '.join(each if len(each) > 1 else sources)}."] if each else []


def _troubles(row: Row) -> Iterator[str]:
    for state in ("failed", "missing"):
        if cells := [cell for cell in row.cells if cell.state == state]:
            seeds = ", ".join(str(cell.seed) for cell in cells)
            error = shorten(cells[0].error, ERROR_LETTERS, placeholder="…")
            text = f"Seed{'s' * (len(cells) > 1)} {seeds} {state}"
            yield f"{text}: {wording.cause(error)}" if error else f"{text}."
