"""A file of tensors, one per clip, read back through memory maps."""

import math
import os
import weakref
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from aac.files import read_json, write_json
from aac.runtime.device import send

ALIGNMENT = 64
DEVICE_SHARE = 0.25
"""A cache moves onto a GPU whole if it takes less than this share of the free memory."""


def write_cache(path: Path, tensors: Iterable[Tensor]) -> None:
    index = []
    with path.open("wb") as file:
        for tensor in tensors:
            index.append([file.tell(), str(tensor.dtype).removeprefix("torch."), tensor.shape])
            file.write(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
            file.write(bytes(-file.tell() % ALIGNMENT))
        file.flush()
        os.fsync(file.fileno())
    write_json(path.with_suffix(".json"), index)


class TensorCache:
    def __init__(self, path: Path, device: torch.device) -> None:
        self._index = read_json(path.with_suffix(".json"))
        self._device = device
        # Held open, so that freeing the cache does not pull it from under a running stage.
        self._file = path.open("rb")
        weakref.finalize(self, self._file.close)
        self._resident: Tensor | None = None
        size = path.stat().st_size
        if device.type == "cuda" and 0 < size < DEVICE_SHARE * torch.cuda.mem_get_info(device)[0]:
            self._resident = torch.empty(size, dtype=torch.uint8, device=device)
            for start in range(0, size, 2**28):
                piece = self._resident[start : start + 2**28]
                piece.copy_(self._map(start, len(piece)))

    def __len__(self) -> int:
        return len(self._index)

    def lengths(self) -> list[int]:
        return [shape[0] for _, _, shape in self._index]

    def __getitem__(self, index: int) -> Tensor:
        start, name, shape = self._index[index]
        dtype = getattr(torch, name)
        size = math.prod(shape) * dtype.itemsize
        if self._resident is None:
            return send(self._map(start, size).view(dtype).view(shape), self._device)
        return self._resident[start : start + size].view(dtype).view(shape).clone()

    def _map(self, start: int, size: int) -> Tensor:
        """One map per read, so that resident memory does not grow with the corpus."""
        return torch.from_numpy(np.memmap(self._file, np.uint8, "c", start, (size,)))
