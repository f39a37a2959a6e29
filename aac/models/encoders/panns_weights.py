"""The official PANNs checkpoints: fetching them, and loading them into our networks."""

from pathlib import Path
from urllib.parse import quote

import numpy as np
import torch
from torch import Tensor

from aac.data.download import fetch
from aac.errors import InputError
from aac.models.encoders.contract import Encoder
from aac.models.encoders.panns import Bottleneck

RECORD = "https://zenodo.org/record/3987831/files/"


def _official_name(key: str, resnet: bool) -> str:
    """What the official checkpoints call one of our parameters."""
    _, block, _, layer, name = key.split(".", 4)
    if (block, layer) == ("0", "0"):
        return f"bn0.{name}"
    if not resnet or block == "0":
        return f"conv_block{int(block) + 1}.{name}"
    if block == "5":
        return f"conv_block_after1.{name}"
    first = 0 if block == "1" else 1  # later shortcuts begin with a pooling layer
    name = name.replace("skip_conv", f"downsample.{first}")
    return f"resnet.layer{block}.{layer}." + name.replace("skip_bn", f"downsample.{first + 1}")


def download(file: str, md5: str) -> Path:
    return fetch(RECORD + quote(file), file, md5)


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """The tensors of an official file. Some of those hold NumPy integers too; no code is run."""
    reconstruct = np._core.multiarray._reconstruct  # type: ignore[attr-defined]
    allowed = [np.ndarray, np.dtype, np.dtypes.Int64DType, reconstruct]
    allowed.append((reconstruct, "numpy.core.multiarray._reconstruct"))
    try:
        with torch.serialization.safe_globals(allowed):
            return torch.load(path, map_location="cpu", weights_only=True)["model"]
    except Exception as error:
        raise InputError(
            f"{path} is not a PANNs checkpoint: a torch file with plain tensors under 'model'."
        ) from error


def load(encoder: Encoder, path: Path) -> None:
    official = read_checkpoint(path)
    resnet = any(isinstance(module, Bottleneck) for module in encoder.modules())
    ours = encoder.state_dict()
    names = {key: _official_name(key, resnet) for key in ours}
    wanted = {names[key]: tuple(value.shape) for key, value in ours.items()}
    found = {
        name: tuple(value.shape)
        for name, value in official.items()
        if name.startswith(("bn0", "conv_block", "resnet"))
    }
    for name in {**wanted, **found}:
        if wanted.get(name) != found.get(name):
            raise InputError(
                f"{path} does not fit this encoder: {name} is {found.get(name, 'absent')} in the "
                f"file and {wanted.get(name, 'absent')} in the encoder. Check encoder.name."
            )
    # The official kernels have time before frequency.
    swapped = {name: value.mT if value.ndim == 4 else value for name, value in official.items()}
    encoder.load_state_dict({key: swapped[name] for key, name in names.items()})
