"""Fetching weights from the Hugging Face hub, reading them and fitting them to an encoder."""

import os
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from aac.catalog import Published
from aac.errors import InputError
from aac.files import cache_folder

HUB_FILE = "model.safetensors"


def from_hub(weights: Published) -> Path:
    """A copy that the user put in our cache, or else the hub's, downloaded once."""
    placed = cache_folder() / "weights" / weights.source / HUB_FILE
    if placed.is_file():
        return placed
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    constants.HF_HUB_DISABLE_TELEMETRY = True  # It may have been imported before.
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


def read(path: Path) -> dict[str, Tensor]:
    """The tensors of a safetensors file or of a saved state dict. Runs no code from the file."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        state = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # Which one depends on where the file breaks off.
        raise InputError(f"{path} is cut off, or is not a file of plain tensors.") from error
    if not isinstance(state, dict) or not all(map(torch.is_tensor, state.values())):
        raise InputError(f"{path} must hold a state dict: names and tensors, and nothing else.")
    return state


@contextmanager
def translating(path: Path) -> Iterator[dict[str, Tensor]]:
    """A file's tensors, to be renamed and reshaped. Names the first one that is not there."""
    state = read(path)
    try:
        yield state
    except KeyError as error:
        raise InputError(f"{path} does not fit this encoder: it has no tensor {error}.") from error
    except (RuntimeError, IndexError) as error:
        reason = textwrap.shorten(str(error), 200)
        raise InputError(f"{path} does not fit this encoder: {reason}") from error


def refuse_extras(names: Iterable[str], modules: Iterable[str], path: Path) -> None:
    """Catch a larger network, of which ours would take a part: each name must be in `modules`."""
    known = tuple(f"{module}." for module in modules)
    for name in names:
        if not name.startswith(known):
            raise InputError(f"{path} does not fit this encoder: {name!r} has no place.")


def assign(module: nn.Module, state: dict[str, Tensor], path: Path) -> None:
    """Load `state`, which must have exactly the module's names and shapes."""
    wanted = module.state_dict()
    faults = [f"it has no tensor {name!r}" for name in wanted if name not in state]
    for name, tensor in state.items():
        if name not in wanted:
            faults.append(f"{name!r} has no place")
        elif tensor.shape != wanted[name].shape:
            faults.append(f"{name!r} is {tuple(tensor.shape)}, not {tuple(wanted[name].shape)}")
    if faults:
        more = f", and {len(faults) - 1} more" if faults[1:] else ""
        raise InputError(f"{path} does not fit this encoder: {faults[0]}{more}.")
    module.load_state_dict(state)


def load(encoder: nn.Module, path: Path) -> None:
    """Load a file that holds the encoder's own state dict."""
    assign(encoder, read(path), path)
