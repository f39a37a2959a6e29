"""Setting a device up, and the precision that a model runs in on it."""

import gc

import torch
from torch import Tensor


def set_up(device: torch.device | str) -> torch.device:
    """Prepare this process to compute on a device. For the CPU, it does not touch CUDA."""
    device = torch.device(device)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        # cuDNN would otherwise round float32 convolutions to TF32, which has 10 bits of precision.
        torch.backends.cudnn.allow_tf32 = False
        # cuDNN's attention takes about a second to plan each new shape, and clips vary in length.
        torch.backends.cuda.enable_cudnn_sdp(False)
    return device


def release_gpu_memory() -> None:
    """Leave what this process no longer needs to the other workers on its GPU."""
    gc.collect()
    torch.cuda.empty_cache()


def fast_precision(device: torch.device) -> str:
    """bfloat16 where the hardware multiplies it natively; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device)[0] >= 8
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return "bfloat16" if native else "float32"


def autocast(device: torch.device, precision: str) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bfloat16")


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that is queued there."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
