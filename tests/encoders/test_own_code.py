import re
import shutil
import tomllib
from pathlib import Path

import pytest
import torch
from torch import nn

from aac.encoders import PerClip
from aac.errors import InputError
from aac.frontends.extractor import Extractor
from aac.models.network import build_encoder
from aac.parts.plugins import plugin_of
from aac.settings import Settings
from ablations.study.changes import flatten

PAGE = (Path(__file__).parents[2] / "docs" / "encoders.md").read_text(encoding="utf-8")


@pytest.fixture
def documented(user_code):
    python, toml = (re.search(f"```{kind}\n(.*?)```", PAGE, re.S)[1] for kind in ("python", "toml"))
    user_code("my_audio.py", python)
    return Settings(flatten(tomllib.loads(toml)["arms"]["mine"]))


def test_the_documented_encoder_learns_to_tell_tones_from_noise(documented):
    torch.manual_seed(0)
    documented.check()
    front_end = Extractor(documented.features, documented.input)
    tones = [torch.sin(torch.arange(9000 + 900 * n) * (0.1 + 0.01 * n)) for n in range(6)]
    clips = [front_end(wave) for tone in tones for wave in (tone, torch.randn_like(tone))]
    labels = torch.tensor([0, 1] * 6)
    encoder, head = build_encoder(documented), nn.Linear(256, 2)
    optimizer = torch.optim.Adam([*encoder.parameters(), *head.parameters()], 1e-3)

    def scores(clips):
        return head(torch.stack([frames.mean(0) for frames in encoder(clips)]))

    for _ in range(10):
        optimizer.zero_grad()
        nn.functional.cross_entropy(scores(clips[:8]), labels[:8]).backward()
        optimizer.step()
    encoder.eval()
    assert torch.equal(scores(clips[8:]).argmax(1), labels[8:])


def test_a_users_encoder_loads_its_saved_state_dict(documented, choose, tmp_path):
    state = build_encoder(documented).state_dict()
    torch.save(state, tmp_path / "mine.pt")
    settings = choose("my_audio:encoder", str(tmp_path / "mine.pt"))
    torch.testing.assert_close(build_encoder(settings).state_dict(), state)
    torch.save({**state, "extra": torch.ones(1)}, tmp_path / "mine.pt")
    with pytest.raises(InputError, match="'extra' has no place"):
        build_encoder(settings)


def test_a_bare_build_tells_the_factory_to_load_nothing(user_code, choose):
    user_code(
        "told.py",
        "from aac.encoders import Encoder\n"
        "def make(settings): return Encoder([], 1 if settings.encoder.weights == 'own' else 2)\n",
    )
    settings = choose("told:make", "own")
    assert build_encoder(settings).channels == 1
    assert build_encoder(settings, weights=False).channels == 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "no function or class 'make'"),
        ("import not_installed", "No module named 'not_installed'"),
        ("def make(settings): return 3", "must return aac.encoders.Encoder, not int"),
    ],
)
def test_a_faulty_factory_is_named(user_code, choose, source, message):
    user_code("faulty.py", source)
    with pytest.raises(InputError, match=message):
        build_encoder(choose("faulty:make"))


def test_batch_norm_starts_from_the_whole_first_batch_and_then_holds():
    torch.manual_seed(0)
    clips = [torch.randn(3, 50) + 10, torch.randn(3, 70) + 20]
    block = PerClip(nn.BatchNorm1d(3))
    trained = block(clips)
    joined = torch.cat(trained, 1)
    torch.testing.assert_close(joined.mean(1), torch.zeros(3), atol=1e-4, rtol=0)
    torch.testing.assert_close(joined.std(1), torch.ones(3), atol=0.01, rtol=0)
    assert trained[0].mean() < -1 < 0.5 < trained[1].mean()
    block([torch.randn(3, 9)])
    torch.testing.assert_close(block.eval()(clips), trained)


def test_trained_batch_norm_statistics_are_kept():
    norm = nn.BatchNorm1d(3)
    norm.running_mean.fill_(5)
    PerClip(norm).train()([torch.randn(3, 50)])
    assert norm.running_mean.tolist() == [5, 5, 5]


def test_the_first_step_under_autocast_reaches_the_weights():
    conv = nn.Conv1d(3, 3, 1)
    with torch.autocast("cpu"):
        (output,) = PerClip(conv, nn.BatchNorm1d(3))([torch.randn(3, 50)])
    output.square().sum().backward()
    assert conv.weight.grad.any()


@pytest.fixture
def project(user_code):
    user_code("lab/__init__.py", "")
    user_code(
        "lab/net.py", "import torch, helper\nfrom . import parts\nFILE = 'start.pt'\nmake = print"
    )
    user_code("lab/parts.py")
    user_code("lab/start.pt")
    user_code("helper.py", "def f():\n    from deeper import g")
    user_code("deeper.py", "import helper")
    return user_code("unrelated.py").parent


@pytest.mark.parametrize(
    ("edited", "matters"),
    [
        *((name, True) for name in ("lab/net.py", "lab/parts.py", "lab/start.pt")),
        *((name, True) for name in ("helper.py", "deeper.py")),
        ("unrelated.py", False),
    ],
)
def test_code_identity_follows_what_the_factory_could_use(project, edited, matters):
    before = plugin_of("lab.net:make").digests
    with (project / edited).open("a") as file:
        file.write("\nSIZE = 2\n")
    assert (plugin_of("lab.net:make").digests != before) == matters


def test_code_identity_survives_a_move(project, tmp_path_factory, monkeypatch):
    before = plugin_of("lab.net:make").digests
    monkeypatch.syspath_prepend(shutil.copytree(project, tmp_path_factory.mktemp("new") / "home"))
    assert plugin_of("lab.net:make").digests == before


def test_built_in_names_have_no_code_identity():
    assert {plugin_of(name) for name in ("cnn10", "mel", "timm/resnet18")} == {None}
