"""Published files, fetched once into a cache that all of a user's studies share."""

import hashlib
from pathlib import Path

from filelock import FileLock

from aac.errors import InputError
from aac.files import cache_folder, read_json, write_json
from aac.progress import bars, console, waiting


def download_path(name: str) -> Path:
    """Where `fetch` keeps a file, and where a user without a network can put it."""
    return cache_folder() / "downloads" / name


def fetch(url: str, name: str, checksum: str) -> Path:
    """The file with this checksum, which is an md5 or "sha256:...". It is downloaded only once."""
    path = download_path(name)
    if _verified(path, checksum):
        return path
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path.with_name(f".{path.name}.lock"))
    with waiting(f"Waiting for another process to download {name}"):
        held = lock.acquire()
    with held:
        if _verified(path, checksum):
            return path
        if not (path.exists() and _matches(path, name, checksum)):
            part = path.with_name(f".{path.name}.part")
            if fault := _download(url, part, name, checksum):
                wrong = " The file that is there now is cut off or wrong." if path.exists() else ""
                raise InputError(
                    f"Cannot download {name}: {fault}. Run again, or get it from {url} "
                    f"({' '.join(_split(checksum))}) and save it as {path}.{wrong}"
                )
            part.replace(path)
        write_json(_receipt(path), _state(path, checksum))
    return path


def _download(url: str, part: Path, name: str, checksum: str) -> str | None:
    """Complete `part` and check it. Returns what went wrong."""
    from aac.data.transfer import transfer

    console.print(f"Downloading {name} from {url}")
    part.touch()
    # If an earlier run left the start of the file, that start may be what is wrong.
    for _ in range(2 if part.stat().st_size else 1):
        if fault := transfer(url, part, name):
            return fault
        if _matches(part, name, checksum):
            return None
        part.write_bytes(b"")
    return "its checksum is wrong"


def _matches(path: Path, name: str, checksum: str) -> bool:
    algorithm, expected = _split(checksum)
    with bars() as progress, progress.open(path, "rb", description=f"Checking {name}") as file:
        found = hashlib.new(algorithm, usedforsecurity=False)
        while block := file.read(2**20):
            found.update(block)
    return found.hexdigest() == expected


def _split(checksum: str) -> tuple[str, str]:
    algorithm, _, value = checksum.rpartition(":")
    return algorithm or "md5", value


def _verified(path: Path, checksum: str) -> bool:
    try:
        return read_json(_receipt(path)) == _state(path, checksum)
    except (OSError, ValueError):
        return False


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.verified")


def _state(path: Path, checksum: str) -> list[str | int]:
    status = path.stat()
    return [checksum, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
