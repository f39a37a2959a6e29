"""The report's tables as plain text, before the terminal, Markdown, LaTeX or HTML formats them."""

from dataclasses import dataclass, field, replace
from itertools import groupby
from math import isnan

from rich.cells import cell_len

from aac.data.clotho import training_mismatch
from ablations.analysis.effects import Effect
from ablations.analysis.rows import Row, mean
from ablations.analysis.statistics import Comparison
from ablations.analysis.summary import Summary
from ablations.report import notes, wording
from ablations.report.headline import Name, name_of, text
from ablations.report.published import Published, published
from ablations.report.wording import NOTHING, number
from ablations.study.definition import SIZES

FIGURES = ["Diff.", "95% interval", "p"]
HEADINGS = {"main": "Main effects", "interaction": "Interactions"}
INTERACTION_VERDICTS = {"better": "larger", "worse": "smaller"}
SIZE_NOTES = {
    "trainable": "Parameters counts those that the last stage trained.",
    "vocabulary_size": "Vocabulary counts the different words in the captions.",
    "mean_length": "Length is a caption's mean number of words.",
}


@dataclass(frozen=True)
class Line:
    group: str
    name: Name
    cells: list[str]
    bold: set[int] = field(default_factory=set)
    """Indices into `cells`."""
    aside: bool = False
    """Whether it only comments on the line above, as a published figure does."""

    @property
    def label(self) -> str:
        return text(self.name)


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    corner: str
    """The heading of the labels."""
    columns: list[str]
    lines: list[Line]
    remarks: list[str] = field(default_factory=list)
    """Notes on this table alone."""
    footnotes: list[str] = field(default_factory=list)
    """For a table of a further corpus, these take the place of the report's footnotes."""

    @property
    def widths(self) -> list[int]:
        """Of each column, in letters."""
        rows = [self.columns, *(line.cells for line in self.lines)]
        return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    @property
    def sections(self) -> list[tuple[str, list[Line]]]:
        return [(name, list(lines)) for name, lines in groupby(self.lines, lambda x: x.group)]


def tables(summary: Summary) -> list[Table]:
    found = _of_corpus(summary)
    if paper := published(summary):
        found += [_qualified(make(summary, paper), summary) for make in (_beside, _claims)]
    for place, other in enumerate(summary.further, 2):
        corpus, footnotes = other.results.corpus, notes.notes(other)
        for table in _of_corpus(other):
            name, title = f"{table.name}-{place}", f"On {corpus.name}: {table.title}"
            found.append(replace(table, name=name, title=title, footnotes=footnotes))
    return [table for table in found if table.lines]


def _of_corpus(summary: Summary) -> list[Table]:
    chosen = [name for name in summary.study.show if name in SIZES or name in summary.metrics]
    return [_scores(summary, chosen or summary.metrics), _effects(summary), _verdicts(summary)]


def sizes(summary: Summary) -> list[Table]:
    """A table of the sizes that are known and that the table of scores does not show."""
    rest = [name for name in SIZES if name not in summary.study.show]
    known = [name for name in rest if any(row.values(name) for row in summary.rows)]
    lines = [
        Line(row.group, _name(summary, row), [_cell(name, row.mean(name)) for name in known])
        for row in summary.rows
    ]
    titles, remarks = [SIZES[name] for name in known], [SIZE_NOTES[name] for name in known]
    title = "Sizes of the models and of their captions."
    return [Table("sizes", title, "Arm", titles, lines, remarks)] if known else []


def floor_name(summary: Summary) -> str:
    """What the floor's row is called. An arm may be called floor too."""
    file = summary.study.file
    taken = {*file.arms, *file.outside, *(label.text for label in file.labels.values())}
    return "floor (one caption)" if "floor" in taken else "floor"


def _scores(summary: Summary, columns: list[str]) -> Table:
    lines, label = [], summary.study.file.label
    for rivals in summary.groups.values() if len(summary.arms) > 1 else [summary.rows]:
        highest = [_highest(rivals, name) for name in columns]
        for row in rivals:
            cells = [_cell(name, row.mean(name)) for name in columns]
            bold = {index for index, cell in enumerate(cells) if cell == highest[index]}
            lines.append(Line(row.group, _name(summary, row), cells, bold))
    remarks = [SIZE_NOTES[name] for name in columns if name in SIZES]
    for system, files in summary.results.outside.items():
        cells = [_cell(name, mean(files, name)) for name in columns]
        lines.append(Line("Other systems", (label(system),), cells))
        source = wording.count(len(files), "prediction file")
        remarks.append(f"{label(system).text} was scored from {source}, and was not tested.")
    floor = [number(summary.floor(name)) for name in columns]
    lines.append(Line("One caption for all clips", (floor_name(summary),), floor))
    title = "Scores on the evaluation split" + ", as means over seeds" * (summary.seeds > 1) + "."
    if any(line.bold for line in lines):
        title += " Bold marks the highest, which is not a verdict."
    titles = [(summary.titles | SIZES)[name] for name in columns]
    return Table("scores", title, "Arm", titles, lines, remarks)


