"""Loading the official PANNs checkpoints into our networks."""

from collections.abc import Collection
from pathlib import Path

from torch import Tensor

from aac.errors import InputError
from aac.models.encoders.checkpoints import read
from aac.models.encoders.contract import Encoder
from aac.models.encoders.panns import Bottleneck

RATE, WINDOW, LOW, HIGH = 32_000, 1024, 50, 14_000
"""The front end that the official checkpoints were trained on, in Hz and samples."""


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
    same = abs(rate / RATE - 1) < 0.02 and abs(high / HIGH - 1) < 0.02 and LOW < low < 1.5 * LOW
    if window != WINDOW or not same:
        raise InputError(
            f"{path} was trained on another front end: about {rate / 1000:.0f} kHz, FFT {window}, "
            f"{bank.shape[1]} mels from about {low:.0f} to {round(high, -2):,.0f} Hz. This encoder "
            f"gets {RATE // 1000} kHz, FFT {WINDOW:,}, 64 mels from {LOW} to {HIGH:,} Hz, so its "
            "results would be wrong. Use a checkpoint for that front end."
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
