"""Named tensors in a safetensors file."""

from pathlib import Path

from safetensors.torch import save_file
from torch import Tensor

from aac.files import replacing


def save_tensors(path: Path, tensors: dict[str, Tensor], **notes: str) -> None:
    with replacing(path) as scratch:
        packed = {name: value.cpu().contiguous() for name, value in tensors.items()}
        seen = set()
        for name, value in packed.items():  # safetensors refuses tied weights.
            packed[name] = value.clone() if value.untyped_storage().data_ptr() in seen else value
            seen.add(value.untyped_storage().data_ptr())
        save_file(packed, scratch, {"note": ""} | notes)
        scratch.chmod(path.parent.stat().st_mode & 0o666)  # safetensors lets only the owner read.
