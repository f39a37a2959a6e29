"""Timed captions as WebVTT, for players that show them to deaf viewers (section 5.1)."""

import html
from collections.abc import Iterable, Iterator

from aac.inference.captioner import Cue


def webvtt(cues: Iterable[Cue]) -> Iterator[str]:
    """The lines of a WebVTT file."""
    yield "WEBVTT"
    for cue in cues:
        yield from ("", f"{_clock(cue.start)} --> {_clock(cue.end)}")
        yield html.escape(cue.caption, quote=False)


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
