"""What a released version stored must open in this one. If these fail, write a migration."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from pydantic import create_model
from safetensors.numpy import save_file

from aac import Captioner
from aac.data.corpus import SPLITS, Clip, Corpus
from aac.errors import InputError
from aac.models import parts
from aac.parts import sources
from aac.settings import Settings
from ablations.execution.format1 import OldNames
from ablations.execution.locating import planner_for
from ablations.execution.store import Store
from ablations.stages import release
from ablations.stages.captions import Captions
from ablations.stages.planner import Planner
from tests.stages import Bench
from tests.tiny import tiny

STORED = Path(__file__).with_name("stored")


CORPUS = Corpus(
    "fixed", {s: (Clip("a.wav", Path("a.wav"), (f"a {s} clip",), s, 1.0),) for s in SPLITS}
)


def stages_of(settings):
    last = Captions.plan(Planner(CORPUS), settings, seed=0)
    return [*last.lineage(), last]


def test_the_fingerprints_of_the_source_are_current():
    assert sources.RELEASE.read_text(encoding="utf-8") == release.text(), "run `make fingerprints`"


def test_stages_keep_their_keys_so_that_finished_runs_are_found():
    assert [stage.key for stage in stages_of(Settings({"precision": "bfloat16"}))] == [
        "train-3c095a9ba3911a7145d5",
        "finetune-ee0e4acdeebbd4b5d46d",
        "captions-a44ff38596b1b8108199",
    ]


def test_stages_of_store_format_1_are_found_under_their_old_names():
    settings = Settings({"precision": "bfloat16"})
    assert [OldNames(CORPUS).of(stage, settings) for stage in stages_of(settings)] == [
        "train-165c9cab2c82d945926d",
        "finetune-ac8c981f019a782a5d14",
        "captions-c9cfe0e9f9ea325bcda9",
    ]


def test_a_setting_that_format_1_lacked_is_never_served_from_it():
    settings = Settings({"train.warmup": 0.1})
    assert {OldNames(CORPUS).of(stage, settings) for stage in stages_of(settings)} == {None}


@pytest.mark.parametrize(
    ("encoder", "stored_blocks", "unfrozen", "reused"),
    [
        ("timm/test_resnet", 1, 1, False),
        ("timm/test_resnet", 1, 0, True),
        ("timm/test_resnet", 4, 1, True),
        ("cnn10", 1, 1, True),
    ],
)
def test_a_stage_in_which_format_1_unfroze_a_whole_timm_model_is_not_reused(
    encoder, stored_blocks, unfrozen, reused, tmp_path
):
    settings = tiny(encoder__name=encoder, finetune__blocks=unfrozen)
    old = OldNames(CORPUS).of(stages_of(settings)[-2], settings)
    (folder := tmp_path / "store" / old).mkdir(parents=True)  # With no format.json, it is format 1.
    weights = {f"encoder.blocks.{n}.weight": np.zeros(1) for n in range(stored_blocks)}
    save_file(weights, folder / "weights.safetensors")
    last = Captions.plan(planner_for(Store(tmp_path), CORPUS, 0), settings, seed=0)
    assert (last.parents["model"].name == old) == reused


def test_a_new_setting_of_a_built_in_part_changes_no_key_until_it_is_used(monkeypatch):
    before = [stage.key for stage in stages_of(Settings())]
    later = create_model(
        "Transformer", __base__=parts.Transformer, __module__=parts.__name__, gated=(bool, False)
    )
    monkeypatch.setattr(parts, "Transformer", later)
    assert Settings().flat()["decoder.gated"] is False
    assert [stage.key for stage in stages_of(Settings())] == before
    assert not {stage.key for stage in stages_of(Settings({"decoder.gated": True}))} & set(before)


def test_a_default_that_a_release_changes_gives_new_keys(monkeypatch):
    before = {stage.key for stage in stages_of(Settings())}
    later = create_model(
        "Transformer", __base__=parts.Transformer, __module__=parts.__name__, ffn=(int, 1024)
    )
    monkeypatch.setattr(parts, "Transformer", later)
    assert not {stage.key for stage in stages_of(Settings())} & before
    assert {stage.key for stage in stages_of(Settings({"decoder.ffn": 2048}))} == before


@pytest.mark.parametrize(
    ("changes", "losses"),
    [
        ({}, [0.27967, 2.55233, 2.33952]),
        (
            {"decoder.kind": "gru", "augment.mixup": 0.4}
            | {"train.sampling": "clips", "encoder.weights": "none"},
            [2.56726, 2.54455],
        ),
    ],
)
def test_seeded_losses_are_those_of_the_first_release(changes, losses, tones, tmp_path):
    """If they move, stored results no longer equal fresh ones: raise the part's version."""
    brief = tiny(words__epochs=0, pretrain__epochs=1, train__epochs=1, finetune__epochs=1)
    bench = Bench(tones, tmp_path)
    lineage = bench.run(brief.changed(changes)).lineage()
    found = [bench.store.history(stage)[0]["train_loss"] for stage in lineage]
    assert found == pytest.approx(losses, rel=2e-3)


def test_a_model_of_format_1_still_tells_the_tones_apart(tones):
    captioner = Captioner.load(STORED / "model-1")
    said = [captioner.caption(tones / "evaluation" / f"{index}.wav") for index in range(3)]
    assert [caption.split()[1] for caption in said] == ["low", "middle", "high"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 3, "settings": {"new": 1}}, "model format 3, from a newer version"),
        ({"format": "one"}, "missing or damaged"),
        ({"settings": {"decoder": {"dim": -1}}}, "model.json: decoder.dim = -1"),
        ({"words": None}, "missing or damaged"),
    ],
)
def test_a_model_that_cannot_be_opened_says_why(change, cause, tmp_path):
    description = shutil.copytree(STORED / "model-1", tmp_path / "model") / "model.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        Captioner.load(description.parent)
