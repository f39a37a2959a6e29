"""The settings of training that today's systems use."""

import contextlib
import copy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aac import Captioner
from aac.errors import InputError
from aac.parts.sections import Phase
from aac.training import loop
from aac.training.augmentations import Mixup
from aac.training.sampling import one_of_each
from ablations import Study
from tests.model.test_decoding import VOCABULARY, make
from tests.stages import Bench
from tests.tiny import tiny

QUICK = {"pretrain__epochs": 1, "words__epochs": 0, "train__epochs": 1, "finetune__epochs": 1}
STILL = {"encoder__dropout": 0.0, "decoder__dropout": 0.0, "augment__probability": 0.0}


@pytest.fixture(scope="module")
def bench(tones, tmp_path_factory):
    return Bench(tones, tmp_path_factory.mktemp("runs"))


@pytest.fixture
def task_of(bench):
    """The fine-tuning task after one brief training, with some other settings."""
    stage = bench.run(tiny(**QUICK, **STILL)).parents["model"]

    def task(**changes):
        other = copy.copy(stage)
        vars(other)["settings"] = tiny(**QUICK, **STILL, **changes)
        return other.task(bench.context(stage))

    return task


def fit(task, path, epochs=1, watch=lambda *_: None):
    return loop.fit(task, Phase("train", epochs, 1e-2, 2), 0, path, watch)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=30), st.integers(0, 99))
def test_one_caption_sampling_takes_each_clip_once(counts, seed):
    clips = [clip for clip, count in enumerate(counts) for _ in range(count)]
    chosen = one_of_each(clips, np.random.default_rng(seed))
    assert [clips[sample] for sample in chosen] == list(range(len(counts)))


def test_one_caption_sampling_reaches_every_caption_over_the_epochs(task_of):
    task = task_of(train__sampling="one-caption")
    epochs = [np.concatenate(task.batches(np.random.default_rng(seed))) for seed in range(20)]
    assert {len(epoch) for epoch in epochs} == {12}
    assert set(np.concatenate(epochs)) == set(range(24))


def test_accumulated_batches_train_as_one_large_batch(task_of, tmp_path):
    # These captions are equally long, so the mean over batches is the mean over tokens.
    samples, losses = [0, 2, 4, 6, 8, 10, 12, 14], []
    for size, accumulate in [(8, 1), (2, 4), (2, 1)]:
        task = task_of(train__accumulate=accumulate, train__swa_epochs=0)
        task.train = lambda task=task: task.network.eval().encoder.freeze(4)
        task.batches = lambda _, size=size: np.reshape(samples, (-1, size)).tolist()
        history = fit(task, tmp_path / f"{size}-{accumulate}", 2)["history"]
        losses.append(history[-1]["validation_loss"])
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    assert losses[0] != pytest.approx(losses[2], rel=1e-2)


@pytest.mark.parametrize("optimizer", ["adam", "adamw"])
def test_the_encoder_has_its_own_learning_rate_and_keeps_its_decay(task_of, optimizer):
    task = task_of(train__optimizer=optimizer, train__weight_decay=0.5)
    groups = loop.make_optimizer(task, 1e-2, 1e-4).param_groups
    found = {value: (g["lr"], g["weight_decay"]) for g in groups for value in g["params"]}
    for name, value in task.network.named_parameters():
        if value.requires_grad:
            decay = 0.5 if optimizer == "adam" or value.ndim > 1 else 0
            rate = 1e-4 if name.startswith("encoder.") else 1e-2
            assert found.pop(value) == pytest.approx((rate, decay))
    assert not found


def test_a_tiny_encoder_rate_holds_only_the_encoder_still(bench):
    _, before, after = bench.run(tiny(**QUICK, **STILL, finetune__encoder_lr=1e-12)).lineage()
    before, after = bench.weights(before), bench.weights(after)
    moved = {name for name in before if not torch.allclose(before[name], after[name], atol=1e-7)}
    assert {name.split(".")[0] for name in moved if "weight" in name} == {"bridge", "decoder"}


