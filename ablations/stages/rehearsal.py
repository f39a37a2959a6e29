"""Runs a stage's parts once on noise, to find their mistakes before anything long starts."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch

from aac.data.corpus import SPLITS, Corpus
from aac.errors import InputError
from aac.frontends.extractor import Extractor
from aac.models.encoders.contract import Encoder
from aac.models.network import build_encoder
from aac.parts import opened, plugins
from aac.parts.sections import Phase
from aac.parts.training import Progress
from aac.settings import Settings
from aac.training.loop import make_optimizer, step
from ablations.stages.features import Features
from ablations.stages.planner import Planner
from ablations.stages.stage import Context, Stage
from ablations.stages.train import Train

CLIPS = 2


def try_encoder(settings: Settings) -> Encoder:
    """Build the encoder, which also fetches its weights, and give it a second of silence."""
    name, spec = settings.encoder.name, settings.input
    try:
        encoder = build_encoder(settings).eval()
        with torch.no_grad():
            (frames,) = encoder([Extractor(settings.features, spec).silence()])
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{name} fails on {spec.kind}: {plugins.explain(error)}") from error
    if frames.shape[1:] != (encoder.channels,):
        raise InputError(f"{name} must give (time, {encoder.channels}), not {tuple(frames.shape)}.")
    return encoder


def check_unfrozen(stage: Stage, blocks: int, divisible: bool) -> None:
    name = stage.settings.encoder.name
    if blocks:  # With no encoder, a later stage goes on training the decoder alone.
        Phase(stage.phase, stage.epochs, stage.lr, stage.unfrozen).check(name, blocks)
    if not divisible and stage.unfrozen not in (0, "all"):
        raise InputError(
            f"{name} cannot be divided into blocks, so {stage.phase}.blocks = {stage.unfrozen} "
            'would unfreeze all of it. Set it to 0 or to "all".'
        )


def try_step(stage: Stage, corpus: Corpus) -> None:
    """One training step with every augmentation, and one caption, on the two shortest clips."""
    clips = sorted(corpus.splits["development"], key=lambda clip: clip.seconds)[:CLIPS]
    sample = replace(corpus, splits=dict.fromkeys(SPLITS, tuple(clips)))
    always = {name: 1.0 for name, value in stage.values.items() if _is_probability(name, value)}
    values = stage.values | always | {"precision": "float32", "beam.max_words": 2}
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as name:
            folder = Path(name)
            context = Context(folder.parent, folder, sample, torch.device("cpu"), sample.text)
            features = Features.plan(Planner(sample), stage.settings, "development")
            features.build(context)
            parents: dict[str, Stage] = dict.fromkeys(SPLITS, replace(features, name=folder.name))
            fields = {"values": values, "identity": stage.identity, "unfrozen": stage.unfrozen}
            task = Train(key="", name="", label="", parents=parents, **fields).task(context)  # type: ignore[arg-type]
            optimizer, rng = make_optimizer(task, 1e-9), np.random.default_rng(0)
            task.settings.schedule.factor(Progress(0, 1, 0, 1))
            step(task, optimizer, task.batches(rng)[0], rng)
            with torch.no_grad():
                model = task.network.eval()
                model.generate(model.build_memory(task.validation([0])))
    except Exception as error:
        raise InputError(
            f"A trial step of {stage.label} failed: {plugins.explain(error)}"
        ) from error


def files_opened(stage: Stage) -> set[Path]:
    """What the user's encoder or front end in a stage opens when it is imported and built."""
    with opened.recording() as files:
        settings = Settings(stage.values)
        if isinstance(stage, Features):
            Extractor(settings.features, stage.spec).silence()
        else:
            try_encoder(settings)
    return files.paths()


def _is_probability(name: str, value: object) -> bool:
    return name.startswith("augmentations.") and name.endswith(".probability") and bool(value)
