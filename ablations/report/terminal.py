"""The report in a terminal. Labels wrap and wide tables split, so that no number is cut."""

import re
from collections.abc import Iterator
from textwrap import fill

from rich.cells import cell_len
from rich.console import Console
from rich.rule import Rule
from rich.table import Column
from rich.table import Table as Grid
from rich.text import Text

from ablations.analysis.summary import Summary
from ablations.report import notes
from ablations.report.advice import next_steps
from ablations.report.headline import answer
from ablations.report.tables import Table, tables

NARROWEST_LABEL = 14  # letters


def show(summary: Summary) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    caveats, footnotes = notes.warnings(summary), notes.notes(summary)
    console.print(f"\n{summary.study.question}", style="bold")
    console.print(answer(summary))
    for caveat in caveats:
        console.print(caveat, style="yellow")
    for table in tables(summary):
        console.print(f"\n{table.title}", style="italic")
        _print(console, table)
        for remark in table.remarks + [note for note in table.footnotes if note not in footnotes]:
            console.print(remark)
    console.print()
    for note in footnotes:
        if note not in caveats:
            console.print(note, style="dim")
    if steps := next_steps(summary):
        console.print("\nWhat to do next", style="bold")
    for step in steps:
        console.print(f"- {step.text}")
        if step.command:
            console.print(f"    {step.command}", style="cyan", soft_wrap=True)


def _print(console: Console, table: Table) -> None:
    widths = table.widths
    longest = max(cell_len(text) for text in [table.corner, *(x.label for x in table.lines)])
    for part in _parts(widths, console.width - min(longest, NARROWEST_LABEL)):
        room = console.width - sum(widths[i] + 1 for i in part)
        gap = 2 if longest + len(part) <= room else 1
        layout = [max(1, min(longest, room)), *(widths[i] + gap for i in part)]
        heading = _grid(layout)
        heading.add_row(table.corner, *(table.columns[i] for i in part), style="bold")
        console.print(heading)
        console.print(Rule(style="dim"), width=sum(layout))
        for group, lines in table.sections:
            if group:
                console.print(group, style="cyan")
            grid = _grid(layout)
            for line in lines:
                cells = (Text(line.cells[i], "bold" if i in line.bold else "") for i in part)
                grid.add_row(_label(line.label, layout[0]), *cells, style="dim" * line.aside)
            console.print(grid)


def _label(label: str, width: int) -> Text:
    """Wrapped after hyphens too, with a count such as "(1 failed)" on a line of its own."""
    parts = [label] if cell_len(label) <= width else re.split(r" (?=\(\d)", label)
    return Text("\n".join(fill(part, width) for part in parts))


def _parts(widths: list[int], room: int) -> Iterator[list[int]]:
    """Runs of columns that fit in `room`, with a space before each."""
    part: list[int] = []
    for index in range(len(widths)):
        if part and sum(widths[i] + 1 for i in [*part, index]) > room:
            yield part
            part = []
        part.append(index)
    yield part


def _grid(widths: list[int]) -> Grid:
    numbers = (Column(width=width, justify="right") for width in widths[1:])
    return Grid.grid(Column(width=widths[0], overflow="fold"), *numbers)
