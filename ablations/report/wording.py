"""How numbers and names are written, and the warnings that go under every table and figure."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import isnan
from typing import TypeVar

from aac.data.clotho import audio_mismatch, has_clotho_captions
from aac.data.corpus import Corpus
from aac.metrics import METRICS, metric
from ablations.analysis.results import Results
from ablations.analysis.rows import Row, assignments, gaps, rows_of
from ablations.analysis.statistics import MIN_SEEDS, Comparison

NOTHING = "–"
REHEARSAL = "A demo run on synthetic sound: these numbers say nothing about real audio."
TOO_FEW = f"A verdict needs at least {MIN_SEEDS} finished seeds on each side, and 2 clips."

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


def listed(items: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def names(rows: Iterable[Row]) -> str:
    """Each arm once, as in "frozen (cnn10), last-1 (cnn10, cnn14)"."""
    places = grouped((row.place.replace(", ", "/"), row.title) for row in rows)
    return ", ".join(f"{a} ({', '.join(some)})" if any(some) else a for a, some in places.items())


def grouped(pairs: Iterable[tuple[Item, str]]) -> dict[str, list[Item]]:
    groups = defaultdict(list)
    for item, key in pairs:
        groups[key].append(item)
    return groups


def cause(message: str) -> str:
    """The start of an error message, without the advice that follows it."""
    return re.split(r"[.;] ", " ".join(message.split()))[0].rstrip(".") + "."


def ruled_out(comparison: Comparison) -> str:
    """What an inconclusive comparison still shows."""
    if comparison.high > 0:
        return f"any gain is below {size(comparison.high)}"
    return f"any loss is below {size(comparison.low)}"


def advice(comparison: Comparison) -> str:
    """What stands behind a comparison that is neither better nor worse. Otherwise empty."""
    if comparison.variance is None:
        return TOO_FEW
    if comparison.verdict != "inconclusive":
        return ""
    if comparison.low == comparison.high:
        return "The two score the same on every clip."
    seeds = (
        f"Twice as many seeds would detect {size(comparison.detectable_with_twice_the_seeds)}."
        if comparison.more_seeds_help
        else "More seeds would not help much, because the evaluation clips set the limit."
    )
    return (
        f"The interval shows that {ruled_out(comparison)}. With {comparison.variance.seed_count} "
        f"seeds, only differences above {size(comparison.detectable)} would be detected reliably. "
        f"{seeds}"
    )


def approximation(name: str) -> str:
    return metric(name).caveat if name in METRICS else ""


def disclaimer(corpus: Corpus) -> str:
    """Why results on this corpus must not be taken for results on real audio or on Clotho."""
    if corpus.synthetic:
        return REHEARSAL
    mismatch = audio_mismatch(corpus) if has_clotho_captions(corpus) else ""
    return mismatch and f"{mismatch} This is not a reproduction."


def caveats(results: Results) -> Iterator[str]:
    """What a reader must know before trusting any number, short enough to go under a figure."""
    if first := disclaimer(results.corpus):
        yield first
    if incomplete := gaps(results.cells):
        yield f"Incomplete: {incomplete} of {count(len(results.cells), 'run')}."
    finished = [row for row in rows_of(results) if row.done]
    if improving := [row for row in finished if row.still_improving]:
        which = (
            "every arm" if improving == finished else f"{len(improving)} of {len(finished)} rows"
        )
        yield f"The models of {which} were still improving at their last epoch."
    if results.corpus.skipped:
        yield f"{count(len(results.corpus.skipped), 'clip')} skipped because of missing audio."
    if results.overrides:
        yield f"Changed with --set: {'; '.join(_overrides(results))}."
    reasons = grouped((results.titles[name], cause(why)) for name, why in results.unscored.items())
    yield from (f"{', '.join(titles)} not scored: {why}" for why, titles in reasons.items())


def _overrides(results: Results) -> Iterator[str]:
    file = results.study.file
    for key, value in results.overrides.items():
        own = [file.label(arm).text for arm, changes in file.arms.items() if key in changes]
        yield assignments({key: value}) + (f", except in {listed(own)}" if own else "")
