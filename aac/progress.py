"""Messages and progress on stderr: a bar in a terminal, and a line now and then in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import Event, Thread

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    Task,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)

FIRST_LINE_SECONDS = 10.0
LINE_SECONDS = 60.0

console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


@contextmanager
def bars() -> Iterator[Progress]:
    """Progress bars. Without a terminal, their state is printed after 10 s and then each minute."""
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("left"),
        console=console,
        transient=True,
        speed_estimate_period=24 * 3600,
        disable=not console.is_interactive,
    )
    finished = Event()

    def log() -> None:
        pause = FIRST_LINE_SECONDS
        while not finished.wait(pause):
            for task in progress.tasks:
                if not task.finished:
                    console.print(_line(task), style="dim")
            pause = LINE_SECONDS

    if progress.disable:
        Thread(target=log, daemon=True).start()
    try:
        with progress:
            yield progress
    finally:
        finished.set()


@contextmanager
def waiting(what: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show one long wait. Yields a function that takes how much of `total` is done."""
    with bars() as progress:
        task = progress.add_task(what, total=total)
        yield lambda done: progress.update(task, completed=done)


def _line(task: Task) -> str:
    if not task.total or task.time_remaining is None:
        so_far = timedelta(seconds=round(time.monotonic() - (task.start_time or 0)))
        return f"{task.description}: {so_far} so far"
    left = timedelta(seconds=round(task.time_remaining))
    return f"{task.description}: {task.percentage:.0f}%, about {left} left"
