"""Getting a large file from a server that may be busy, and may drop the connection."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from pathlib import Path
from time import sleep
from typing import cast

import requests
from urllib3 import Retry, exceptions

from aac.progress import bars, console

HEADERS = {
    # Zenodo refuses the default agent of requests, and asks for one that names the program.
    "User-Agent": "aac-ablations (ablation studies for audio captioning)",
    # A range of a compressed answer would not be a range of the file.
    "Accept-Encoding": "identity",
}
PAUSES = (1, 2, 4, 8, 16, 32, 60, 60)
"""Seconds to wait after each attempt in a row that makes no progress. Then the download fails."""
LONGEST_PAUSE = 3600
"""Seconds. If a server asks for a longer pause, the download fails at once."""
TIMEOUT_SECONDS = (15, 60)
"""For connecting, and for each read."""


def transfer(url: str, part: Path, name: str) -> str | None:
    """Append the rest of the file to `part`. Returns what went wrong."""
    pauses, furthest, reached = iter(PAUSES), part.stat().st_size, False
    with bars() as progress:
        show = partial(progress.update, progress.add_task(f"Downloading {name}", total=None))
        while True:
            try:
                _attempt(url, part, show)
                return None
            except requests.HTTPError as error:
                answer = cast(requests.Response, error.response)
                fault = f"the server answered {answer.status_code} {answer.reason}"
                if answer.status_code not in (408, 429) and answer.status_code < 500:
                    return fault
                asked = _retry_after(answer)
            except (requests.RequestException, exceptions.HTTPError) as error:
                fault, asked = "the server stopped answering", 0.0
                if not reached and any(isinstance(a, exceptions.MaxRetryError) for a in error.args):
                    return "the server cannot be reached"
            except OSError as error:
                return str(error.strerror).lower()
            reached = True
            if part.stat().st_size > furthest:
                pauses, furthest = iter(PAUSES), part.stat().st_size
            elif asked > LONGEST_PAUSE:
                return f"{fault}, and asks for a pause of {asked / 3600:.1f} hours"
            elif (pause := next(pauses, None)) is None:
                return f"{fault}, and {len(PAUSES) + 1} attempts in a row made no progress"
            else:
                console.print(f"{name}: {fault}. Trying again in {max(pause, asked):.0f} s.")
                sleep(max(pause, asked))


def _attempt(url: str, part: Path, show: Callable[..., None]) -> None:
    had = part.stat().st_size
    headers = HEADERS | ({"Range": f"bytes={had}-"} if had else {})
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as answer:
        if answer.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # There is nothing after the bytes that we have.
        answer.raise_for_status()
        with part.open("ab" if answer.status_code == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
            if left := answer.raw.length_remaining:
                show(total=file.tell() + left, completed=file.tell())
            # Unlike iter_content, read1 keeps all the bytes that came before a connection broke.
            while block := answer.raw.read1(2**20, decode_content=True):
                file.write(block)
                show(completed=file.tell())


def _retry_after(answer: requests.Response) -> float:
    """Seconds. The header may give them as a number or as a date."""
    with suppress(exceptions.InvalidHeader):
        return Retry().get_retry_after(answer.raw) or 0
    return 0
