"""Mistakes that a user can fix."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class InputError(ValueError):
    """Names the file or key, the bad value and what would be right. Shown without a traceback."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    close = get_close_matches(name, names, n=1)
    advice = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."
    return InputError(f"Unknown {what} {name!r}. {advice}")


def checked_device(name: str, known: Collection[str]) -> str:
    """The full name of a device that this machine has."""
    full = "cuda:0" if name == "cuda" else name
    if full not in known:
        raise InputError(f"There is no device {name!r} here. Choose from: {', '.join(known)}.")
    return full


def explain(error: "ValidationError", section: str = "") -> str:
    """pydantic's first complaint, in one line."""
    problem = error.errors()[0]
    name = ".".join(filter(None, [section, *map(str, problem["loc"])][: 2 + (not section)]))
    if problem["type"] == "missing":
        return f"{name} is missing."
    if problem["type"] == "value_error":
        return f"{name}: {problem['ctx']['error']}".removeprefix(": ")
    return f"{name} = {problem['input']!r}: {problem['msg']}."
