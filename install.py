"""Install this project with a torch that fits the machine. `make` runs this script.

With --venv, it installs the tested versions there, and chooses torch for the driver and the cards.
Without it, it installs into the Python that runs it, and keeps the torch that is already there.
"""

from __future__ import annotations  # An old Python must get far enough to look for a newer one.

import argparse
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent
PYTHONS = ("3.13", "3.12", "3.11")  # gensim does not build on 3.14.
TORCH = ("torch", "torchaudio", "torchvision")
TORCH_PARTS = re.compile(r"(torch(audio|vision)?|triton|nvidia-[\w-]+|cuda-[\w-]+|setuptools)==")
"""Packages whose version depends on the build of torch."""
OLDER_TORCHAUDIO = "torchaudio<2.11.1"
"""For torch 2.11 to 2.13. torchaudio 2.11.1 declares that it runs on 2.11, but does not load."""


class Build(NamedTuple):
    driver: int
    """The oldest NVIDIA driver that runs it."""
    capabilities: tuple[float, float]
    """The oldest and the newest compute capability that it has kernels for."""
    platforms: str
    arguments: tuple[str, ...] = ()


# In order of preference. The first two come from the usual package index, and the others from
# PyTorch's own. 2.10 is the last release whose usual build is for CUDA 12.
BUILDS = {
    "default": Build(580, (7.5, 99), "Linux"),
    "cuda12": Build(525, (7.0, 12.9), "Linux x86_64", ("torch==2.10.*", "torchaudio==2.10.*")),
    "cu130": Build(580, (7.5, 99), "Windows", ("--torch-backend=cu130",)),
    "cu126": Build(525, (5.0, 9.0), "Linux|Windows", ("--torch-backend=cu126",)),
    "cu128": Build(570, (7.5, 12.9), "Linux|Windows", ("--torch-backend=cu128", OLDER_TORCHAUDIO)),
}


def choose_build() -> str | None:
    """The build that runs on the most cards of this machine, or None if it has no NVIDIA card."""
    drivers, capabilities = (
        re.findall(r"^\d+\.\d+", output("nvidia-smi", query, "--format=csv,noheader"), re.M)
        for query in ("--query-gpu=driver_version", "--query-gpu=compute_cap")
    )
    # Drivers before 510 cannot report the compute capability.
    cards = [(float(d), float(c)) for d, c in zip_longest(drivers, capabilities, fillvalue="0")]
    here = f"{platform.system()} {platform.machine()}"

    def fitting(name: str) -> int:
        oldest, (low, high), platforms, _ = BUILDS[name]
        fits = sum(driver >= oldest and low <= capability <= high for driver, capability in cards)
        return fits if re.match(platforms, here) else 0

    if not cards:
        return None
    best = max(BUILDS, key=fitting)
    share = f"{fitting(best)} of {len(cards)}"
    print(f"With NVIDIA driver {drivers[0]}, the {best!r} build of torch runs on {share} GPUs.")
    if not fitting(best):
        print("torch needs driver 525 and compute capability 5.0 or newer. Update the driver,")
        print('or train on the CPU with ARGS="--devices cpu".')
    return best


def arguments_for(build: str) -> tuple[str, ...]:
    return BUILDS[build].arguments if build in BUILDS else (f"--torch-backend={build}",)


def find_python() -> str:
    for python in (sys.executable, *(f"python{version}" for version in PYTHONS)):
        if is_supported(python):
            return python
    sys.exit(
        f"Python {PYTHONS[-1]} to {PYTHONS[0]} is needed, and this is {platform.python_version()}. "
        f"Install one, for example with `uv python install {PYTHONS[0]}` or conda. "
        "If it is not on the PATH, pass BOOTSTRAP=/path/to/python to make."
    )


def is_supported(python: str | Path) -> bool:
    return output(python, "--version").startswith(tuple(f"Python {each}." for each in PYTHONS))