def test_an_encoder_rate_for_a_frozen_encoder_is_refused(bench):
    with pytest.raises(InputError, match=r"Set finetune\.encoder_lr"):
        bench.plan(tiny(train__encoder_lr=1e-5))


@pytest.mark.parametrize(("select", "epochs", "selected"), [("cider_d", 3, 1), ("loss", 5, 3)])
def test_training_stops_when_the_chosen_measure_stalls_also_after_a_resume(
    task_of, tmp_path, select, epochs, selected
):
    task = task_of(train__select=select, train__patience=2)
    rows = iter([(3.0, 0.9), (2.0, 0.5), (1.0, 0.6), (1.5, 0.7), (1.0, 0.8)])
    names = "validation_loss", "validation_cider_d"
    task.validate = lambda: dict(zip(names, next(rows), strict=True))

    def interrupt(_, history):
        if len(history) == 2:
            raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        fit(task, tmp_path / "checkpoint", 9, interrupt)
    record = fit(task, tmp_path / "checkpoint", 9)
    assert (len(record["history"]), record["selected"]) == (epochs, f"epoch {selected}")


@given(st.integers(0, 1000))
def test_mixup_of_words_gives_audio_and_words_one_share_and_one_partner(seed):
    clips = [torch.ones(2, 1), torch.zeros(5, 1), torch.zeros(1, 1)]
    mixup = Mixup(mixup=0.4, mixup_words=True)
    mixed, (change,) = mixup.apply_with_words(clips, np.random.default_rng(seed))
    assert [len(clip) for clip in mixed] == [5, 5, 2]
    assert mixed[0][0] >= 0.5 and not mixed[0][2:].any()
    words = change(torch.tensor([1.0, 0, 0]).view(3, 1, 1, 1))
    assert words.flatten().tolist() == [clip[0].item() for clip in mixed]


@pytest.mark.parametrize("kind", ["transformer", "gru"])
@torch.no_grad()
def test_a_change_of_words_reaches_the_inputs_and_not_the_targets(kind):
    model, frames = make(decoder__kind=kind)
    memory = model.build_memory(frames[:2])
    captions = [[VOCABULARY.encode(text)] for text in ("a dog barks", "the rain falls")]
    logits, targets = model.predict(memory, captions, [lambda words: words.roll(1, 0)])
    torch.testing.assert_close(logits, model.predict(memory, captions[::-1])[0])
    assert torch.equal(targets, model.predict(memory, captions)[1])


def test_an_ensemble_reuses_the_trained_seeds_and_is_saved_whole(bench):
    seeds = [bench.run(tiny(**QUICK, **STILL), seed) for seed in (0, 1)]
    settings = tiny(**QUICK, **STILL, beam__ensemble=2)
    assert [stage.kind for stage in bench.store.missing([bench.plan(settings)])] == ["captions"]
    last = bench.run(settings)
    captions, losses = zip(*bench.captions(last), strict=True)
    members = np.array([[loss for _, loss in bench.captions(each)] for each in seeds])
    assert (losses < members.mean(0)).all()  # Jensen's inequality
    captioner = Captioner.load(bench.store.path(last) / "model")
    assert tuple(captioner.caption(c.path) for c in bench.corpus.splits["evaluation"]) == captions


def test_ensembles_divide_a_studys_seeds_among_them(bench, tmp_path):
    path = tmp_path / "study.toml"
    path.write_text('question = "?"\nseeds = 7\n[arms]\none = {}\nthree = { beam.ensemble = 3 }')
    cells = [cell for cell in Study.load(path).cells if cell.arm == "three"]
    parents = [bench.plan(tiny(beam__ensemble=3), cell.seed).parents.values() for cell in cells]
    assert [[p.seed for p in each if p.phase] for each in parents] == [[0, 1, 2], [3, 4, 5]]
