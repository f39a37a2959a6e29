"""Which files a user's code opens, such as a config or weights. They are part of its results."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from traceback import walk_stack
from typing import Any
from unittest.mock import patch

from aac.parts import plugins, sources

SYSTEM = ("/dev/", "/etc/", "/proc/", "/sys/", "/usr/share/", str(Path(os.__file__).parent))
COMPILER_CACHES = ("torchinductor", ".triton", ".nbi", ".nbc")


class Opened:
    def __init__(self) -> None:
        self.read: set[str] = set()
        self.written: set[str] = set()

    def paths(self) -> set[Path]:
        """The files that were only read, spelled as the code spelled them."""
        written = set(map(os.path.abspath, self.written))
        read = (name for name in tuple(self.read) if os.path.abspath(name) not in written)  # noqa: PTH100
        return set(filter(_is_input, map(_source, read)))


_recordings: list[Opened] = []


@contextmanager
def recording() -> Iterator[Opened]:
    """Import users' code again when it is next used, and note the files that it opens."""
    import safetensors.torch

    native = safetensors.safe_open

    def safe_open(filename: Any, *arguments: Any, **options: Any) -> Any:
        _on_event("open", (filename, "r", os.O_RDONLY))
        return native(filename, *arguments, **options)

    _listen()
    plugins.forget()
    _recordings.append(opened := Opened())
    with ExitStack() as stack:
        stack.callback(_recordings.remove, opened)
        for module in (safetensors, safetensors.torch):  # It opens files in native code.
            stack.enter_context(patch.object(module, "safe_open", safe_open))
        yield opened


@cache
def _listen() -> None:
    sys.addaudithook(_on_event)


def _on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _recordings or isinstance(arguments[0], int):
        return
    if any(
        frame.f_code.co_filename in plugins.user_files for frame, _ in walk_stack(sys._getframe())
    ):
        path, _, flags = arguments
        for opened in _recordings:
            writes = flags & (os.O_WRONLY | os.O_RDWR)
            (opened.written if writes else opened.read).add(os.fsdecode(path))


def _source(name: str) -> Path:
    with suppress(ValueError):
        return Path(source_from_cache(name))
    return Path(name)


def _is_input(path: Path) -> bool:
    """False for libraries, the system, and source files that are in the keys already."""
    name = str(path.absolute())
    if name.startswith(SYSTEM) or name in plugins.user_files or not path.is_file():
        return False
    if any(marker in name for marker in COMPILER_CACHES):
        return False
    ours = any(path.is_relative_to(sources.ROOT / package) for package in plugins.TOOLKIT)
    return not (ours or plugins.is_installed(path))
