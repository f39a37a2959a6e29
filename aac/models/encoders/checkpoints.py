"""Reading a checkpoint, and fitting its weights to an encoder."""

import re
import textwrap
from argparse import Namespace
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from aac.errors import InputError

WRAPPERS = ("model", "state_dict", "model_state_dict")
"""The usual keys of the weights, where a file holds several sets of tensors."""
PREFIX = re.compile(r"(module|model|base|base_model|backbone|net|network|encoder|audio_encoder)\.")
"""What DataParallel or a user's own module puts before every name."""


def read(path: Path, expected: Collection[str] = ()) -> dict[str, Tensor]:
    """The tensors of a checkpoint, without its wrapper and prefix. Runs no code from the file.

    Given the `expected` names, it finds any prefix, and so an encoder inside a larger model.
    """
    state = _state_dict(_opened(path), path)
    state = {name.replace("_orig_mod.", ""): tensor for name, tensor in state.items()}  # compiled
    if expected:
        prefix = _prefix(state, set(expected), path)
        return {n.removeprefix(prefix): t for n, t in state.items() if n.startswith(prefix)}
    while (found := PREFIX.match(min(state))) and all(n.startswith(found[0]) for n in state):
        state = {name.removeprefix(found[0]): tensor for name, tensor in state.items()}
    return state


def _opened(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    try:
        if is_safetensors:
            return load_file(path)
        with path.open("rb") as file, torch.serialization.safe_globals(_plain_data()):
            return torch.load(file, map_location="cpu", weights_only=True)
    except Exception as error:  # The type depends on where the file breaks off.
        if found := re.search(r"GLOBAL ([\w.]+)", str(error)):
            raise InputError(
                f"{path} holds a Python object ({found[1][:80]}), and loading it could run code. "
                "Save only the weights: torch.save(model.state_dict(), path)."
            ) from error
        raise InputError(f"{path} is cut off, or is not a torch or safetensors file.") from error


def _plain_data() -> list[Any]:
    """What training scripts save beside the weights: NumPy's numbers, and their options."""
    arrays = np._core.multiarray  # type: ignore[attr-defined]
    makers = [arrays._reconstruct, arrays.scalar]
    in_numpy_1 = [(maker, f"numpy.core.multiarray.{maker.__name__}") for maker in makers]
    dtypes = {type(np.dtype(code)) for code in "?bhilqBHILQefdUS"}
    return [Namespace, np.ndarray, np.dtype, *dtypes, *makers, *in_numpy_1]


def _state_dict(saved: Any, path: Path) -> dict[str, Tensor]:
    """The set of named tensors, at the top of the file or under one or two keys."""
    found = dict(_tensor_sets(saved))
    if len(found) > 1:  # A lone tensor beside the weights is a loss or a random state.
        usual = [keys for keys in found if keys and set(keys) <= set(WRAPPERS)]
        found = {keys: found[keys] for keys in usual or [k for k in found if len(found[k]) > 1]}
    if len(found) > 1:
        places = ", ".join(repr(".".join(keys)) for keys in list(found)[:5])
        raise InputError(f"{path} holds several sets of weights ({places}). Save only one.")
    if not found:
        raise InputError(f"{path} holds no state dict, which maps names to tensors.")
    return found.popitem()[1]


def _tensor_sets(
    saved: Any, keys: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], dict[str, Tensor]]]:
    if isinstance(saved, dict) and len(keys) <= 2:
        named = {name: value for name, value in saved.items() if isinstance(name, str)}
        if tensors := {name: value for name, value in named.items() if torch.is_tensor(value)}:
            yield keys, tensors
        for name, value in named.items():
            yield from _tensor_sets(value, (*keys, name))


def _prefix(names: Iterable[str], expected: set[str], path: Path) -> str:
    """The prefix under which most of the expected names are."""
    counts = Counter(
        name[: dot.end()]
        for name in names
        for dot in re.finditer(r"^|\.", name)
        if name[dot.end() :] in expected
    )
    best = [prefix for prefix in counts if counts[prefix] == max(counts.values())]
    if len(best) > 1 and "" not in best:
        raise InputError(
            f"{path} holds this encoder more than once, under {best[0]!r} and {best[1]!r}. "
            "Save only one."
        )
    return min(best, default="")


@contextmanager
def translating(path: Path) -> Iterator[dict[str, Tensor]]:
    """A file's tensors, to be renamed and reshaped. Names the first one that is not there."""
    state = read(path)
    try:
        yield state
    except KeyError as error:
        ending = f".{error.args[0]}"
        if longer := next((name for name in state if name.endswith(ending)), None):
            raise InputError(
                f"{path} has the prefix {longer.removesuffix(ending) + '.'!r} before its names. "
                "Save the state dict of that part alone."
            ) from error
        raise InputError(f"{path} does not fit this encoder: it has no tensor {error}.") from error
    except (RuntimeError, IndexError) as error:
        reason = textwrap.shorten(str(error), 200)
        raise InputError(f"{path} does not fit this encoder: {reason}") from error


def refuse_extras(names: Iterable[str], modules: Iterable[str], path: Path) -> None:
    """Refuse the file of a larger network: each name must belong to one of `modules`."""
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
    assign(encoder, read(path, encoder.state_dict()), path)


def load_from_timm(encoder: nn.Module, path: Path, names: list[str], unused: list[str]) -> None:
    """Load a network in timm's format, summing its first kernel over the colours.

    `names` are the file's for the modules with weights, in the order in which they run.
    """
    leaves = [
        (name, module)
        for name, module in encoder.named_modules()
        if isinstance(module, nn.Conv2d | nn.BatchNorm2d | nn.Linear)
    ]
    ours = {}
    with translating(path) as state:
        state[f"{names[0]}.weight"] = state[f"{names[0]}.weight"].sum(1, keepdim=True)
        for (name, module), theirs in zip(leaves, names, strict=False):
            for kind in module.state_dict():
                tensor = state[f"{theirs}.{kind}"]
                is_matrix = isinstance(module, nn.Linear) and kind == "weight"
                ours[f"{name}.{kind}"] = tensor.flatten(1) if is_matrix else tensor
    refuse_extras(state, [*names, *unused], path)
    assign(encoder, ours, path)