def _highest(rows: list[Row], column: str) -> str:
    means = [row.mean(column) for row in rows if row.values(column)]
    return number(max(means)) if len(means) > 1 and column not in SIZES else ""


def _cell(column: str, value: float) -> str:
    if column not in SIZES or isnan(value):
        return number(value)
    return f"{value:.1f}" if column == "mean_length" else f"{value:,.0f}"


def _verdicts(summary: Summary) -> Table:
    metric, effects, lines = summary.metric, summary.of_kind("simple"), []
    baselines = {summary.study.file.label(e.contrast.baseline).text for e in effects}
    for row in summary.rows if effects else []:
        own = [number(row.mean(metric)), number(row.spread(metric))]
        for effect in summary.effects_of(row):
            name = name_of(summary, effect) if len(baselines) > 1 else ()
            cells = [effect.verdict, *_figures(effect.comparison), *own]
            lines.append(Line(row.group, _name(summary, row, name), cells, _bold(effect)))
        if not summary.effects_of(row):
            cells = [summary.role(row), *_figures(None), *own]
            lines.append(Line(row.group, _name(summary, row), cells))
    against = min(baselines) if len(baselines) == 1 else "its baseline"
    title = (
        f"{summary.titles[metric]} of each arm against {against}. SD is the arm's standard "
        f"deviation over seeds. The floor is {number(summary.floor(metric))}."
    )
    columns = ["Verdict", *FIGURES, "Mean", "SD"]
    return Table("verdicts", title, "Arm", columns, lines, notes.method(summary, effects))


def heading(summary: Summary, effect: Effect) -> str:
    """The name of the group of effects that this one belongs to."""
    if effect.kind == "pooled":
        return f"Averaged over {wording.listed(summary.rows[0].across)}"
    return HEADINGS.get(effect.kind) or effect.parts[0][1].group


def _effects(summary: Summary) -> Table:
    effects, lines = summary.of_kind("pooled", "main", "interaction"), []
    for effect in effects:
        verdict = (INTERACTION_VERDICTS if effect.over else {}).get(effect.verdict, effect.verdict)
        cells = [verdict, *_figures(effect.comparison)]
        lines.append(Line(heading(summary, effect), name_of(summary, effect), cells, _bold(effect)))
    remarks = notes.method(summary, effects)
    if summary.of_kind("interaction"):
        remarks.insert(
            0,
            "A main effect is averaged over everything else. An interaction says how much larger "
            "a difference is at one value of a setting than at another.",
        )
    title = f"Effects on {summary.titles[summary.metric]} over the whole study."
    return Table("effects", title, "Effect", ["Verdict", *FIGURES], lines, remarks)


def _qualified(table: Table, summary: Summary) -> Table:
    """A comparison with the paper says in its title if the data was not the paper's."""
    corpus = summary.results.corpus
    training = training_mismatch(corpus)
    warning = "Not a reproduction. " if training or wording.disclaimer(corpus) else ""
    remarks = list(filter(None, [training, *table.remarks]))
    return replace(table, title=warning + table.title, remarks=remarks)


def _beside(summary: Summary, paper: Published) -> Table:
    metrics, lines = list(paper.figures[0][2]) if paper.figures else [], []
    for row, source, theirs in paper.figures:
        lines.append(Line(row.group, _name(summary, row), [number(row.mean(m)) for m in metrics]))
        figures = [number(theirs[metric]) for metric in metrics]
        lines.append(Line(row.group, (f"paper: {source}",), figures, aside=True))
    title = "Our means, each above the figure that Won et al. published."
    columns = [summary.titles[metric] for metric in metrics]
    return Table("published", title, "Arm", columns, lines, [paper.note])


def _claims(summary: Summary, paper: Published) -> Table:
    lines = [
        Line("", (claim.text,), [claim.outcome, *_figures(claim.comparison)], aside=claim.control)
        for claim in paper.claims
    ]
    title = f"The paper's claims, tested on {summary.titles[summary.metric]}."
    remark = "p is Holm-corrected over these lines. Not confirmed does not mean refuted."
    return Table("claims", title, "Claim", ["Outcome", *FIGURES], lines, [remark])


def _figures(found: Comparison | None) -> list[str]:
    if found is None:
        return [NOTHING] * len(FIGURES)
    return [
        wording.signed(found.difference),
        wording.interval(found),
        wording.probability(found.p_holm),
    ]


def _bold(effect: Effect) -> set[int]:
    return {0} if effect.decided else set()


def _name(summary: Summary, row: Row, name: Name = ()) -> Name:
    return *(name or [summary.study.file.label(row.arm)]), f" ({row.gaps})" if row.gaps else ""
