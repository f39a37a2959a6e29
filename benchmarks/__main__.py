"""`make bench DATA=...`: every ratio, each from one run on this machine."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

import torch

from aac.data.load import load
from aac.runtime.device import fast_precision
from aac.runtime.gpus import choose_device
from benchmarks.timing import Row, seconds

PARTS = (
    *("study", "operators", "gpu", "decoder", "beam", "encoders", "features", "metrics"),
    *("dcase", "hf_decoders", "hf_encoder"),
    *("scale", "report", "engine", "start", "plan", "busy", "release"),
)
ON_REQUEST = ("forecast",)
"""Too long to run every time."""


def matrix_rate() -> float:
    """Operations a second in our precision: the better of a large product and a convolution."""
    device = choose_device()
    place = device, getattr(torch, fast_precision(device))
    size = 8192 if device.type == "cuda" else 3072
    matrix = torch.randn(size, size).to(*place)
    image, kernel = (
        torch.randn(shape).to(*place, memory_format=torch.channels_last)
        for shape in ((1, 256, 16, size), (256, 256, 3, 3))
    )
    return max(
        2 * size**3 / seconds(lambda: matrix @ matrix, 9),
        18 * 256 * image.numel() / seconds(lambda: torch.conv2d(image, kernel, padding=1), 9),
    )


def measure(part: str, data: str) -> list[Row]:
    return list(import_module(f"benchmarks.{part}").rows(load(data)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Some of: {', '.join(PARTS + ON_REQUEST)}.")
    parser.add_argument("--data", default="demo", help="A corpus of real 15-30 s clips.")
    arguments = parser.parse_args()
    rate, device = matrix_rate(), choose_device()
    print(f"{device}, {torch.get_num_threads()} threads, {fast_precision(device)}: ", end="")
    print(f"{rate / 1e9:,.0f} GFLOP/s. Corpus: {load(arguments.data).name}.\n")
    print("| Work | Against | Theirs | Ours | Ratio | Target | Of the matrix rate |")
    print("|---|---|--:|--:|--:|--:|--:|")
    for part in arguments.parts or PARTS:
        # A process each, so that no peer gains from how an earlier part set the allocator.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows = pool.submit(import_module("benchmarks.__main__").measure, part, arguments.data)
        for row in rows.result():
            share = f"{row.flops / row.ours / rate:.0%}" if row.flops else ""
            cells = [
                row.work,
                row.against,
                *(f"{s:,.{0 if s > 99 else 2}f}{row.unit}" for s in (row.theirs, row.ours)),
            ]
            cells += [f"{row.theirs / row.ours:.1f}x", f"{row.target:g}x" if row.target else ""]
            print(f"| {' | '.join([*cells, share])} |", flush=True)


if __name__ == "__main__":
    main()
