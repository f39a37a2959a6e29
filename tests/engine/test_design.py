import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aac.errors import InputError
from ablations import Study
from ablations.study.changes import flatten, parse
from studies import PRESETS, STUDIES


def load(tmp_path, text, **options):
    (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
    return Study.load(tmp_path / "mine.toml", **options)


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize("name", STUDIES)
def test_every_bundled_study_loads_under_every_preset(name, preset):
    study = Study.load(name, preset=preset)
    assert len(study.seeds) == (3 if preset == "small" else 5)
    assert study.file.baseline in {cell.arm for cell in study.cells}
    if preset == "small":
        assert "audioset" not in repr([(cell.arm, cell.settings) for cell in study.cells])


def test_the_bundled_grids_are_the_papers():
    assert len(Study.load("finetune").cells) == 2 * 4 * 3
    assert len(Study.load("finetune", data="clotho").cells) == 3 * 4 * 5
    assert len(Study.load("pretraining", data="clotho", seeds=1).cells) == 11


def test_later_layers_win_and_set_never_erases_an_arm(tmp_path):
    text = """
        base = { train.epochs = 7, train.lr = 0.5, finetune.epochs = 9 }
        arms = { off = { finetune.epochs = 0 }, on = {} }
        across.decoder.layers = [1, 3]
    """
    study = load(tmp_path, text, seeds=1, set={"train.lr": 0.25, "finetune.epochs": 2})
    got = [(c.arm, c.settings.decoder.layers, c.settings.finetune.epochs) for c in study.cells]
    assert got == [("off", 1, 0), ("on", 1, 2), ("off", 3, 0), ("on", 3, 2)]
    settings = study.cells[0].settings
    assert (settings.train.epochs, settings.train.lr, settings.decoder.dim) == (7, 0.25, 64)


def test_set_on_an_across_key_narrows_the_study():
    cells = Study.load("finetune", set={"encoder.name": "cnn14"}).cells
    assert len(cells) == 4 * 3
    assert {cell.across["encoder.name"] for cell in cells} == {"cnn14"}


def test_small_narrows_only_encoders_without_published_weights():
    narrow, published = (
        Study.load("finetune", set={"encoder.weights": weights}).cells[0].settings
        for weights in ("keywords", "audioset")
    )
    assert narrow.encoder.width < 1
    assert (published.encoder.width, published.features.hop_ms) == (1, 0)


def test_a_file_saved_on_windows_and_a_checkpoint_beside_it(tmp_path):
    (tmp_path / "w.pth").touch()
    study = load(tmp_path, '\ufeffseeds = 2\r\n[base]\r\n"encoder.weights" = "w.pth"\r\n')
    assert [cell.settings.encoder.weights for cell in study.cells] == [str(tmp_path / "w.pth")] * 2


def test_stored_features_and_a_models_folder_are_found_beside_the_study(tmp_path):
    for name in ("npy", "model"):
        (tmp_path / name).mkdir()
    np.save(tmp_path / "npy" / "clip.npy", np.ones((2, 3)))
    text = '[base]\nencoder.name = "none"\nfeatures.path = "npy"\n[arms]\n'
    text += 'folder = { decoder.kind = "hf/model" }\nhub = { decoder.kind = "hf/some/model" }'
    settings = {cell.arm: cell.settings for cell in load(tmp_path, text).cells}
    assert settings["folder"].flat()["features.path"] == str(tmp_path / "npy")
    assert settings["folder"].decoder.kind == f"hf/{tmp_path / 'model'}"
    assert settings["hub"].decoder.kind == "hf/some/model"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[base]\ntrain.epoch = 3", "'train.epoch'. Did you mean 'train.epochs'"),
        ("[base]\ntrain.loss = 3", "'train.loss'. train has: epochs, lr, "),
        ("[arms]\na = { train.epochs = 0 }", "train.epochs = 0: .*greater than or equal to 1"),
        ("[base]\ntrain.epochs = true", "train.epochs = True"),
        ("[base]\ntrain.lr = nan", "train.lr = nan"),
        ("[base]\ndecoder.heads = 5", "multiple of heads"),
        ("seed = 3", "'seed'. Did you mean 'seeds'"),
        ("metric = 'cider'", "Did you mean 'cider_d'"),
        ("baseline = 'b'\n[arms]\na = {}", "baseline arm 'b'"),
        ("[across]\ntrain.epochs = 3", "needs a list"),
        ("[across]\ntrain.epochs = [3, 3]", "different values"),
        ("across.train.epochs = [1]\narms.a.train.epochs = 2", "which .across. varies"),
        ("[presets.smal]\nseeds = 1", "Did you mean 'small'"),
        ("[search]\ntrain.lr = { log = [0, 1] }", "train.lr needs one of log"),
        ("[base]\nencoder.weights = 'gone.pth'", "gone.pth is not a file"),
        ("[base]\nfinetune.blocks = 5", "only 4 blocks"),
        ("question = unquoted", "line 1"),
        (f"seeds = 1000\nacross.train.epochs = {list(range(1, 12))}", "11,000 cells"),
    ],
)
def test_a_mistake_in_a_study_file_is_named_in_one_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        load(tmp_path, text)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        ("fintune", {}, "Did you mean 'finetune'"),
        ("gone.toml", {}, "Cannot read gone.toml"),
        ("finetune", {"only": ["last1"]}, "Did you mean 'last-1'"),
        ("finetune", {"preset": "quick"}, "fast, paper, small"),
        ("finetune", {"seeds": 0}, "seeds = 0"),
        ("finetune", {"worker": 2}, "Did you mean 'workers'"),
    ],
)
def test_a_mistake_in_the_options_is_named(study, options, message):
    with pytest.raises(InputError, match=message):
        Study.load(study, **options)


@given(
    st.integers(1, 10**6),
    st.floats(1e-9, 10),
    st.booleans(),
    st.from_regex(r"[\w/=.,]+", fullmatch=True),
    st.sampled_from([0, 3, "all"]),
)
def test_typed_settings_come_back_as_their_own_types(epochs, lr, flag, path, blocks):
    names = ["train.epochs", "train.lr", "beam.normalize", "encoder.weights", "finetune.blocks"]
    values = dict(zip(names, [epochs, lr, flag, path, blocks], strict=True))
    assert parse(f"{name} = {value}" for name, value in values.items()) == values


def test_flattening_undoes_nesting():
    nested = {"train": {"lr": 0.5}, "losses": {"mine": {"kind": "a:B", "size": [1, 2]}}}
    assert flatten(nested) == {
        "train.lr": 0.5,
        "losses.mine.kind": "a:B",
        "losses.mine.size": [1, 2],
    }


@pytest.mark.parametrize("arguments", [["--help"], ["run", "finetune", "--set", "a=1", "b=2"]])
def test_help_and_a_mistyped_setting_import_nothing_heavy(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "ablations", *arguments]
    log = subprocess.run(command, capture_output=True, text=True).stderr
    imported = {line.split("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "mlflow", "optuna", "pandas"}
