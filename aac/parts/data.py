"""The settings that say which clips a model learns from, and which model it starts from."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from aac.errors import InputError
from aac.files import file_digest, read_json
from aac.parts.base import Amount, Part, Section

OWN = "own"
"""The name of the study's own corpus, which `--data` gives."""
MODEL_FILES = ("weights.safetensors", "model.json")
NETWORK = ("features.", "encoder.", "adapter.", "decoder.")
"""The sections that decide what a network's weights mean."""
ONLY_TRAINING = (".weights", "dropout")


class Data(Section):
    scope = "data"
    """No stage reads this scope. A stage's key covers the clips that these settings select."""

    fraction: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The share of the study's own training clips that is used. A smaller share is part of every
    larger one."""


class PhaseCorpus(Section):
    scope = "data"

    corpus: str = ""
    """What this stage trains on: a name from [`corpora`](corpora.md), or `own` for the study's own
    corpus alone. If empty, it trains on the study's own corpus. A stage that learns to caption
    then also uses the corpora that have a weight."""


class Source(Section):
    """A further corpus, under a name of the user's choice."""

    scope = "data"

    path: str
    """`clotho`, `demo`, a folder or a caption file, as for `--data`."""
    columns: str = ""
    """As for `--columns`, such as `caption=text,split=fold`."""
    weight: Amount | Literal["all"] = 0.0
    """How many of its clips an epoch draws for each clip of the own corpus."""
    start_token: bool = True
    """Whether its captions begin with a token of their own when it is mixed in."""
    evaluate: bool = False
    """Whether all models are also scored on its evaluation split."""

    def unused(self) -> set[str]:
        return set() if self.weight else {"start_token"}

    @property
    def key(self) -> str:
        """Equal for all entries that read the same corpus."""
        return f"{self.path}|{self.columns}"


class Start(Part):
    scope = "start"

    start_from: str = ""
    """The folder of a model that this toolkit saved. Training continues from its weights."""

    def files(self) -> list[Path]:
        return [Path(self.start_from, name).expanduser() for name in MODEL_FILES if self.start_from]

    def identity(self) -> dict[str, Any]:
        """A model counts by its content, wherever it lies."""
        return {"start_from": file_digest(self.files()[0])} if self.start_from else {}

    def check(self, ours: dict[str, Any]) -> None:
        """Raise InputError unless these settings build the network that the model has."""
        theirs = self._settings()
        if theirs.get("beam.ensemble", 1) != 1:
            raise InputError(f"{self.start_from} is an ensemble. Start from a single model.")
        if differ := [
            f"{name} = {theirs[name]!r} (here {value!r})"
            for name, value in ours.items()
            if name.startswith(NETWORK) and not name.endswith(ONLY_TRAINING)
            if theirs.get(name, value) != value
        ]:
            raise InputError(
                f"The model in {self.start_from} has {', '.join(differ)}. To start from it, give "
                "these settings the model's values."
            )

    def _settings(self) -> dict[str, Any]:
        weights, description = self.files()
        try:
            weights.stat()
            saved = read_json(description)["settings"]
            tables = {name: table for name, table in saved.items() if isinstance(table, dict)}
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise InputError(
                f"train.start_from = {self.start_from!r}, but that is not a folder with "
                f"{' and '.join(MODEL_FILES)}. A study's results.csv gives each model's folder "
                "under --out."
            ) from None
        # Model format 1 has a table for each section.
        return saved | {f"{name}.{k}": v for name in tables for k, v in tables[name].items()}