def into_venv(folder: Path, package: str, asked: str) -> None:
    python = folder / ("Scripts/python" if sys.platform == "win32" else "bin/python")
    if not (is_supported(python) and installed(python)):
        stale = ["--clear"] if (folder / "pyvenv.cfg").exists() else []
        run(find_python(), "-m", "venv", *stale, folder)
    note = folder / "torch-build.txt"
    before = note.read_text() if note.exists() else "default"
    # A login node has no cards, and a backend such as ROCm is the user's own choice.
    build = asked or (choose_build() if before in BUILDS else None) or before
    arguments = arguments_for(build)
    pins = (ROOT / "constraints.txt").read_text().splitlines()
    if arguments:
        pins = [pin for pin in pins if not TORCH_PARTS.match(pin)]
    print(f"Installing into {folder}. The first time, this takes a minute or two.")
    if build != before:  # The libraries of two CUDA versions overwrite each other's files.
        old = [pin.partition("==")[0] for pin in installed(python) if TORCH_PARTS.match(pin)]
        if old:
            run(python, "-m", "pip", "uninstall", "--quiet", "--yes", *old)
    note.write_text(build)
    advice = "To install the usual build of torch, run `make install TORCH=default`."
    install(python, package, pins, arguments, advice if arguments else "")


def into_this_python(package: str, asked: str) -> None:
    if not is_supported(sys.executable):
        sys.exit(f"Python {PYTHONS[-1]} to {PYTHONS[0]} is needed, not {sys.version.split()[0]}.")
    kept = [pin for pin in installed(sys.executable) if pin.partition("==")[0] in TORCH]
    arguments: tuple[str, ...] = ()
    advice = ""
    if kept:
        print(f"Keeping {', '.join(kept)}.")
        # torchaudio and torchvision must be built for the same CUDA as torch.
        tag = re.search(r"^torch==.*\+(cpu|xpu|cu\d+|rocm[\d.]+)$", "\n".join(kept), re.M)
        if len(kept) < len(TORCH) and (build := asked or (tag and tag[1])):
            arguments = arguments_for(build)
        if "torchaudio" not in str(kept) and re.search(r"torch==2\.1[123]\.", str(kept)):
            arguments += (OLDER_TORCHAUDIO,)
        advice = (
            "Your torch is unchanged. It must be 2.10 or newer, with a torchaudio and a "
            "torchvision from the same source as itself."
        )
    elif build := asked or choose_build():
        arguments = arguments_for(build)
    install(sys.executable, package, kept, arguments, advice)


def install(
    python: str | Path, package: str, pins: list[str], arguments: tuple[str, ...], advice: str
) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        constraints = Path(scratch, "constraints.txt")
        constraints.write_text("\n".join(pins))
        pin = next((pin for pin in pins if pin.startswith("uv==")), "uv")
        if output(python, "-m", "pip", "--version") or not shutil.which("uv"):
            run(python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", pin)
            uv = [python, "-m", "uv"]
        else:  # An environment that uv made has no pip.
            uv = ["uv"]
        options = ["--python", python, "--quiet", "--compile-bytecode", "-c", constraints]
        run(*uv, "pip", "install", *options, *arguments, "-e", package, advice=advice)
    run(python, "-c", f"import {', '.join(TORCH)}", advice=advice)


def installed(python: str | Path) -> list[str]:
    """name==version of each package."""
    listing = "for each in m.distributions(): print(f'{each.name}=={each.version}')"
    found = output(python, "-c", f"import importlib.metadata as m\n{listing}")
    return sorted(set(found.lower().replace("_", "-").split()))


def output(*command: str | Path) -> str:
    """What a program prints, or nothing if it is missing or fails."""
    program = shutil.which(str(command[0]))
    if not program:
        return ""
    done = subprocess.run([program, *command[1:]], capture_output=True, text=True)
    return "" if done.returncode else done.stdout


def run(*command: str | Path, advice: str = "") -> None:
    sys.stdout.flush()
    if subprocess.run(command).returncode:
        sys.exit(f"This failed: {shlex.join(map(str, command))}\n{advice}".strip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--venv", type=Path, help="the virtual environment to create or update")
    parser.add_argument("--extras", default="", help="for example dev,postgres")
    parser.add_argument("--torch", default="", help=f"{', '.join(BUILDS)}, or a backend of uv")
    options = parser.parse_args()
    package = f"{ROOT}[{options.extras}]" if options.extras else str(ROOT)
    if options.venv:
        into_venv(options.venv, package, options.torch)
    else:
        into_this_python(package, options.torch)


if __name__ == "__main__":
    main()
