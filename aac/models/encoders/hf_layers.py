"""Takes the layers out of a `transformers` encoder, after watching how the model calls them."""

from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from aac.errors import InputError
from aac.models.encoders.hf_families import position_bias_of


class Reached(Exception):
    """Ends the model's own forward pass at its first layer."""

    def __init__(self, hidden: Tensor) -> None:
        self.hidden = hidden


class Stop(nn.Module):
    def forward(self, hidden: Tensor, *_: Any, **__: Any) -> None:
        raise Reached(hidden)


@dataclass(frozen=True, eq=False)
class Call:
    name: str
    module: nn.Module
    arguments: tuple[Any, ...]
    options: dict[str, Any]


class Repeated(nn.Module):
    """Calls a module as its model did, on other hidden states."""

    def __init__(self, call: Call, model: nn.Module) -> None:
        super().__init__()
        self.module, self.arguments = call.module, call.arguments[1:]
        self.options = dict(call.options)
        self.bias = position_bias_of(model) if "position_bias" in call.options else None
        if self.bias:
            del self.options["position_bias"]

    def holds_tensors(self) -> bool:
        """Such an argument was made for the clip that was watched, and would fit no other."""
        given = [*self.arguments, *self.options.values()]
        inner = [each for value in given if isinstance(value, tuple | list) for each in value]
        return any(map(torch.is_tensor, given + inner))

    def forward(self, hidden: Tensor) -> Tensor:
        bias = {"position_bias": self.bias(hidden)} if self.bias else {}
        return last_hidden(self.module(hidden, *self.arguments, **self.options, **bias))


def last_hidden(output: Any) -> Any:
    if hasattr(output, "last_hidden_state"):
        return output.last_hidden_state
    return output[0] if isinstance(output, tuple) else output


def divide(model: nn.Module, probe: dict[str, Tensor], name: str) -> tuple[list[nn.Module], int]:
    """Remove the layers from the model, and return them with the channels of the last.

    The last one includes what follows it, such as a final norm. If running them in turn does not
    give the model's own output, the model stays whole and no layers are returned.
    """
    try:
        calls, expected = _watch(model, probe)
    except Exception as error:
        raise InputError(f"{name} cannot be run as an audio encoder: {error}") from error
    lists = {n: m for n, m in model.named_modules() if isinstance(m, nn.ModuleList)}
    place = max(lists, key=lambda n: sum(p.numel() for p in lists[n].parameters()), default="")
    layers = [call for call in calls if call.name.rpartition(".")[0] == place]
    with suppress(RuntimeError, TypeError, IndexError, AttributeError):
        after = _outermost(calls[calls.index(layers[-1]) + 1 :], layers[-1].name)
        steps = [Repeated(call, model) for call in layers + after]
        result = nn.Sequential(*steps)(layers[0].arguments[0])
        # Sorted, because CLAP rearranges its output.
        same = torch.allclose(result.flatten().sort()[0], expected.flatten().sort()[0], atol=1e-5)
        if same and result.ndim == 3 and not any(step.holds_tensors() for step in steps):
            model.set_submodule(place, nn.ModuleList([Stop()]))
            for call in after:
                model.set_submodule(call.name, nn.Identity())
            last = len(layers) - 1
            return [*steps[:last], nn.Sequential(*steps[last:])], result.shape[2]
    if not torch.is_tensor(expected) or expected.ndim != 3:
        raise InputError(f"{name} does not give a sequence of frames, so it is no audio encoder.")
    return [], expected.shape[2]


def _watch(model: nn.Module, probe: dict[str, Tensor]) -> tuple[list[Call], Any]:
    """The calls of the model's modules in the order in which they begin, and its output."""
    calls: list[Call] = []
    names = {module: name for name, module in model.named_modules()}

    def note(module: nn.Module, arguments: tuple[Any, ...], options: dict[str, Any]) -> None:
        calls.append(Call(names[module], module, arguments, options))

    with ExitStack() as hooks:
        for module in names:
            hooks.enter_context(module.register_forward_pre_hook(note, with_kwargs=True))
        return calls, last_hidden(model(**probe))


def _outermost(calls: list[Call], inside: str) -> list[Call]:
    """Those with weights, and not inside the last layer or inside another of them."""
    kept: list[Call] = []
    for call in calls:
        outer = tuple(f"{name}." for name in (inside, *(each.name for each in kept)))
        if not call.name.startswith(outer) and any(True for _ in call.module.parameters()):
            kept.append(call)
    return kept
