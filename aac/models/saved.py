"""A model on disk: a folder with safetensors and JSON that needs nothing else."""

from pathlib import Path

from pydantic import BaseModel
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor

from aac.errors import InputError
from aac.files import read_json, replacing, write_json
from aac.models import encoders
from aac.models.network import Model
from aac.models.vocabulary import Vocabulary
from aac.settings import Settings

FORMAT = 1
WEIGHTS, DESCRIPTION = "weights.safetensors", "model.json"


def save_tensors(path: Path, tensors: dict[str, Tensor], note: str = "") -> None:
    with replacing(path) as scratch:
        packed = {name: value.cpu().contiguous() for name, value in tensors.items()}
        save_file(packed, scratch, {"note": note})
        scratch.chmod(path.parent.stat().st_mode & 0o666)  # safetensors lets only the owner read


class Description(BaseModel):
    format: int
    settings: Settings
    seconds: float
    """The length of the longest clip that it was trained on."""
    words: list[str]


def describe_model(folder: Path, model: Model, seconds: float) -> None:
    words = model.vocabulary.words
    description = Description(format=FORMAT, settings=model.settings, seconds=seconds, words=words)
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
    """The saved network, built by these settings, in eval mode."""
    vocabulary = Vocabulary(read_description(folder).words)
    model = Model(settings, encoders.build(settings, weights=False), vocabulary)
    try:
        model.load_state_dict(load_file(folder / WEIGHTS))
    except (OSError, SafetensorError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"Cannot load {folder / WEIGHTS}: {cause}") from None
    return model.eval()
