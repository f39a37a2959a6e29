"""Ctrl-C and SIGTERM, remembered: Python drops an interrupt that lands in a finaliser."""

import signal
from threading import Event

_asked = Event()


def listen() -> None:
    """Stop on either signal, even in a script's background job, which would ignore the first."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _interrupt)


def check() -> None:
    if _asked.is_set():
        raise KeyboardInterrupt


def _interrupt(*_: object) -> None:
    _asked.set()
    raise KeyboardInterrupt
