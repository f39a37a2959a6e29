"""`hf/` decoders, on tiny models that the tests write and on real ones from the hub."""

import contextlib
import json
import shutil

import pytest
import torch
import torch.nn.functional as F
import transformers
from hypothesis import given
from hypothesis import strategies as st
from transformers.modeling_outputs import BaseModelOutput

from aac import Captioner
from aac.encoders import Encoder
from aac.errors import InputError
from aac.models.decoders.language_model import PREFIX_FRAMES, _pooled
from aac.models.decoders.quicker import ends_with_head
from aac.models.hub import HubModel
from aac.models.network import Model
from aac.models.parts import Beam, MinimumRisk
from aac.runtime.device import autocast
from tests.language_models import SIZES, auto_class, write_language_model
from tests.stages import Bench
from tests.tiny import tiny

REAL = {
    "facebook/bart-base": ["</s>", "<s>"],
    "google-t5/t5-small": ["<pad>"],
    "distilbert/distilgpt2": ["<|endoftext|>"],
    "HuggingFaceTB/SmolLM2-135M-Instruct": ["<|im_start|>"],
}
"""With the tokens that each expects before a text."""
OPENINGS = {"bart": ["</s>", "<s>"], "t5": ["<pad>"], "gpt2": ["</s>"], "llama": ["<s>"]} | REAL
TEXTS = [["a dog barks", "the rain falls on a beep"], ["rain"], ["a low tone"]]
BRIEF = {"encoder__weights": "none", "train__epochs": 2, "finetune__epochs": 1}
BRIEF |= {"train__sampling": "clips", "augment__mixup": 0.4, "augment__mixup_words": True}


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    made = {name: write_language_model(tmp_path_factory.mktemp(name), name) for name in SIZES}
    return made | {name: f"hf/{name}" for name in REAL}


@pytest.fixture(scope="module")
def bench(tones, tmp_path_factory):
    return Bench(tones, tmp_path_factory.mktemp("runs"))


def make(kind, **changes):
    torch.manual_seed(0)
    model = Model(tiny(decoder__kind=kind, **changes), Encoder([], 12), None).eval()
    return model, [3 * torch.randn(length, 12) for length in (5, 1, 40)]


@pytest.mark.parametrize("name", [*SIZES, *(pytest.param(n, marks=pytest.mark.slow) for n in REAL)])
@torch.no_grad()
def test_a_batch_gets_the_logits_and_beams_that_transformers_gives_each_clip(kinds, name):
    model, clips = make(kinds[name], decoder__tune="frozen")
    vocabulary, place = model.vocabulary, kinds[name].removeprefix("hf/")
    config = transformers.AutoConfig.from_pretrained(place)
    theirs = auto_class(config).from_pretrained(place, dtype=torch.float32).eval()
    theirs.generation_config = transformers.GenerationConfig(
        **{"num_beams": 3, "length_penalty": 0.0, "min_new_tokens": 2, "max_new_tokens": 6},
        **{"eos_token_id": model.end, "pad_token_id": model.end},
        suppress_tokens=vocabulary.banned,
    )
    opening = vocabulary.tokenizer.convert_tokens_to_ids(OPENINGS[name])
    theirs.generation_config.decoder_start_token_id = opening[0]

    def inputs(clip, ids):
        pool = 0 if config.is_encoder_decoder else PREFIX_FRAMES
        audio, ids = model.decoder.projected(*model.adapter([clip]), pool)[0], torch.tensor([ids])
        if config.is_encoder_decoder:
            return {"encoder_outputs": BaseModelOutput(audio[None]), "decoder_input_ids": ids}
        return {"inputs_embeds": torch.cat([audio[None], theirs.get_input_embeddings()(ids)], 1)}

    captions = [list(map(vocabulary.encode, texts)) for texts in TEXTS]
    expected = [
        theirs(**inputs(clip, opening + ids[1:-1])).logits[0, 1 - len(ids) :]
        for clip, group in zip(clips, captions, strict=True)
        for ids in group
    ]
    memory = model.build_memory(clips)
    logits, targets = model.predict(memory, captions)
    torch.testing.assert_close(logits, torch.cat(expected), atol=1e-3, rtol=1e-4)
    assert vocabulary.decode(targets.tolist()) == " ".join(t for texts in TEXTS for t in texts)

    with pytest.MonkeyPatch.context() as patch:  # Compare tokens: the text may be all punctuation.
        patch.setattr(vocabulary, "decode", lambda ids: [i for i in ids if i not in skipped])
        skipped = {*opening, model.end}
        found = Beam(size=3, min_words=2, max_words=6).generate(model, memory)
        beams = [theirs.generate(**inputs(clip, opening))[0].tolist() for clip in clips]
        assert found == list(map(vocabulary.decode, beams)) and all(found)


