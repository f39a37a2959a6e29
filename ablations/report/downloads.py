"""The report's other files, carried inside its page so that it can be mailed alone."""

import io
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from ablations.report.media import data_uri

PLAIN_BYTES = 500_000
"""A larger file is zipped."""
ZIPPED_BYTES = 2_000_000
"""A file that is still larger is left out."""
BEST_RATIO = 20


def downloads(paths: list[Path]) -> dict[str, str]:
    """A data URI for each file name. It is empty if the file is too large."""
    return dict(map(_download, paths))


def _download(path: Path) -> tuple[str, str]:
    size = path.stat().st_size
    if size <= PLAIN_BYTES:
        return path.name, data_uri("application/octet-stream", path.read_bytes())
    if size <= BEST_RATIO * ZIPPED_BYTES:
        packed = io.BytesIO()
        with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
            archive.write(path, path.name)
        if packed.tell() <= ZIPPED_BYTES:
            return f"{path.name}.zip", data_uri("application/zip", packed.getvalue())
    return path.name, ""
