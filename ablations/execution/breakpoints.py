"""`breakpoint()` where no terminal is listening: an error with a hint, in place of a debugger."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from aac.errors import InputError

HOOK = "PYTHONBREAKPOINT"


@contextmanager
def no_breakpoints() -> Iterator[None]:
    """This holds in this process and in the workers that it starts."""
    before = os.environ.get(HOOK)
    if before != "0":  # The user has turned breakpoints off.
        os.environ[HOOK] = f"{__name__}.refuse"
    try:
        yield
    finally:
        os.environ.pop(HOOK) if before is None else os.environ.update({HOOK: before})


def refuse(*_: object, **__: object) -> NoReturn:
    raise InputError("breakpoint() needs the terminal. Use `ablations run --debug`")
