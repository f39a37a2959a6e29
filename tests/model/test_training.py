import contextlib

import numpy as np
import pytest
import torch

from aac import Captioner
from aac.parts.sections import Phase
from aac.training import captioning, loop
from aac.training.swa import add_to_average, refit_norms
from ablations.execution.space import usage
from tests.stages import Bench
from tests.tiny import tiny


@pytest.fixture(scope="module")
def bench(tones, tmp_path_factory):
    return Bench(tones, tmp_path_factory.mktemp("runs"))


def task_of(bench, settings):
    stage = bench.run(settings).parents["model"]
    return stage.task(bench.context(stage))


def test_it_learns_to_tell_the_tones_apart(bench):
    settings = tiny(pretrain__epochs=30, pretrain__lr=1e-2, train__epochs=25, train__lr=1e-2)
    said = [caption.split()[1] for caption, _ in bench.captions(bench.run(settings))]
    assert said == ["low", "middle", "high"] * 2


@pytest.mark.parametrize("name", ["cnn10", "resnet54"])
def test_results_are_the_same_with_the_cache_on_off_or_full(name, tones, tmp_path, monkeypatch):
    monkeypatch.setattr("aac.training.encoder_loader.BATCH_FRAMES", 200)
    results, sizes = [], []
    for budget in (1e9, 0, 8_000):
        bench = Bench(tones, tmp_path / str(budget), budget)
        results.append(bench.captions(bench.run(tiny(encoder__name=name))))
        sizes.append(usage(bench.store)["activations"])
    assert sizes[0] > sizes[2] > sizes[1]
    for other in results[1:]:
        assert [caption for caption, _ in other] == [caption for caption, _ in results[0]]
        np.testing.assert_allclose([x for _, x in other], [x for _, x in results[0]], rtol=1e-3)


@pytest.mark.parametrize("blocks", [0, 1, 2])
def test_frozen_weights_and_statistics_do_not_move_and_the_rest_do(bench, blocks):
    pretrain, train, finetune = bench.run(tiny(finetune__blocks=blocks)).lineage()
    start = {f"encoder.{name}": value for name, value in bench.weights(pretrain).items()}
    frozen, tuned = bench.weights(train), bench.weights(finetune)
    assert all(torch.equal(value, frozen[name]) for name, value in start.items())
    moved = {name for name, value in start.items() if not torch.equal(value, tuned[name])}
    assert moved == {name for name in start if int(name.split(".")[2]) >= 4 - blocks}
    assert not torch.equal(frozen["decoder.output.weight"], tuned["decoder.output.weight"])


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_caption_does_not_depend_on_batch_mates(bench, precision, monkeypatch):
    settings = tiny(precision=precision)
    task, clips = task_of(bench, settings), bench.corpus.splits["development"]
    model = task.network.eval()
    together = list(captioning.caption_all(model, task.training, clips, model.generate))
    monkeypatch.setattr("aac.training.encoder_loader.BATCH_FRAMES", 1)
    monkeypatch.setattr(captioning, "DECODING_CLIPS", 1)
    alone = list(captioning.caption_all(model, task.training, clips, model.generate))
    assert [caption for caption, _ in alone] == [caption for caption, _ in together]
    np.testing.assert_allclose([x for _, x in alone], [x for _, x in together], rtol=1e-3)


def test_the_saved_model_gives_the_studys_captions(bench):
    last = bench.run(tiny(beam__size=2, beam__ban_repeats=True))
    captioner = Captioner.load(bench.store.path(last) / "model")
    said = [captioner.caption(clip.path) for clip in bench.corpus.splits["evaluation"]]
    assert said == [caption for caption, _ in bench.captions(last)]


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_stage_interrupted_after_every_epoch_ends_as_an_undisturbed_one(
    bench, tones, tmp_path, precision
):
    settings, seen = tiny(precision=precision, augment__mixup=0.4), set()

    def interrupt(history):
        if history and history[-1]["train_loss"] not in seen:
            seen.add(history[-1]["train_loss"])
            raise KeyboardInterrupt

    disturbed, last = Bench(tones, tmp_path), bench.run(settings)
    while not disturbed.store.done(last):
        with contextlib.suppress(KeyboardInterrupt):
            disturbed.run(settings, on_epoch=interrupt)

    assert len(seen) == 2 + 3 + 2
    ours, theirs = (each.weights(last.parents["model"]) for each in (disturbed, bench))
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs)


