"""Published files, fetched once into a cache that all of a user's studies share."""

import hashlib
import sys
from pathlib import Path

from filelock import FileLock

from aac.errors import InputError
from aac.files import cache_folder, read_json, write_json

ATTEMPTS = 5


def download_path(name: str) -> Path:
    """Where `fetch` keeps a file, and where a user without a network can put it."""
    return cache_folder() / "downloads" / name


def fetch(url: str, name: str, md5: str) -> Path:
    """The file with this checksum, downloaded unless it is already there."""
    path = download_path(name)
    if _verified(path, md5):
        return path
    path.parent.mkdir(exist_ok=True)
    with FileLock(path.with_name(f".{name}.lock")):
        if _verified(path, md5):
            return path
        if not (path.exists() and _md5(path) == md5):
            part = path.with_name(f".{name}.part")
            if fault := _download(url, part, name, md5):
                wrong = " The file that is there now is cut off or wrong." if path.exists() else ""
                raise InputError(
                    f"Cannot download {name}: {fault}. Run again, or get it from {url} "
                    f"(md5 {md5}) and save it as {path}.{wrong}"
                )
            part.replace(path)
        write_json(_receipt(path), _state(path, md5))
    return path


def _download(url: str, part: Path, name: str, md5: str) -> str | None:
    """Complete `part`, from where any earlier attempt stopped. Returns what went wrong."""
    import pooch
    import requests

    print(f"Downloading {name} from {url}", file=sys.stderr)
    part.touch()
    for _ in range(ATTEMPTS):
        had = part.stat().st_size
        headers = {"Range": f"bytes={had}-"} if had else {}
        get = pooch.HTTPDownloader(sys.stderr.isatty(), chunk_size=1 << 16, headers=headers)
        try:
            with part.open("ab") as file:
                get(url, file, None)
        except requests.RequestException as error:
            if part.stat().st_size > had:
                continue
            if error.response is None:
                return "the server cannot be reached or stopped answering"
            if error.response.status_code != 416:  # 416: there is nothing past what we have.
                return f"the server answered {error.response.status_code} {error.response.reason}"
        except OSError as error:
            return str(error.strerror).lower()
        if (found := _md5(part)) == md5:
            return None
        part.write_bytes(b"")
        if not had:  # Otherwise the old part may be at fault, or a server that ignores ranges.
            return f"its checksum is wrong (md5 {found})"
    return "the connection keeps breaking"


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _verified(path: Path, md5: str) -> bool:
    try:
        return read_json(_receipt(path)) == _state(path, md5)
    except (OSError, ValueError):
        return False


def _receipt(path: Path) -> Path:
    return path.with_name(f".{path.name}.verified")


def _state(path: Path, md5: str) -> list[str | int]:
    status = path.stat()
    return [md5, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
