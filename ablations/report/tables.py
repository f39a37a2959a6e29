"""The report's tables as plain text, before the terminal, Markdown, LaTeX or HTML dresses them."""

from dataclasses import dataclass, field
from itertools import groupby

from ablations.analysis.statistics import Comparison
from ablations.analysis.summary import FLOOR, Row, Summary
from ablations.report import wording
from ablations.report.published import Published, published
from ablations.report.wording import NOTHING, number


@dataclass(frozen=True)
class Line:
    group: str
    label: str
    cells: list[str]
    bold: set[int] = field(default_factory=set)
    """Indices into `cells`."""
    quoted: bool = False
    """Whether these are the paper's figures, not ours."""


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

    @property
    def sections(self) -> list[tuple[str, list[Line]]]:
        return [(name, list(lines)) for name, lines in groupby(self.lines, lambda x: x.group)]


def tables(summary: Summary) -> list[Table]:
    found = [_scores(summary)]
    if len(summary.arms) > 1:
        found.append(_verdicts(summary))
    if paper := published(summary):
        found += [_beside(summary, paper), _claims(summary, paper)]
    return [table for table in found if table.lines]


def _scores(summary: Summary) -> Table:
    lines = []
    for row in summary.rows:
        rivals = summary.groups[row.group] if len(summary.arms) > 1 else summary.rows
        cells = [number(row.mean(metric)) for metric in summary.metrics]
        bold = {i for i, metric in enumerate(summary.metrics) if _is_best(row, rivals, metric)}
        lines.append(Line(row.group, _label(row), cells, bold))
    floor = [number(summary.floor(metric)) for metric in summary.metrics]
    lines.append(Line("One caption for all clips", FLOOR, floor))
    title = "Scores on the evaluation split: means over seeds, the best in bold."
    return Table(
        "scores", title, "Arm", [summary.titles[metric] for metric in summary.metrics], lines
    )


def _is_best(row: Row, rivals: list[Row], metric: str) -> bool:
    means = [rival.mean(metric) for rival in rivals if rival.values(metric)]
    return len(means) > 1 and number(row.mean(metric)) == number(max(means))


def _verdicts(summary: Summary) -> Table:
    metric, lines = summary.metric, []
    for row in summary.rows:
        verdict = summary.verdict(row)
        cells = [number(row.mean(metric)), number(row.spread(metric)), *_figures(row.comparison)]
        bold = {len(cells)} if verdict in ("better", "worse") else set()
        lines.append(Line(row.group, _label(row), [*cells, verdict], bold))
    remarks = [*wording.advices(summary), wording.method(metric), *wording.pairing(summary)]
    title = (
        f"{summary.titles[metric]} of each arm against {summary.results.study.file.baseline}, with its standard "
        f"deviation over seeds. The floor is {number(summary.floor(metric))}."
    )
    columns = ["Mean", "SD", "Diff.", "95% interval", "p", "Verdict"]
    return Table("verdicts", title, "Arm", columns, lines, remarks)


def _beside(summary: Summary, paper: Published) -> Table:
    metrics, lines = list(summary.titles)[:9], []
    for row, source, theirs in paper.figures:
        lines.append(Line(row.group, _label(row), [number(row.mean(m)) for m in metrics]))
        figures = [number(theirs[metric]) for metric in metrics]
        lines.append(Line(row.group, f"paper: {source}", figures, quoted=True))
    title = "Our means, each above the figure that Won et al. published."
    return Table(
        "published", title, "Arm", [summary.titles[m] for m in metrics], lines, [paper.note]
    )


def _claims(summary: Summary, paper: Published) -> Table:
    lines = [Line("", c.text, [*_figures(c.comparison), c.outcome]) for c in paper.claims]
    title = f"The paper's claims, tested on {summary.titles[summary.metric]}."
    remark = "p is Holm-corrected over these claims. Not confirmed does not mean refuted."
    columns = ["Diff.", "95% interval", "p", "Outcome"]
    return Table("claims", title, "Claim", columns, lines, [remark])


def _figures(comparison: Comparison | None) -> list[str]:
    if comparison is None:
        return [NOTHING] * 3
    return [
        wording.signed(comparison.difference),
        wording.interval(comparison),
        wording.probability(comparison.p_holm),
    ]


def _label(row: Row) -> str:
    return f"{row.arm} ({row.gaps})" if row.gaps else row.arm
