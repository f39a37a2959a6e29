"""The Hugging Face hub: published weights, and models named `hf/<hub id or folder>`.

Planning reads this file, so it imports no large library until something must be fetched.
"""

import os
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aac.errors import InputError
from aac.files import read_json, remembered
from aac.parts.encoder import HUB_FILE, Published

PREFIX = "hf/"
CONFIG = "config.json"
SUFFIXES = (".json", ".safetensors", ".bin", ".model", ".txt")
"""Of the files that `transformers` reads from a folder."""


@dataclass(frozen=True)
class HubModel:
    name: str
    """`hf/<folder>`, `hf/<hub id>` or `hf/<hub id>@<revision>`."""

    @property
    def folder(self) -> Path | None:
        source = self.name.removeprefix(PREFIX)
        path = Path(source).expanduser()
        if source and path.is_dir():
            return path
        if source.startswith(("/", ".", "~")):
            raise InputError(f"{self.name} needs the folder {path.absolute()}, which is not there.")
        return None

    @property
    def repository(self) -> str:
        return self.name.removeprefix(PREFIX).partition("@")[0]

    def commit(self) -> str:
        """The one that was current at first use. A later upload then changes no study."""
        revision = self.name.partition("@")[2] or "main"
        return remembered(
            "hub", [self.repository, revision], lambda: self._fetch(CONFIG, revision).parent.name
        )

    def files(self) -> list[Path]:
        """The files of a folder, which count by their content."""
        inside = sorted(self.folder.glob("[!.]*")) if self.folder else []
        return [path for path in inside if path.suffix in SUFFIXES]

    def identity(self) -> str:
        """What stands for the name in a key. Where a folder lies does not count."""
        return PREFIX if self.folder else f"{PREFIX}{self.repository}@{self.commit()}"

    def read(self, file: str = CONFIG) -> dict[str, Any]:
        """One of the model's JSON files."""
        if not (folder := self.folder):
            commit = self.commit()
            asked = [self.repository, commit, file]
            return remembered("hub", asked, lambda: read_json(self._fetch(file, commit)))
        with self._explained(f"read {file} of"):
            return dict(read_json(folder / file))

    def check(self) -> None:
        """Raise InputError unless the model exists and `transformers` has the code for it."""
        if "auto_map" in self.read():
            raise InputError(
                f"{self.name} needs Python code from its own repository, and the toolkit never "
                "runs such code. Load the model in a part of your own: see docs/extending.md."
            )

    def load(self, kind: Any, **options: Any) -> Any:
        """`kind.from_pretrained`, for a class such as `AutoConfig` or `AutoModel`."""
        self.check()
        options |= {} if self.folder else {"revision": self.commit()}
        with self._explained("load"):
            source = str(self.folder or self.repository)
            return kind.from_pretrained(source, trust_remote_code=False, **options)

    def _fetch(self, file: str, revision: str) -> Path:
        from huggingface_hub import hf_hub_download

        with self._explained(f"download {file} of"):
            return Path(hf_hub_download(self.repository, file, revision=revision))

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        if not self.folder:
            no_telemetry()
        try:
            yield
        except Exception as error:  # The libraries let many kinds of error through.
            reason = textwrap.shorten(str(error), 200) or type(error).__name__
            advice = " Check the name, or download the model and give its folder as hf/<folder>."
            failure = f"Could not {action} {self.name} ({reason})."
            raise InputError(failure if self.folder else failure + advice) from error


def from_hub(weights: Published) -> Path:
    """A copy that the user put in our cache, or else the hub's, downloaded once."""
    placed = weights.placed()
    if placed.is_file():
        return placed
    no_telemetry()
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    try:
        # Even where the pin is a branch, all the runs of a study get the same file.
        cached = try_to_load_from_cache(weights.source, HUB_FILE, revision=weights.pin)
        if isinstance(cached, str):
            return Path(cached)
        return Path(hf_hub_download(weights.source, HUB_FILE, revision=weights.pin))
    except Exception as error:  # The client lets its transport's errors through.
        address = f"{constants.ENDPOINT}/{weights.source}/resolve/{weights.pin}/{HUB_FILE}"
        raise InputError(
            f"Could not download {HUB_FILE} of {weights.source} ({type(error).__name__}). "
            f"Get it from {address} and save it as {placed}."
        ) from error


def no_telemetry() -> None:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True  # It may have been imported before.
