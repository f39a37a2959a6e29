"""What a released version stored must open in this one. If these fail, write a migration."""

import json
import shutil
from pathlib import Path

import pytest

from aac import Captioner
from aac.data.corpus import SPLITS, Clip, Corpus
from aac.errors import InputError
from aac.settings import Settings
from ablations.stages.stage import Stages

STORED = Path(__file__).with_name("stored")


def test_stages_keep_their_names_so_that_finished_runs_are_found():
    splits = {s: (Clip("a.wav", Path("a.wav"), (f"a {s} clip",), s, 1.0),) for s in SPLITS}
    last = Stages(Corpus("fixed", splits)).captions(Settings(precision="bfloat16"), seed=0)
    assert [stage.name for stage in [*last.lineage(), last]] == [
        "train-165c9cab2c82d945926d",
        "finetune-ac8c981f019a782a5d14",
        "captions-c9cfe0e9f9ea325bcda9",
    ]


def test_a_model_of_format_1_still_tells_the_tones_apart(tones):
    captioner = Captioner.load(STORED / "model-1")
    said = [captioner.caption(tones / "evaluation" / f"{index}.wav") for index in range(3)]
    assert [caption.split()[1] for caption in said] == ["low", "middle", "high"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2, "settings": {"new": 1}}, "model format 2, from a newer version"),
        ({"format": "one"}, "missing or damaged"),
        ({"settings": {"decoder": {"dim": -1}}}, "missing or damaged"),
        ({"words": None}, "missing or damaged"),
    ],
)
def test_a_model_that_cannot_be_opened_says_why(change, cause, tmp_path):
    description = shutil.copytree(STORED / "model-1", tmp_path / "model") / "model.json"
    description.write_text(json.dumps(json.loads(description.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        Captioner.load(description.parent)
