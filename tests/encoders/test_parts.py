import dataclasses
import json
import math
import subprocess
import sys

import pytest

from aac.errors import InputError
from aac.parts.registry import ENCODERS
from aac.settings import Settings


def test_planning_imports_neither_torch_nor_numpy():
    code = "import sys, aac.settings as s; s.built_in_slots()\n"
    code += "sys.exit(bool({'torch', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_encoders_with_the_same_input_share_a_front_end(choose):
    def specs(*settings):
        return {json.dumps(dataclasses.asdict(each.input)) for each in settings}

    assert len(specs(*map(choose, ["cnn10", "cnn14", "resnet54"]))) == 1
    assert len(specs(choose("ast", fold="simple"), choose("ast", "imagenet", frames=0))) == 1
    others = choose("ast"), choose("cnn10", kind="cqt"), choose("cnn10", hop_ms=20.0)
    assert len(specs(choose("cnn10"), *others)) == 4


def test_clothos_longest_clips_fit_every_encoder(choose):
    assert all(choose(name).max_seconds > 30.5 for name in ENCODERS.keys() - {"hf/"})
    assert choose("ast", hop_ms=10.0).max_seconds == pytest.approx(20.48)
    assert choose("ast", frames=0).max_seconds == math.inf


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "cnn11"}, "Unknown encoder 'cnn11'. Did you mean"),
        ({"name": "cnn10", "kind": "gamatone"}, "Did you mean 'gammatone'"),
        ({"name": "cnn10", "weights": "audoiset"}, "Did you mean 'audioset'"),
        ({"name": "cnn10", "weights": "imagenet"}, "no 'imagenet' weights for cnn10"),
        ({"name": "gru", "weights": "own"}, "no 'own' weights for gru"),
        ({"name": "cnn10", "weights": "gone.pth"}, "gone.pth is not a file"),
        ({"name": "cnn10", "weights": "audioset", "width": 0.5}, "needs encoder.width = 1"),
        ({"name": "cnn14", "weights": "audioset", "kind": "cqt"}, "do not fit features.kind"),
        ({"name": "cnn14", "weights": __file__, "kind": "cqt"}, "do not fit features.kind"),
        ({"name": "gru", "weights": __file__}, "loads no checkpoint"),
        ({"name": "ast", "frames": 8}, "encoder.frames: it must be 0, or 32"),
        ({"name": "ast", "hop_ms": 0.01}, "features.hop_ms: it must be 1 to 1000"),
        ({"name": "nowhere:encoder"}, "there is no module nowhere"),
        ({"name": "mine.py:encoder"}, "not an import path"),
        ({"name": "vgg16", "depth": 1}, "finetune.blocks = 2, but vgg16 has only 1"),
    ],
)
def test_a_mistake_is_named(choose, options, message):
    with pytest.raises(InputError, match=message):
        choose(**options).check()


def test_blocks_to_unfreeze_matter_only_with_a_second_stage():
    Settings({"finetune.blocks": 5, "finetune.epochs": 0}).check()
    with pytest.raises(InputError, match="only 4 blocks"):
        Settings({"finetune.blocks": 5}).check()


def test_a_checkpoint_is_known_by_its_content(choose, tmp_path):
    def identity(name, content):
        (tmp_path / name).write_bytes(content)
        return choose("cnn10", str(tmp_path / name)).encoder.identity()

    assert identity("a.pth", b"one") == identity("b.pth", b"one") != identity("a.pth", b"two")


def test_named_weights_have_different_identities(choose):
    names = ["audioset", "imagenet", "keywords", "none"]
    assert len({choose("ast", name).encoder.identity().get("weights", name) for name in names}) == 4
