"""Tables as Markdown and LaTeX, in which users' text stays text."""

import re
import unicodedata
from collections.abc import Iterator

from ablations.analysis.summary import Summary
from ablations.report import wording
from ablations.report.tables import Line, Table

LATEX = {
    **{letter: f"\\{letter}" for letter in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    "–": "--",
    "“": "``",
    "”": "''",
    "’": "'",
    "…": r"\dots{}",
    "ß": r"\ss{}",
}
ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def markdown(summary: Summary, tables: list[Table]) -> str:
    parts = [f"# {_markdown(summary.results.study.question)}", _markdown(wording.answer(summary))]
    for table in tables:
        parts += [f"*{_markdown(table.title)}*", "\n".join(_markdown_rows(table))]
        notes = [*table.remarks, *wording.notes(summary)]
        parts.append("\n".join(f"- {_markdown(note)}" for note in notes))
    return "\n\n".join(parts) + "\n"


def _markdown_rows(table: Table) -> Iterator[str]:
    def row(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    yield row([table.corner, *table.columns])
    yield row([":--", *["--:"] * len(table.columns)])
    for group, lines in table.sections:
        if group:
            yield row([f"*{_markdown(group)}*", *[""] * len(table.columns)])
        for line in lines:
            cells = (f"**{c}**" if i in line.bold else c for i, c in enumerate(line.cells))
            yield row([_markdown(line.label), *cells])


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(text.split()))


def latex(summary: Summary, tables: list[Table]) -> str:
    """Floats to \\input into a paper. They need booktabs and nothing else."""
    floats = ("\n".join(_latex_float(summary, table)) for table in tables)
    return "% Needs \\usepackage{booktabs}.\n" + "\n\n".join(floats) + "\n"


def _latex_float(summary: Summary, table: Table) -> Iterator[str]:
    size = len(table.columns)
    label = re.sub(r"[^A-Za-z0-9]+", "-", f"{summary.results.study.name}-{table.name}")
    first = r"p{0.5\linewidth}" if table.name == "claims" else "l"
    yield r"\begin{table*}"
    yield rf"\caption{{{_latex(table.title)}}}\label{{tab:{label}}}"
    yield r"\smallskip\footnotesize\setlength{\tabcolsep}{2pt}"
    yield rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{first}{'r' * size}@{{}}}}"
    yield r"\toprule"
    yield " & ".join(map(_latex, [table.corner, *table.columns])) + r" \\"
    for group, lines in table.sections:
        yield r"\midrule"
        if group:
            yield rf"\multicolumn{{{size + 1}}}{{@{{}}l}}{{\textit{{{_latex(group)}}}}} \\"
        yield from map(_latex_row, lines)
    yield r"\bottomrule"
    yield r"\end{tabular*}"
    yield r"\par\smallskip\scriptsize\raggedright"
    yield from map(_latex, [*table.remarks, *wording.notes(summary)])
    yield r"\end{table*}"


def _latex_row(line: Line) -> str:
    cells = (re.sub(r"([-+])(?=\d)", r"$\1$", _latex(cell)) for cell in line.cells)
    marked = (rf"\textbf{{{cell}}}" if i in line.bold else cell for i, cell in enumerate(cells))
    # Without the braces, the line break before would take a leading [ or * for its option.
    start = r"\quad\itshape{}" if line.quoted else "{}"
    joint = r" & \itshape " if line.quoted else " & "
    return start + joint.join([_latex(line.label), *marked]) + r" \\"


def _latex(text: str) -> str:
    spaced = unicodedata.normalize("NFC", " ".join(text.split()))
    unjoined = re.split(r"(?<=-)(?=-)", spaced)  # --set is not a dash
    return "{}".join("".join(map(_latex_letter, part)) for part in unjoined)


def _latex_letter(letter: str) -> str:
    """pdfLaTeX stops at a letter that its fonts lack, so such a one is given by its number."""
    if letter in LATEX:
        return LATEX[letter]
    if letter.isascii() and letter.isprintable():
        return letter
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{base}}}"
    return f"(U+{ord(letter):04X})"
