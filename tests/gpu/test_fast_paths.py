"""What a GPU does differently gives the same values. A real GPU is used if present."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from aac.data.load import load
from aac.models.encoders import panns
from aac.models.network import Model
from aac.models.vocabulary import Vocabulary
from aac.runtime.casting import cast_together, linear_layers
from aac.runtime.device import autocast, set_up
from aac.runtime.layers import Linear
from aac.settings import Settings
from aac.training.loop import make_optimizer, updates
from ablations.stages.captions import Captions
from ablations.stages.planner import Planner
from ablations.stages.stage import Context
from tests.gpu.pretend import CUDA, pretend_gpu
from tests.tiny import TINY

STILL = {"encoder.dropout": 0.0, "decoder.dropout": 0.0, "decoder.dim": 16, "decoder.ffn": 24}
TOLERANCE = {"float32": 1e-4, "bfloat16": 5e-2}


@pytest.fixture
def gpu():
    torch.manual_seed(0)
    return nullcontext if torch.cuda.is_available() and set_up(CUDA) else pretend_gpu


def distance(found, expected):
    found, expected = (
        torch.cat([x.float().cpu().flatten() for x in xs]) for xs in (found, expected)
    )
    return ((found - expected).norm() / expected.norm()).item()


def small_model(changes):
    words = Vocabulary.of([" ".join(f"w{index}" for index in range(30))])
    return Model(Settings(STILL | changes), panns.cnn10(1 / 32, 0.0), words)


def batch(rng, clips):
    frames = [torch.randn(int(rng.integers(1, 40)), 16) for _ in range(clips)]
    counts = rng.integers(1, 4, clips)
    return frames, [[[1, *rng.integers(4, 34, rng.integers(1, 12)), 2]] * n for n in counts]


@pytest.mark.parametrize("precision", TOLERANCE)
@pytest.mark.parametrize("build", [panns.cnn10, panns.cnn14, panns.resnet54])
@torch.no_grad()
def test_frozen_blocks_give_each_clip_what_it_gets_alone(gpu, build, precision):
    encoder = build(1 / 8, 0.2).eval()
    for name, value in encoder.named_parameters():
        if "bn" in name:
            value.uniform_(0.3, 0.9)  # A bias fills the gaps between the clips.
    clips = [torch.randn(length, 64) for length in (65, 64, 131, 66, 33, 1100)]
    expected = [encoder([clip])[0] for clip in clips]
    with gpu(), autocast(CUDA, precision):
        found = encoder.to(CUDA)([clip.to(CUDA) for clip in clips])
        for ours, theirs in zip(found, expected, strict=True):
            assert distance([ours], [theirs]) < TOLERANCE[precision]


def test_one_cast_for_all_weights_gives_the_gradients_that_autocast_gives(gpu):
    model, (frames, captions) = small_model({}), batch(np.random.default_rng(0), 3)
    model.unused = Linear(2, 2)

    def gradients(layers):
        model.zero_grad()
        with autocast(CUDA, "bfloat16"), cast_together(layers):
            assert all(layer.cast[0].dtype == torch.bfloat16 for layer in layers)
            memory = model.build_memory([clip.to(CUDA) for clip in frames])
            loss = F.cross_entropy(*model.predict(memory, captions))
        loss.backward()
        return [value.grad for value in model.parameters() if value.grad is not None]

    with gpu():
        layers = linear_layers(model.to(CUDA))
        assert distance(gradients(layers), gradients([])) < 1e-6
    assert model.unused.weight.grad is None and not any(layer.cast for layer in layers)


def test_reading_ahead_changes_no_loss(gpu, tones, tmp_path, monkeypatch):
    changes = STILL | {"encoder.weights": "keywords", "augment.probability": 0.5, "train.batch": 4}
    changes |= {"pretrain.epochs": 1, "words.epochs": 0}
    corpus = load(tones)
    last = Captions.plan(
        Planner(corpus),
        Settings(TINY | changes),
        seed=0,
    )
    stage = next(each for each in last.lineage() if each.kind == "train")

    def context(each):
        (tmp_path / each.name).mkdir(exist_ok=True)
        return Context(tmp_path, tmp_path / each.name, corpus, CUDA, corpus.text)

    def losses(ahead):
        monkeypatch.setattr("aac.training.task.READ_AHEAD", ahead)
        task, rng = stage.task(context(stage)), np.random.default_rng(0)
        steps = updates(task, make_optimizer(task, 1e-3), task.batches(rng)[:5], rng)
        return [loss.item() for (loss,) in steps]

    with gpu():
        for parent in stage.ancestry()[:-1]:
            parent.build(context(parent))
        assert losses(12) == pytest.approx(losses(1), 1e-4)
