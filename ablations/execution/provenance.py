"""What a result was made with."""

import platform
import shutil
import subprocess
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

import torch

PACKAGES = ("aac-ablations", "torch", "torchaudio", "timm", "gensim", "numpy")


@cache
def provenance(device: torch.device) -> dict[str, str]:
    cuda = device.type == "cuda"
    return {
        "commit": _commit(),
        "device": torch.cuda.get_device_name(device) if cuda else f"cpu ({platform.machine()})",
        "threads": str(torch.get_num_threads()),
        "version.python": platform.python_version(),
        **{
            f"version.{name}": found.version
            for name in PACKAGES
            for found in distributions(name=name)
        },
    }


def _commit() -> str:
    checkout = Path(__file__).parents[2]
    if not ((checkout / ".git").exists() and shutil.which("git")):
        return "not a checkout"
    command = ["git", "describe", "--always", "--dirty", "--abbrev=40"]
    found = subprocess.run(command, cwd=checkout, capture_output=True, text=True)
    return found.stdout.strip() or "unknown"
