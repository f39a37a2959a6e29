"""A model on disk: a folder with safetensors and JSON that needs nothing else."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field
from safetensors import SafetensorError
from safetensors.torch import load_file

from aac.errors import InputError
from aac.files import read_json, write_json
from aac.models.ensemble import Ensemble
from aac.models.network import Model, build_encoder
from aac.models.vocabulary import Vocabulary
from aac.parts.plugins import is_plugin
from aac.settings import TABLES, Settings

FORMAT = 2
WEIGHTS, DESCRIPTION = "weights.safetensors", "model.json"


class Description(BaseModel):
    format: int
    settings: dict[str, Any]
    """By dotted names. Format 1 has a table for each section."""
    seconds: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    """The length of the longest clip that it was trained on."""
    words: list[str]

    def for_inference(self) -> dict[str, Any]:
        flat = dict(self.settings)
        for section, table in self.settings.items() if self.format == 1 else ():
            if isinstance(table, dict):
                flat |= {f"{section}.{name}": value for name, value in table.items()}
        return {name: value for name, value in flat.items() if not _only_trains(name, value)}

    def code(self) -> list[str]:
        """The user's own parts that loading the model would import."""
        return [value for value in self.for_inference().values() if _names_code(value)]


def _only_trains(name: str, value: Any) -> bool:
    section = name.partition(".")[0]
    return section in TABLES or (section == "train" and _names_code(value))


def _names_code(value: Any) -> bool:
    return isinstance(value, str) and is_plugin(value)


def describe_model(folder: Path, settings: dict[str, Any], model: Model, seconds: float) -> None:
    words, settings = model.vocabulary.words, settings | model.settings.pinned()
    description = Description(format=FORMAT, settings=settings, seconds=seconds, words=words)
    write_json(folder / DESCRIPTION, description.model_dump())


def read_description(folder: Path) -> Description:
    try:
        stored = read_json(folder / DESCRIPTION)
        if (version := stored["format"]) <= FORMAT:
            return Description.model_validate(stored)
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} is not a model: its {DESCRIPTION} is missing or damaged. "
            "A study's results.csv gives each model's folder under --out."
        ) from None
    raise InputError(f"{folder} has model format {version}, from a newer version. Upgrade.")


def load_model(folder: Path, settings: Settings) -> Model:
    """The saved network without its loss terms, built by these settings, in eval mode."""
    vocabulary = Vocabulary(read_description(folder).words)
    members = [
        Model(settings, build_encoder(settings, weights=False), vocabulary)
        for _ in range(settings.beam.ensemble)
    ]
    model = Ensemble(members) if len(members) > 1 else members[0]
    try:
        stored = load_file(folder / WEIGHTS)
        model.load_state_dict({k: v for k, v in stored.items() if not k.startswith("loss_terms.")})
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"Cannot load {folder / WEIGHTS}: {cause}") from None
    return model.eval()
