"""`make check-gpu`: each encoder at full size on a GPU, with random weights and synthetic sound."""

import math
import sys
import tempfile
import time
import traceback
from argparse import ArgumentParser
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.io import wavfile

from aac.data.corpus import SPLITS, Clip, Corpus
from aac.errors import InputError
from aac.files import file_digest, link
from aac.inference.captioner import Captioner
from aac.parts.registry import ENCODERS
from aac.progress import waiting
from aac.runtime.cpu import tune_memory
from aac.runtime.device import fast_precision
from aac.runtime.gpus import choose_device
from aac.settings import Changes, Settings
from aac.training.captioning import Captioning
from aac.training.loop import make_optimizer, step
from ablations.stages.captions import Captions
from ablations.stages.planner import Planner
from ablations.stages.stage import CHECKPOINT, Context, Record, Stage
from ablations.stages.train import Train

NAMES = [name for name in ENCODERS if name != "none" and "/" not in name] + ["timm/resnet18"]
SETTINGS = {"encoder.weights": "none", "words.epochs": 0, "train.swa_epochs": 0}
SETTINGS |= {"finetune.blocks": 1, "finetune.epochs": 2, "finetune.lr": 3e-4}
REPEATABLE = {"precision": "float32", "encoder.dropout": 0.0, "decoder.dropout": 0.0}
REPEATABLE |= {"augment.probability": 0.0}
"""Settings under which the CPU and a GPU take the same steps."""
SECONDS = (2, 3, *range(16, 32, 2))
"""Of each clip. The CPU trains on the first two, and the others are as long as Clotho's."""
STEPS, TIMED_STEPS = 3, 10
TOLERANCE = 0.01
"""The largest relative difference between two losses that rounding may explain."""
ROW = "{:<14} {:>13} {:>13} {:>9} {:>9}  {}"


class Result(NamedTuple):
    from_cpu: float
    """The largest relative difference between the losses of the two, as is the next."""
    from_undisturbed: float
    clips_per_second: float
    peak_bytes: int

    @property
    def ok(self) -> bool:
        return self.from_cpu <= TOLERANCE and self.from_undisturbed <= TOLERANCE


def check_all(device: torch.device, names: Iterable[str], changes: Changes = {}) -> bool:  # noqa: B006
    """Print a row for each encoder, and return whether all of them passed."""
    precision, failed = fast_precision(device), []
    print(f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}, {precision}")
    print(ROW.format("encoder", "loss vs CPU", "after resume", "clips/s", "peak GB", "result"))
    for name in names:
        settings = Settings(SETTINGS | {"encoder.name": name, "precision": precision} | changes)
        try:
            with tempfile.TemporaryDirectory() as folder, waiting(f"Checking {name}"):
                result = check(settings, device, Path(folder))
        except Exception:  # The other encoders are still checked.
            traceback.print_exc()
            result = Result(math.nan, math.nan, math.nan, 0)
        cpu, resumed, speed, peak = result
        figures = f"{cpu:.1e}", f"{resumed:.1e}", f"{speed:.0f}", f"{peak / 1e9:.1f}"
        print(ROW.format(name, *figures, "ok" if result.ok else "FAILED"), flush=True)
        failed += [] if result.ok else [name]
    print(f"The losses may differ by {TOLERANCE:.0e} of their size. The speed is for fine-tuning")
    print("the last block without the cache, on batches of 8 clips of 16 to 30 s.")
    print(f"Failed: {', '.join(failed)}." if failed else "All encoders trained and captioned.")
    return not failed


def check(settings: Settings, device: torch.device, folder: Path) -> Result:
    corpus = _corpus(folder)
    captions = Captions.plan(Planner(corpus), settings, seed=0)
    train, finetune = (stage for stage in captions.lineage() if isinstance(stage, Train))
    on_cpu = partial(_context, folder / "cpu", corpus, torch.device("cpu"))
    on_gpu = partial(_context, folder / "gpu", corpus, device)

    _, expected = _first_steps(train, on_cpu)
    task, losses = _first_steps(train, on_gpu)
    train.save(task, on_gpu(train))
    del task
    torch.cuda.reset_peak_memory_stats(device)
    for stage in captions.ancestry():
        if stage is finetune:
            resumed = _resume(finetune, on_gpu(stage), on_gpu(replace(stage, name="resumed")))
        elif stage not in train.ancestry():
            stage.build(on_gpu(stage))
    captioner = Captioner.load(on_gpu(captions).draft / "model", str(device))
    captioner.caption(corpus.splits["evaluation"][-1].path)
    del captioner
    uncached = {role: stage for role, stage in finetune.parents.items() if role != "activations"}
    speed = _speed(replace(finetune, parents=uncached).task(on_gpu(finetune)))
    peak = torch.cuda.max_memory_allocated(device)
    return Result(_difference(losses, expected), resumed, speed, peak)


