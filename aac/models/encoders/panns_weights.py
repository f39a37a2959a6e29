"""Loading the official PANNs checkpoints into our networks."""

from collections.abc import Collection
from pathlib import Path

from torch import Tensor

from aac.errors import InputError
from aac.models.encoders.checkpoints import read
from aac.models.encoders.contract import Encoder
from aac.models.encoders.panns import Bottleneck
from aac.parts.front_end import Input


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


def read_checkpoint(path: Path, expected: Collection[str] = ()) -> dict[str, Tensor]:
    """The tensors under their official names, if the file was trained on our front end."""
    official = read(path, expected)
    if "logmel_extractor.melW" in official:
        _check_front_end(official["logmel_extractor.melW"], path)
    return official


def _check_front_end(bank: Tensor, path: Path) -> None:
    """A file holds its own mel filter bank, (FFT bins, mel bins), which shows what it expects."""
    window = 2 * (len(bank) - 1)
    spacing = 1 / bank.float().sum(0).mean()  # In Hz. Each filter has an area of 1.
    used = bank.sum(1).nonzero()
    rate, low, high = (float(spacing * bins) for bins in (window, used.min(), used.max()))
    ours = Input()
    same = abs(rate / ours.rate - 1) < 0.02 and abs(high / ours.high - 1) < 0.02
    if window != ours.window or not same or not ours.low < low < 1.5 * ours.low:
        raise InputError(
            f"{path} was trained on another front end: about {rate / 1000:.0f} kHz, FFT {window}, "
            f"{bank.shape[1]} mels from about {low:.0f} to {round(high, -2):,.0f} Hz. This encoder "
            f"gets {ours.rate // 1000} kHz, FFT {ours.window:,}, {ours.bins} mels from "
            f"{ours.low:.0f} to {ours.high:,.0f} Hz, so its results would be wrong. "
            "Use a checkpoint for that front end."
        )


def load(encoder: Encoder, path: Path) -> None:
    resnet = any(isinstance(module, Bottleneck) for module in encoder.modules())
    ours = encoder.state_dict()
    names = {key: _official_name(key, resnet) for key in ours}
    official = read_checkpoint(path, names.values())
    wanted = {names[key]: tuple(value.shape) for key, value in ours.items()}
    found = {
        name: tuple(value.shape)
        for name, value in official.items()
        if name.startswith(("bn0", "conv_block", "resnet"))
    }
    if not found:
        raise InputError(
            f"{path} is not a PANNs checkpoint: it has no tensor 'bn0.weight'. "
            f"Its first tensor is {next(iter(official))[:80]!r}."
        )
    for name in {**wanted, **found}:
        if wanted.get(name) != found.get(name):
            raise InputError(
                f"{path} does not fit this encoder: {name} is {found.get(name, 'absent')} in the "
                f"file and {wanted.get(name, 'absent')} in the encoder. "
                "Check encoder.name and encoder.width."
            )
    # The official kernels have time before frequency.
    swapped = {name: value.mT if value.ndim == 4 else value for name, value in official.items()}
    encoder.load_state_dict({key: swapped[name] for key, name in names.items()})
