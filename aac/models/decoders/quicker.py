"""Quicker stand-ins for layers of a `transformers` model. They compute the same functions."""

import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, Conv1D
from transformers.activations import NewGELUActivation
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask
from transformers.modeling_outputs import BaseModelOutput

from aac.runtime.layers import Dropout

SHARED = "sdpa_with_shared_keys"


class Product(torch.autograd.Function):
    """With a frozen float32 weight, through oneDNN. MKL is slower on few rows and wide outputs."""

    @staticmethod
    def forward(context: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(weight)
        return torch.ops.mkldnn._linear_pointwise(input.contiguous(), weight, bias, "none", [], "")

    @staticmethod
    def backward(context: Any, *gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient[0] @ context.saved_tensors[0], None, None


class Frozen(nn.Module):
    """A linear layer that does not train. It keeps the copy of its weight that autocast makes."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight, layer.bias
        self.transposed = isinstance(layer, Conv1D)
        if self.transposed:  # The shape stays, and the order in memory becomes a linear layer's.
            self.weight.data = self.weight.data.T.contiguous().T
        self._cast: Tensor | None = None

    def forward(self, input: Tensor) -> Tensor:
        weight, device = self.weight.T if self.transposed else self.weight, input.device
        if torch.is_autocast_enabled(device.type):
            if self._cast is None or self._cast.device != device:
                self._cast = weight.to(torch.get_autocast_dtype(device.type))
            weight = self._cast
        elif input.is_cpu and torch.backends.mkldnn.is_available():
            return Product.apply(input, weight, self.bias)
        return nn.functional.linear(input, weight, self.bias)


class LowRank(nn.Module):
    """A LoRA layer of `peft`, with the second product, the scaling and the sum as one operation."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.base_layer, self.lora_A, self.lora_B = layer.base_layer, layer.lora_A, layer.lora_B
        ((self.adapter, self.scale),) = layer.scaling.items()

    @property
    def weight(self) -> Tensor:
        """Some models look up its type."""
        return self.base_layer.weight

    def forward(self, input: Tensor) -> Tensor:
        base, rows = self.base_layer(input), input.flatten(0, -2)
        low, up = self.lora_A[self.adapter](rows), self.lora_B[self.adapter].weight
        return torch.addmm(base.flatten(0, -2), low, up.T, alpha=self.scale).view(base.shape)


def replace_layers(module: nn.Module) -> None:
    """The names of the weights stay."""
    layer: Any
    for name, layer in module.named_children():
        replace_layers(layer)
        if type(layer) in (nn.Linear, Conv1D) and not layer.weight.requires_grad:
            setattr(module, name, Frozen(layer))
        elif hasattr(layer, "lora_A") and isinstance(layer.base_layer, Frozen):
            setattr(module, name, LowRank(layer))
        elif type(layer) is nn.Dropout:
            setattr(module, name, Dropout(layer.p))
        elif type(layer) is NewGELUActivation:
            setattr(module, name, nn.GELU("tanh"))


class Reached(Exception):
    """Ends a model's forward pass. Its argument is the input of the layer that it came to."""


def input_of(layer: nn.Module, run: Callable[[], object]) -> Tensor:
    """Run a model only up to one of its layers."""

    def stop(_: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        raise Reached(arguments[0])

    with layer.register_forward_pre_hook(stop):
        try:
            run()
        except Reached as reached:
            return reached.args[0]
    raise LookupError(f"The model never calls its {type(layer).__name__}.")


class Head(nn.Module):
    """Calls a model's output layer, without giving its weights a second name."""

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.forward = layer.forward


@torch.no_grad()
def ends_with_head(model: Any) -> bool:
    """False if the model changes its output layer's logits, as Gemma 2 and Marian do."""
    if (head := model.get_output_embeddings()) is None:
        return False
    ids = torch.ones(1, 1, dtype=torch.long)
    inputs: dict[str, Any] = {"input_ids": ids, "attention_mask": ids}
    if model.config.is_encoder_decoder:
        heard = model.get_decoder().get_input_embeddings()(ids)
        inputs = {"decoder_input_ids": ids, "encoder_outputs": BaseModelOutput(heard)}
    seen, training = [], model.training
    with head.register_forward_hook(lambda _, __, logits: seen.append(logits.clone())):
        logits = model.eval()(**inputs).logits
    model.train(training)
    return len(seen) == 1 and torch.equal(seen[0], logits)


def share_keys(model: Any) -> bool:
    """Let several rows of a batch attend to one row of keys and values, if the model allows it."""
    pluggable = hasattr(sys.modules[type(model).__module__], "ALL_ATTENTION_FUNCTIONS")
    configs = [module.config for module in model.get_decoder().modules() if _has_config(module)]
    if not pluggable or any(config._attn_implementation != "sdpa" for config in configs):
        return False
    AttentionInterface.register(SHARED, _attend)
    AttentionMaskInterface.register(SHARED, sdpa_mask)
    for config in configs:
        config._attn_implementation = SHARED
    return True


def _has_config(module: nn.Module) -> bool:
    return hasattr(getattr(module, "config", None), "_attn_implementation")


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **given: Any
) -> tuple[Tensor, None]:
    """The captions of a clip become one long query, where they share its keys."""
    rows, clips, length = len(query), len(key), query.shape[2]

    def joined(x: Tensor | None) -> Tensor | None:
        """(rows or 1, heads, length, any) to (clips, heads, captions x length, any)."""
        if x is None or rows == clips:
            return x
        by_clip = x.expand(rows, -1, length, -1).unflatten(0, (clips, -1))
        return by_clip.transpose(1, 2).flatten(2, 3)

    given["position_bias"] = joined(given.get("position_bias"))
    output, _ = sdpa_attention_forward(module, joined(query), key, value, joined(mask), **given)
    return output.view(rows, length, *output.shape[2:]), None