@pytest.mark.parametrize("name", ["bart", "gpt2"])
@pytest.mark.parametrize("method", [Beam(max_words=6, ban_repeats=True), MinimumRisk(samples=5)])
@torch.no_grad()
def test_a_caption_does_not_depend_on_its_batch(kinds, name, method):
    model, clips = make(kinds[name], decoder__positions=True)
    alone = [method.generate(model, model.build_memory([clip]))[0] for clip in clips]
    assert method.generate(model, model.build_memory(clips)) == alone


@pytest.mark.parametrize("name", [*SIZES])
def test_the_quicker_layers_give_the_gradients_of_transformers_and_peft(kinds, name, monkeypatch):
    def gradients():
        model, clips = make(kinds[name])
        for weight in model.decoder.parameters():
            if not weight.any():  # LoRA's second factor, which would hide the first.
                weight.data.normal_(std=0.1)
        captions = [list(map(model.vocabulary.encode, texts)) for texts in TEXTS]
        F.cross_entropy(*model.predict(model.build_memory(clips), captions)).backward()
        return {key: value.grad for key, value in model.named_parameters() if value.requires_grad}

    ours = gradients()
    for shortcut in ("replace_layers", "share_keys", "ends_with_head"):
        monkeypatch.setattr(f"aac.models.decoders.language_model.{shortcut}", lambda _: False)
    assert all(value.any() for key, value in ours.items() if "lora" in key)
    torch.testing.assert_close(ours, gradients(), atol=1e-4, rtol=1e-3)


def test_a_model_that_changes_the_logits_of_its_output_layer_runs_to_its_end(kinds):
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(kinds["bart"].removeprefix("hf/"))
    assert ends_with_head(model)
    model.final_logits_bias[0, 5] = 1
    assert not ends_with_head(model)


@pytest.mark.parametrize("name", ["t5", "gpt2"])
def test_bfloat16_gives_nearly_the_loss_of_float32(kinds, name):
    model, clips = make(kinds[name])
    captions, losses = [list(map(model.vocabulary.encode, texts)) for texts in TEXTS], []
    for precision in ("bfloat16", "float32"):
        with autocast(torch.device("cpu"), precision):
            loss = F.cross_entropy(*model.predict(model.build_memory(clips), captions))
        loss.backward()
        losses.append(loss.item())
    assert losses[0] == pytest.approx(losses[1], rel=0.05) and losses[0] != losses[1]


@given(st.integers(1, 70), st.integers(1, 40))
def test_pooling_is_torchs_adaptive_average(frames, count):
    clip = torch.arange(2.0 * frames).view(frames, 2).sin()
    torch.testing.assert_close(_pooled(clip, count), F.adaptive_avg_pool1d(clip.T, count).T)


