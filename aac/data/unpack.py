"""Unpacking 7z archives, with progress."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from py7zr import SevenZipFile
from py7zr.callbacks import ExtractCallback

from aac.progress import waiting


def unpack(paths: list[Path], folder: Path, what: str) -> None:
    with waiting(what, sum(map(_unpacked_bytes, paths))) as show:
        counter = _Counter(show)
        for path in paths:
            with SevenZipFile(path) as archive:
                archive.extractall(folder, callback=counter)


def _unpacked_bytes(path: Path) -> int:
    with SevenZipFile(path) as archive:
        return sum(file.uncompressed for file in archive.list())


@dataclass
class _Counter(ExtractCallback):
    show: Callable[[float], None]
    done: int = 0

    def report_update(self, decompressed_bytes: str) -> None:
        self.done += int(decompressed_bytes)
        self.show(self.done)

    def _ignore(self, *_: object, **__: object) -> None:
        pass

    report_start_preparation = report_start = report_end = _ignore
    report_warning = report_postprocess = _ignore
