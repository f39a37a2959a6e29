"""Every built-in part, through every kind of stage, on the pretend GPU."""

import inspect
import math
import textwrap

import pytest

from aac.data.corpora import load_all
from aac.data.load import load
from aac.errors import InputError
from aac.files import read_json
from aac.inference.captioner import Captioner
from aac.models.decoders import transformer
from aac.settings import TABLES, Settings, built_in_slots
from ablations.stages.captions import CAPTIONS, Captions
from ablations.stages.planner import Planner
from ablations.stages.stage import Context
from tests.encoders.stand_ins import write_features, write_model
from tests.gpu.pretend import CUDA, pretend_gpu
from tests.language_models import write_language_model
from tests.tiny import TINY, write_tone

BRIEF = TINY | {"pretrain.epochs": 1, "train.epochs": 1, "finetune.blocks": 1, "words.epochs": 0}
BRIEF |= {"train.sampling": "clips", "train.batch": 6, "beam.max_words": 3}
BRIEF |= {"precision": "bfloat16", "augment.mixup": 0.4, "encoder.frames": 128, "encoder.depth": 2}
CHOICES = [(slot.dotted(slot.kind.selector), slot.name) for slot in built_in_slots() if slot.kind]
CHOICES += [
    (f"{table}.added.kind", name)
    for table in ("augmentations", "losses")
    for name in TABLES[table].built_in
]
NEEDS = {
    ("decoder.kind", "hf/"): {"decoder.kind": "hf/gpt2-folder"},
    ("encoder.name", "timm/"): {"encoder.name": "timm/test_resnet"},
    ("features.kind", "waveform"): {"encoder.name": "on_waves:Waves"},
    ("features.kind", "stored"): {"encoder.name": "none", "features.path": "npy"},
    ("encoder.name", "hf/"): {"encoder.name": "hf/whisper", "encoder.weights": "own"},
    ("encoder.name", "none"): {"features.path": "npy"},
}
"""What else a part needs to run. A prefix needs a model's name."""
TODAY = {"augment.mixup_words": True, "finetune.encoder_lr": 1e-4, "train.accumulate": 2}
TODAY |= {"train.sampling": "one-caption", "beam.ensemble": 2, "encoder.weights": "none"}
WAVES = """
from torch import nn

from aac import parts
from aac.encoders import Encoder


class Frames(nn.Linear):
    def forward(self, clips):
        return [nn.Linear.forward(self, clip.unfold(0, 400, 400)) for clip in clips]


class Waves(parts.Encoder):
    input = parts.Input.waveform(16_000)

    def build(self):
        return Encoder([Frames(400, 8)], channels=8)
"""


@pytest.fixture
def run(tones, tmp_path, monkeypatch):
    (tmp_path / "on_waves.py").write_text(WAVES)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    write_features(load(tones), tmp_path / "npy")

    def build(changes):
        if changes.get("encoder.name") == "hf/whisper":
            write_model("whisper", tmp_path / "whisper")
        settings = Settings(BRIEF | changes)
        corpus = load_all(str(tones), [settings])
        last = Captions.plan(Planner(corpus), settings, seed=0)
        with pretend_gpu() as gpu:
            for stage in last.ancestry():
                (folder := tmp_path / stage.name).mkdir(exist_ok=True)
                clips = stage.clips.of(corpus)
                stage.build(Context(tmp_path, folder, clips, CUDA, clips.text))
            captioner = Captioner.load(tmp_path / last.name / "model", trust_code=True)
            if "features.path" in changes:
                with pytest.raises(InputError, match=r"needs a \.npy file of the shape"):
                    captioner.caption(corpus.splits["evaluation"][0].path)
            else:
                captioner.caption(corpus.splits["evaluation"][0].path)
        assert gpu.calls["backward"] >= 4 and gpu.calls["cross_entropy"]
        rows = read_json(tmp_path / last.name / CAPTIONS)
        assert len(rows) == 6 and all(math.isfinite(loss) for _, loss in rows)
        return tmp_path / last.name / "model"

    return build


def test_the_default_parts_run_in_float32_when_the_caches_do_not_fit_on_the_gpu(run, monkeypatch):
    monkeypatch.setattr("aac.training.tensor_cache.DEVICE_SHARE", 0)
    run({"precision": "float32", "decoder.positions": True, "words.epochs": 1})


@pytest.mark.slow
@pytest.mark.parametrize(("setting", "name"), CHOICES)
def test_each_built_in_part_runs(run, setting, name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if (setting, name) == ("decoder.kind", "hf/"):
        write_language_model(tmp_path / "gpt2-folder", "gpt2")
    run({setting: name} | NEEDS.get((setting, name), {}))


@pytest.mark.slow
@pytest.mark.parametrize(("family", "tune"), [("bart", "lora"), ("t5", "all"), ("llama", "frozen")])
def test_each_kind_of_language_model_runs(run, tmp_path, family, tune):
    kind = write_language_model(tmp_path / family, family)
    run({"decoder.kind": kind, "decoder.tune": tune, "decoder.positions": True} | TODAY)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["wav2vec2", "clap"])
def test_other_encoders_of_transformers_run_with_masks_on_the_waveform(run, tmp_path, family):
    write_model(family, tmp_path / family)
    run({"encoder.name": f"hf/{family}", "encoder.weights": "own", "augment.probability": 1.0})


@pytest.mark.slow
def test_a_saved_model_trains_on_a_share_mixed_with_a_corpus_of_new_words(run, tmp_path):
    (other := tmp_path / "hums").mkdir()
    rows = ["file_name,caption,split"]
    for index, split in enumerate(["train"] * 4 + ["val", "test"]):
        write_tone(other / f"{index}.wav", 200, 0.7, seed=100 + index)
        rows.append(f"{index}.wav,a deep hum,{split}")
    (other / "captions.csv").write_text("\n".join(rows))
    mixed = {"corpora.hums.path": "hums", "corpora.hums.weight": 1.0, "data.fraction": 0.5}
    run(mixed | {"train.start_from": str(run({}))})


def test_a_missing_device_in_the_model_is_caught(run, monkeypatch):
    source = textwrap.dedent(inspect.getsource(transformer.sinusoids))
    planted = source.replace(", device=positions.device", "")
    assert planted != source
    monkeypatch.setattr(transformer, "sinusoids", None)  # So that it is put back afterwards.
    exec(planted, vars(transformer))
    with pytest.raises(RuntimeError, match="same device"):
        run({"encoder.weights": "none"})
