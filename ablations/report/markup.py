"""Tables as Markdown and LaTeX, in which users' text stays text."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from ablations.analysis.summary import Summary
from ablations.report import arms
from ablations.report.headline import answer
from ablations.report.notes import notes
from ablations.report.tables import Line, Table
from ablations.study.comparisons import Label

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
LONG_LABEL = 30  # letters: a longer one wraps
WIDE_TABLE = 60  # letters: a wider one has headings of two lines, to fit a page of one column
PREAMBLE = "% Needs \\usepackage{booktabs}.\n"
SCRIPTS = r"""% Korean, Chinese and Japanese print as they are with kotex, xeCJK or luatexja.
% Otherwise Korean is romanised, and other letters are given by their Unicode numbers.
\providecommand{\nonlatin}[2]{\ifnum0\ifcsname ver@kotex.sty\endcsname1\fi
  \ifcsname ver@xeCJK.sty\endcsname1\fi\ifcsname ver@luatexja.sty\endcsname1\fi>0 #1\else#2\fi}
"""


def markdown(summary: Summary, tables: list[Table]) -> str:
    parts = [f"# {_markdown(summary.study.question)}", _markdown(answer(summary))]
    footnotes = notes(summary)
    for table in tables:
        parts += [f"*{_markdown(table.title)}*", "\n".join(_markdown_rows(table))]
        parts.append(_bullets([*table.remarks, *(table.footnotes or footnotes)]))
    described = [f"{arm}: {text}" for arm, text in arms.descriptions(summary).items()]
    parts += ["## The arms", _bullets([*described, *arms.common(summary)])]
    return "\n\n".join(parts) + "\n"


def _bullets(items: list[str]) -> str:
    return "\n".join(f"- {_markdown(item)}" for item in items)


def _markdown_rows(table: Table) -> Iterator[str]:
    def row(cells: list[str]) -> str:
        return f"| {' | '.join(cells)} |"

    yield row([table.corner, *map(_markdown, table.columns)])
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
    footnotes = notes(summary)
    floats = "\n\n".join("\n".join(_latex_float(summary, table, footnotes)) for table in tables)
    return PREAMBLE + SCRIPTS * (r"\nonlatin" in floats) + floats + "\n"


def _latex_float(summary: Summary, table: Table, footnotes: list[str]) -> Iterator[str]:
    size = len(table.columns)
    label = re.sub(r"[^A-Za-z0-9]+", "-", f"{summary.study.name}-{table.name}")
    longest = max(len(line.label) for line in table.lines)
    long, headings = longest > LONG_LABEL, list(map(_latex, [table.corner, *table.columns]))
    if longest + sum(table.widths) > WIDE_TABLE:
        headings = [re.sub(r"^(\w+)-(\w)$", r"\\shortstack[r]{\1\\\\\2}", h) for h in headings]
    first = rf"p{{{0.45 if size < 7 else 0.2}\linewidth}}" if long else "l"
    yield r"\begin{table*}"
    yield rf"\caption{{{_latex(table.title)}}}\label{{tab:{label}}}"
    yield r"\smallskip\footnotesize\setlength{\tabcolsep}{1.5pt}"
    yield rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{first}{'r' * size}@{{}}}}"
    yield r"\toprule"
    yield " & ".join(headings) + r" \\"
    for group, lines in table.sections:
        yield r"\midrule"
        if group:
            yield rf"\multicolumn{{{size + 1}}}{{@{{}}l}}{{\textit{{{_latex(group)}}}}} \\"
        yield from (r"\raggedright\hangindent2em" * long + _latex_row(line) for line in lines)
    yield r"\bottomrule"
    yield r"\end{tabular*}"
    yield r"\par\smallskip\scriptsize\raggedright"
    yield from map(_latex, [*table.remarks, *(table.footnotes or footnotes)])
    yield r"\end{table*}"


def _latex_row(line: Line) -> str:
    cells = (re.sub(r"([-+])(?=\d)", r"$\1$", _latex(cell)) for cell in line.cells)
    marked = (rf"\textbf{{{cell}}}" if i in line.bold else cell for i, cell in enumerate(cells))
    # Without the braces, the line break before would take a leading [ or * for its option.
    start = r"\quad\itshape{}" if line.aside else "{}"
    joint = r" & \itshape " if line.aside else " & "
    return start + joint.join(["".join(map(_latex_piece, line.name)), *marked]) + r" \\"


def _latex_piece(piece: str | Label) -> str:
    return (piece.latex or _latex(piece.text)) if isinstance(piece, Label) else _latex(piece)


def _latex(text: str) -> str:
    parts = []
    letters = unicodedata.normalize("NFC", re.sub(r"\s+", " ", text))
    for latin, run in groupby(letters, lambda letter: bool(_latin(letter))):
        some = "".join(run)
        if latin:
            unjoined = re.split(r"(?<=-)(?=-)", some)  # --set is not a dash
            parts.append("{}".join("".join(map(_latin, part)) for part in unjoined))
        else:
            spelled = "".join(map(_spelled, some))
            cjk = all(unicodedata.east_asian_width(x) == "W" and x.isalpha() for x in some)
            parts.append(rf"\protect\nonlatin{{{some}}}{{{spelled}}}" if cjk else spelled)
    return "".join(parts)


def _latin(letter: str) -> str:
    """A letter in a form that pdfLaTeX can always print. Empty if there is none."""
    if letter in LATEX:
        return LATEX[letter]
    if letter.isascii() and letter.isprintable():
        return letter
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in ACCENTS:
        return f"\\{ACCENTS[marks[0]]}{{{base}}}"
    return ""


def _spelled(letter: str) -> str:
    _, korean, sound = unicodedata.name(letter, "").partition("HANGUL SYLLABLE ")
    return sound.lower() if korean else f"(U+{ord(letter):04X})"