def test_costly_checkpoints_are_skipped_and_a_kill_still_changes_nothing(
    bench, tones, tmp_path, monkeypatch
):
    monkeypatch.setattr("aac.training.checkpoint.SMALL_BYTES", 0)
    monkeypatch.setattr("aac.training.checkpoint.WRITING_SHARE", 1e-9)
    settings, marks = tiny(), []

    def interrupt(history):
        if len(history) == 3:
            marks.extend(row.get("provisional") for row in history)
            raise KeyboardInterrupt

    disturbed = Bench(tones, tmp_path)
    with pytest.raises(KeyboardInterrupt):
        disturbed.run(settings, on_epoch=interrupt)
    assert marks == [None, True, True]
    last = disturbed.run(settings)
    assert "provisional" not in str([disturbed.store.history(each) for each in last.lineage()])
    ours, theirs = (
        each.weights(each.run(settings).parents["model"]) for each in (disturbed, bench)
    )
    assert all(torch.equal(ours[name], theirs[name]) for name in theirs)


def test_swa_is_the_plain_mean():
    average = {}
    for count, value in enumerate([1.0, 2.0, 6.0], 1):
        add_to_average(average, {"weight": torch.tensor(value)}, count)
    assert average["weight"].item() == pytest.approx(3.0)


def test_swa_measures_batch_norm_over_all_training_frames(bench, monkeypatch):
    monkeypatch.setattr("aac.training.encoder_loader.BATCH_FRAMES", 200)
    task = task_of(bench, tiny(finetune__blocks="all"))
    norm = task.network.encoder.blocks[0].layers[0]
    refit_norms(task, np.random.default_rng(0))
    frames = torch.cat([task.training.inputs[index] for index in range(12)])
    torch.testing.assert_close(norm.running_mean, frames.mean(0))
    assert norm.momentum == 0.1


@pytest.mark.parametrize(
    ("scores", "selected", "kept"),
    [([1, 3, 2, 2.5], "epoch 2", [1]), ([1, 3, 2, 4], "average of the last 2 epochs", [1, 2])],
)
def test_validation_selects_among_the_epochs_and_their_average(
    bench, tmp_path, scores, selected, kept
):
    task, biases = task_of(bench, tiny()), []

    def validate():
        biases.append(task.network.decoder.output.bias.detach().clone())
        return {"validation_loss": 1.0, "validation_cider_d": scores[len(biases) - 1]}

    task.validate = validate
    record = loop.fit(task, Phase("train", 3, 1e-2, 0), 0, tmp_path / "c", lambda *_: None)
    assert record["selected"] == selected
    expected = torch.stack([biases[index] for index in kept]).mean(0)
    torch.testing.assert_close(task.network.decoder.output.bias.detach(), expected)


def test_a_training_step_reads_nothing_back_from_the_device(bench):
    """On the meta device tensors have no values, so any read or mix of devices raises."""
    task = task_of(bench, tiny(augment__mixup=0.4, decoder__positions=True))
    task.network.to("meta")
    task.training.inputs._device = task.training.cached._device = torch.device("meta")
    task.autocast = contextlib.nullcontext
    task.train()
    optimizer = torch.optim.SGD([p for p in task.network.parameters() if p.requires_grad], 0.1)
    rng = np.random.default_rng(0)
    assert loop.step(task, optimizer, task.batches(rng)[0], rng).is_meta


def test_short_clips_do_not_make_the_decoders_batches_larger(bench, monkeypatch):
    task, sizes = task_of(bench, tiny()), []
    monkeypatch.setattr(captioning, "DECODING_CLIPS", 5)

    def generate(memory):
        captions = task.network.generate(memory)
        sizes.append(len(captions))
        return captions

    rows = captioning.caption_all(task.network.eval(), task.training, task.training_clips, generate)
    assert len(list(rows)) == 12 and sizes == [5, 5, 2]
