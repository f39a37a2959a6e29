"""Any timm model as an encoder, cut into blocks at the stages that timm lists for it."""

import math
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, fx, nn
from torch.nn.functional import interpolate

from aac.errors import InputError, unknown
from aac.models.encoders.checkpoints import assign, translating
from aac.models.encoders.contract import Encoder
from aac.models.encoders.image import standardized
from aac.models.encoders.parts import IMAGE, TIMM
from aac.models.encoders.per_clip import PerClip
from aac.parts.front_end import MIN_FRAMES


class Tiles(nn.Module):
    """(batch, frames, bins) to (batch, tiles, 1, height, width).

    With no `size` the spectrogram is one tile. Otherwise it is resized to the nearest whole number
    of tiles side by side, so that nothing is padded.
    """

    def __init__(self, size: tuple[int, int] | None) -> None:
        super().__init__()
        self.size = size

    def forward(self, spectrograms: Tensor) -> Tensor:
        pictures = standardized(spectrograms.float()).mT[:, None]
        if self.size is None:
            return pictures[:, None]
        height, width = self.size
        count = max(1, round(pictures.shape[-1] / width))
        pictures = interpolate(pictures, (height, count * width), mode="bilinear")
        return torch.stack(pictures.chunk(count, -1), 1)


class Part(nn.Module):
    """Runs a part of the model on every tile."""

    def __init__(self, part: nn.Module) -> None:
        super().__init__()
        self.part = part

    def forward(self, tiles: Tensor) -> Tensor:
        return self.part(tiles.flatten(0, 1)).unflatten(0, (len(tiles), -1))


class Frames(nn.Module):
    """The tiles' maps or tokens to (batch, time, channels), by the mean over frequency."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.channels = model.num_features
        self.class_tokens = getattr(model, "num_prefix_tokens", 0)
        self.channels_last = getattr(model, "output_fmt", "NCHW") == "NHWC"

    def forward(self, maps: Tensor) -> Tensor:
        if maps.ndim == 4:  # Tokens, row by row. Any beyond a square are class tokens.
            side = math.isqrt(maps.shape[2] - self.class_tokens)
            maps = maps[:, :, -side * side :].unflatten(2, (side, side))
        elif not self.channels_last and maps.shape[2] == self.channels:
            maps = maps.movedim(2, -1)
        return maps.mean(2).flatten(1, 2)


class Trunk(nn.Module):
    """A model without its classifier."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, pictures: Tensor) -> Tensor:
        return self.model.forward_features(pictures)


class ShallowTracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return type(m) is not nn.Sequential


class TimmEncoder(Encoder):
    @torch.no_grad()
    def __init__(self, name: str, model: Any) -> None:
        trunk = Trunk(model).eval()
        tiles = Tiles(None if _takes_any_size(trunk) else model.pretrained_cfg["input_size"][1:])
        example = tiles(torch.zeros(1, MIN_FRAMES, IMAGE.bins))
        layers: list[list[nn.Module]] = [[Part(part)] for part in _parts(trunk, example[0])]
        layers[0].insert(0, tiles)
        layers[-1].append(Frames(model))
        super().__init__([PerClip(*block, stack=True) for block in layers], model.num_features)
        self.name, self.divisible = name, len(layers) > 1
        try:
            self.channels = self.eval()([torch.zeros(MIN_FRAMES, IMAGE.bins)])[0].shape[1]
        except (AttributeError, IndexError, RuntimeError) as error:
            raise InputError(
                f"{name} gives no single map of features. Wrap it as your own encoder."
            ) from error
        self.train()


def _create(name: str, state: dict[str, Tensor] | None = None) -> nn.Module:
    # The classifier goes only after loading, as timm lets any mismatch pass if it differs.
    source = {"state_dict": state, "custom_load": False}
    model = timm.create_model(
        _known(name), pretrained=state is not None, pretrained_cfg_overlay=source, in_chans=1
    )
    model.reset_classifier(0)
    return model


def _known(name: str) -> str:
    model = name.removeprefix(TIMM)
    names = timm.list_pretrained() if "." in model else timm.list_models()
    if model not in names:
        tagged = [each for each in names if each.startswith(model.split(".")[0] + ".")]
        raise unknown("timm model", model, tagged or names)
    return model


def repository(name: str) -> str:
    """Where the hub keeps a model's weights. A name without a tag gets timm's default ones."""
    config = timm.get_pretrained_cfg(_known(name))
    if not config or not config.hf_hub_id:
        raise InputError(f"timm has no weights for {name}. Set encoder.weights to 'none'.")
    return config.hf_hub_id


def _takes_any_size(trunk: Trunk) -> bool:
    if trunk.model.pretrained_cfg.get("fixed_input_size"):
        return False
    pictures = [torch.zeros(1, 1, IMAGE.bins, frames) for frames in (MIN_FRAMES, 67, 141)]
    try:
        return all(trunk(picture).ndim == 4 for picture in pictures)
    except Exception:  # Models refuse a size in many ways.
        return False


def _parts(trunk: Trunk, example: Tensor) -> list[nn.Module]:
    """The trunk cut after each stage from which one tensor, and nothing else, goes on."""
    try:
        graph = ShallowTracer().trace(trunk)
        run = fx.Interpreter(trunk, garbage_collect_values=False, graph=graph)
        run.run(example)
    except Exception:  # Its control flow depends on the data, so it stays in one piece.
        return [trunk]
    source, *nodes, output = graph.nodes
    parts: list[nn.Module] = []
    start = 0
    for stop in _stage_ends(trunk.model, nodes)[:-1]:
        later = {*nodes[stop:], output}
        needed = [node for node in [source, *nodes[:stop]] if later.intersection(node.users)]
        if len(needed) == 1 and torch.is_tensor(run.env[needed[0]]):
            parts.append(_piece(trunk, source, nodes[start:stop], needed[0]))
            source, start = needed[0], stop
    return [*parts, _piece(trunk, source, nodes[start:], output.args[0])]


def _stage_ends(model: Any, nodes: list[fx.Node]) -> list[int]:
    calls = {n + 1: f"{node.target}." for n, node in enumerate(nodes) if node.op == "call_module"}
    ends = set()
    for stage in getattr(model, "feature_info", []):
        name = f"model.{stage['module']}."
        within = [n for n, call in calls.items() if call.startswith(name) or name.startswith(call)]
        ends.update(within[-1:])
    return sorted(ends)


def _piece(trunk: Trunk, source: fx.Node, nodes: list[fx.Node], result: Any) -> nn.Module:
    graph = fx.Graph()
    copies = {source: graph.placeholder("x")}
    for node in nodes:
        copies[node] = graph.node_copy(node, copies.__getitem__)
    graph.output(fx.map_arg(result, copies.__getitem__))
    return fx.GraphModule(trunk, graph)


def timm_model(name: str) -> Encoder:
    return TimmEncoder(name, _create(name))


def load(encoder: TimmEncoder, path: Path) -> None:
    """Load through timm, which knows how each model's file maps to one channel."""
    with translating(path) as state:
        # Some models always load leniently. A trial with NaN shows what the file leaves random.
        marked = {key: tensor * math.nan for key, tensor in state.items()}
        for key, parameter in _create(encoder.name, marked).named_parameters():
            if not parameter.isnan().any():
                raise KeyError(key)
        model = _create(encoder.name, state)
    assign(encoder, TimmEncoder(encoder.name, model).state_dict(), path)