def _first_steps(
    stage: Train, context: Callable[[Stage], Context]
) -> tuple[Captioning, list[float]]:
    """Train the whole network on the two short clips."""
    for features in stage.parents.values():
        features.build(context(features))
    task = replace(stage, values=stage.values | REPEATABLE).task(context(stage))
    optimizer, rng = make_optimizer(task, stage.lr), np.random.default_rng(0)
    torch.seed()  # No step may depend on a random number, as each device draws its own.
    return task, [step(task, optimizer, [0, 1], rng).item() for _ in range(STEPS)]


def _resume(stage: Train, undisturbed: Context, resumed: Context) -> float:
    """Build the stage, and again from its first epoch's checkpoint. How far apart do they end?"""

    def keep_first_epoch(_: float, history: list[Record]) -> None:
        if len(history) == 1:
            link(undisturbed.draft / CHECKPOINT, resumed.draft / CHECKPOINT)

    expected = stage.build(replace(undisturbed, watch=keep_first_epoch))["history"]
    found = stage.build(resumed)["history"]
    if found[0] != expected[0]:
        raise RuntimeError("The stage started again instead of resuming.")
    losses = "train_loss", "validation_loss"
    return _difference(*([rows[-1][loss] for loss in losses] for rows in (found, expected)))


def _speed(task: Captioning) -> float:
    optimizer, rng = make_optimizer(task, 1e-5), np.random.default_rng(0)
    batch = list(range(2, len(SECONDS)))
    step(task, optimizer, batch, rng).item()  # Reading the loss waits for the GPU.
    start = time.perf_counter()
    torch.stack([step(task, optimizer, batch, rng) for _ in range(TIMED_STEPS)]).tolist()
    return TIMED_STEPS * len(batch) / (time.perf_counter() - start)


def _difference(found: list[float], expected: list[float]) -> float:
    return float(np.abs(np.divide(found, expected) - 1).max())


def _context(root: Path, corpus: Corpus, device: torch.device, stage: Stage) -> Context:
    (root / stage.name).mkdir(parents=True, exist_ok=True)
    return Context(root, root / stage.name, corpus, device, corpus.text)


def _corpus(folder: Path, rate: int = 32_000) -> Corpus:
    """Rising tones in noise. The three splits are the same."""
    clips, rng = [], np.random.default_rng(0)
    for index, seconds in enumerate(SECONDS):
        path, t = folder / f"{index}.wav", np.arange(round(seconds * rate)) / rate
        tone = np.sin(2 * np.pi * 200 * (index + 1) * t * (1 + t / seconds))
        wavfile.write(path, rate, (0.3 * tone + rng.normal(0, 0.05, len(t))).astype(np.float32))
        caption = f"a {('low', 'high', 'shrill')[index % 3]} tone rises in steady noise"
        clips.append(Clip(path.name, path, (caption,), file_digest(path), seconds))
    return Corpus("tones", dict.fromkeys(SPLITS, tuple(clips)), synthetic=True)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("encoders", nargs="*", default=NAMES, help="by default, all built-in ones")
    parser.add_argument("--device", help="for example cuda:1. By default, the first GPU that works")
    options = parser.parse_args()
    tune_memory()
    try:
        for name in options.encoders:
            Settings({"encoder.name": name})
        if (device := choose_device(options.device)).type != "cuda":
            raise InputError("This check needs an NVIDIA GPU, and none was found or chosen.")
    except InputError as error:
        sys.exit(f"Error: {error}")
    sys.exit(not check_all(device, options.encoders))


if __name__ == "__main__":
    main()