@pytest.mark.parametrize(("name", "tune"), [("t5", "frozen"), ("gpt2", "lora"), ("bart", "all")])
def test_only_what_trains_is_stored_and_a_resumed_run_and_a_saved_model_agree(
    kinds, bench, tones, tmp_path, name, tune
):
    settings, seen = tiny(decoder__kind=kinds[name], decoder__tune=tune, **BRIEF), set()
    last = bench.run(settings)
    weights = bench.weights(last.parents["model"])
    own = [key for key in weights if key.startswith("decoder.model.")]
    assert {"lora" in key for key in own} == {"frozen": set(), "lora": {True}, "all": {False}}[tune]
    assert not any("encoder." in key.replace("encoder_attn", "") for key in own)
    assert all(weights[key].any() for key in own if "lora" in key)

    def interrupt(history):
        if history and history[-1]["train_loss"] not in seen:
            seen.add(history[-1]["train_loss"])
            raise KeyboardInterrupt

    disturbed = Bench(tones, tmp_path)
    while not disturbed.store.done(last):
        with contextlib.suppress(KeyboardInterrupt):
            disturbed.run(settings, on_epoch=interrupt)
    resumed = disturbed.weights(last.parents["model"])
    assert len(seen) == 3 and all(torch.equal(resumed[key], weights[key]) for key in weights)

    captioner = Captioner.load(bench.store.path(last) / "model")
    said = [captioner.caption(clip.path) for clip in bench.corpus.splits["evaluation"]]
    assert said == [caption for caption, _ in bench.captions(last)]


def test_a_folder_counts_by_its_content_and_a_saved_model_needs_that_content(bench, tmp_path):
    first, second = (write_language_model(tmp_path / name, "gpt2", 2) for name in "ab")
    last = bench.run(tiny(decoder__kind=first, **BRIEF))
    assert bench.plan(tiny(decoder__kind=second, **BRIEF)).key == last.key
    write_language_model(tmp_path / "a", "gpt2", seed=1)
    assert bench.plan(tiny(decoder__kind=first, **BRIEF)).key != last.key
    with pytest.raises(InputError, match="needs the files that it was trained with"):
        Captioner.load(bench.store.path(last) / "model")
    shutil.rmtree(tmp_path / "a")
    with pytest.raises(InputError, match="needs the folder"):
        Captioner.load(bench.store.path(last) / "model")


def test_training_starts_from_a_saved_model_with_the_settings_that_made_it(bench, tmp_path):
    kind = write_language_model(tmp_path / "model", "gpt2", 3)
    saved = bench.store.path(bench.run(tiny(decoder__kind=kind, **BRIEF))) / "model"
    again = tiny(decoder__kind=kind, train__start_from=str(saved), **BRIEF)
    again.check()
    assert len(bench.captions(bench.run(again))) == 6
    write_language_model(tmp_path / "model", "gpt2", seed=4)
    with pytest.raises(InputError, match=r"decoder\.checksum"):
        again.check()


def test_a_hub_model_counts_by_its_commit_which_a_saved_model_keeps(bench, monkeypatch):
    monkeypatch.setattr(HubModel, "check", lambda _: None)
    settings, keys = tiny(decoder__kind="hf/some/model"), set()
    for commit in ("abc", "def"):
        monkeypatch.setattr(HubModel, "commit", lambda _, commit=commit: commit)
        keys.add(bench.plan(settings).key)
        assert settings.decoder.pinned() == {"kind": f"hf/some/model@{commit}"}
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "roberta"}, "does not write text"),
        ({"n_layer": 3}, "lacks 12 weights"),
        ({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}, "never runs"),
    ],
)
def test_a_model_that_cannot_be_a_decoder_is_refused(kinds, tmp_path, change, cause):
    folder = shutil.copytree(kinds["gpt2"].removeprefix("hf/"), tmp_path / "model")
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    (folder / "mine.py").write_text("raise SystemExit")
    with pytest.raises(InputError, match=cause):
        make(f"hf/{folder}")


def test_without_its_weights_the_same_network_starts_at_random(kinds):
    own, _ = make(kinds["gpt2"], decoder__tune="all")
    random, _ = make(kinds["gpt2"], decoder__tune="all", decoder__weights="none")
    assert own.state_dict().keys() == random.state_dict().keys()
    assert not torch.equal(own.decoder.embedding.weight, random.decoder.embedding.weight)
    with pytest.raises(InputError, match="needs tune"):
        tiny(decoder__kind=kinds["gpt2"], decoder__weights="none")
