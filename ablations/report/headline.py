"""The study's answer in plain words. It names only what a test supports."""

from collections.abc import Iterator

from ablations.analysis.effects import ARM, Contrast, Effect
from ablations.analysis.rows import plain
from ablations.analysis.statistics import ALPHA, MIN_SEEDS
from ablations.analysis.summary import Summary
from ablations.report.wording import (
    count,
    grouped,
    interval,
    listed,
    number,
    ruled_out,
    signed,
    size,
)
from ablations.study.comparisons import Label

SENTENCES = 4
"""With more comparisons than this, the answer lists them by verdict."""

Name = tuple[str | Label, ...]
"""Pieces of text. An arm's label stays whole, because it may have a LaTeX form."""


def text(name: Name) -> str:
    return "".join(piece if isinstance(piece, str) else piece.text for piece in name)


def name_of(summary: Summary, effect: Effect) -> Name:
    """Such as "last-1 vs longer". It leaves out the values that the effect holds fixed."""
    name = _versus(summary, effect.contrast)
    return (*name, ", at ", *_versus(summary, effect.over)) if effect.over else name


def full_name(summary: Summary, effect: Effect) -> str:
    return text(name_of(summary, effect)) + _place(effect)


def answer(summary: Summary) -> str:
    metric, scored = summary.metric, summary.scored
    title = summary.titles[metric]
    if not scored:
        return f"No answer: no run has a {title} score."
    means = [row.mean(metric) for row in scored]
    if tested := [effect for effect in summary.leading if effect.verdict != "no verdict"]:
        first, *rest = [*_findings(summary, tested), *_exceptions(summary)]
        sentences = [f"On {title}{_scope(summary, tested[0])}, {first}", *rest]
    elif len(summary.rows) == 1:
        sentences = [f"On {title}, {scored[0].label} scores {number(means[0])}."]
    else:
        scores = " to ".join(dict.fromkeys([number(min(means)), number(max(means))]))
        sentences = [
            f"There is no verdict, because a comparison needs {MIN_SEEDS} finished seeds on each "
            f"side, and 2 clips. The arms score {scores} on {title}."
        ]
    if max(means) <= summary.floor(metric):
        sentences.append("No arm beats the floor, which gives one caption to all clips.")
    return " ".join(sentences)


def _scope(summary: Summary, effect: Effect) -> str:
    places = [rows[0].place for rows in summary.groups.values()]
    if effect.kind != "pooled":
        return ", averaged over the other settings" if len(effect.parts) > 1 else ""
    (key, value), *more = summary.rows[0].across.items()
    if more or len(places) > SENTENCES:
        return f", averaged over {listed(summary.rows[0].across)}"
    return f", averaged over {'' if isinstance(value, str) else f'{key} = '}{listed(places)}"


def _findings(summary: Summary, tested: list[Effect]) -> Iterator[str]:
    if len(tested) <= SENTENCES:
        for index, effect in enumerate(tested):
            yield _sentence(summary, effect, first=index == 0)
    else:
        yield from _by_verdict(summary, tested)
    if len(tested) < len(summary.leading):
        untested = count(len(summary.leading) - len(tested), "comparison")
        yield f"Too few runs have finished to judge {untested}."


def _sentence(summary: Summary, effect: Effect, first: bool = False) -> str:
    found, contrast = effect.comparison, effect.contrast
    assert found
    baseline, candidate = _sides(summary, effect)
    given = contrast.name if first else contrast.name[:1].upper() + contrast.name[1:]
    subject = (given or candidate) + _place(effect)
    amount = f"{size(found.difference)} {interval(found)}"
    if effect.decided and given:
        return f"{subject} {'gains' if found.difference > 0 else 'loses'} {amount}."
    if effect.decided:
        return f"{subject} is {found.verdict} than {baseline} by {amount}."
    if found.low == found.high:
        return f"{subject} scores the same as {baseline} on every clip."
    figures = f"{signed(found.difference)} {interval(found)}"
    if found.p_value < ALPHA:
        return (
            f"{subject} may differ from {baseline}, by {figures}, but that is not significant "
            f"after correcting for {found.family} comparisons."
        )
    return (
        f"{subject} makes no clear difference: {figures} against {baseline}, so {ruled_out(found)}."
    )


def _by_verdict(summary: Summary, tested: list[Effect]) -> Iterator[str]:
    decided = [effect for effect in tested if effect.decided]
    verdicts = grouped((e, f"{e.verdict} than {_sides(summary, e)[0]}") for e in decided)
    for verdict, some in verdicts.items():
        subjects = [
            f"{_sides(summary, e)[1]}{_place(e)} ({signed(e.comparison.difference)})"
            for e in some
            if e.comparison
        ]
        yield f"{listed(subjects)} {'is' if len(some) == 1 else 'are'} {verdict}."
    if unclear := [e.comparison for e in tested if e.comparison and not e.decided]:
        bound = ruled_out(max(unclear, key=lambda found: found.high))
        yield f"{len(unclear)} of {len(tested)} comparisons found no clear difference: {bound}."


def _exceptions(summary: Summary) -> Iterator[str]:
    """What the averages hide."""
    for effect in summary.leading:
        own = [other for other in summary.effects if other.contrast is effect.contrast]
        changes = [e.over.factor for e in own if e.over and e.decided]
        baseline, candidate = _sides(summary, effect)
        if changes and effect.kind != "simple":
            keys = listed(dict.fromkeys(changes))
            yield f"The difference between {candidate} and {baseline} depends on {keys}."
        if effect.kind == "pooled":
            others = [e for e in own if e.kind == "simple" and e.verdict != effect.verdict]
            yield from (_sentence(summary, other) for other in others if other.decided)


def _sides(summary: Summary, effect: Effect) -> list[str]:
    contrast = effect.contrast
    levels = (contrast.baseline, contrast.candidate)
    if contrast.factor == ARM:
        return [summary.study.file.label(arm).text for arm in levels]
    return [plain(contrast.baseline), f"{contrast.factor} = {plain(contrast.candidate)}"]


def _versus(summary: Summary, contrast: Contrast) -> Name:
    if contrast.factor != ARM:
        return (f"{contrast.factor} = {plain(contrast.candidate)} vs {plain(contrast.baseline)}",)
    label = summary.study.file.label
    return label(contrast.candidate), " vs ", label(contrast.baseline)


def _place(effect: Effect) -> str:
    return f" at {effect.parts[0][1].place}" if effect.across else ""
