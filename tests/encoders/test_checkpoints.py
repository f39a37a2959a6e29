"""Checkpoints as people save them."""

from argparse import Namespace
from fractions import Fraction

import librosa
import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from aac.errors import InputError
from aac.models.encoders import ast_weights, checkpoints, panns_weights


def network():
    return torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.Linear(3, 1))


def under(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


OPTIMISER = {"state": {0: {"step": torch.ones(())}}, "param_groups": [{"lr": 0.1}]}
FORMS = {
    "bare": lambda state: state,
    "lightning": lambda state: {"epoch": 3, "state_dict": under("model.", state)},
    "own key": lambda state: {"weights": state, "optimizer": OPTIMISER, "loss": torch.ones(())},
    "with an average": lambda state: {"model": state, "ema": {n: -t for n, t in state.items()}},
    "data parallel": lambda state: under("module._orig_mod.", state),
    "numpy": lambda state: {
        "model": state,
        "map": np.float64(0.4),
        "seen": np.arange(3, dtype="i4"),
    },
    "options": lambda state: {"model": state, "args": Namespace(rate=0.1)},
}


@pytest.mark.parametrize("form", [*FORMS, "safetensors"])
def test_every_saved_form_gives_the_same_weights(tmp_path, form):
    state, path = dict(network().state_dict()), tmp_path / "weights.bin"
    torch.save(FORMS[form](state), path) if form in FORMS else save_file(state, path)
    checkpoints.load(loaded := network(), path)
    torch.testing.assert_close(dict(loaded.state_dict()), state)
    torch.testing.assert_close(checkpoints.read(path), state)


def test_an_encoder_is_found_inside_a_larger_model(tmp_path):
    state = network().state_dict()
    torch.save(under("ears.", state) | {"decoder.bias": torch.ones(1)}, tmp_path / "all.pt")
    checkpoints.load(loaded := network(), tmp_path / "all.pt")
    torch.testing.assert_close(loaded.state_dict(), state)
    with (
        pytest.raises(InputError, match=r"the prefix 'ears\.'"),
        checkpoints.translating(tmp_path / "all.pt") as tensors,
    ):
        tensors["0.weight"]


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        (lambda s: {"model": s, "share": Fraction(1, 2)}, r"Python object \(fractions.Fraction\)"),
        (lambda s: {"student": s, "teacher": s}, r"several sets of weights \('student', 'teacher'"),
        (lambda s: under("a.", s) | under("b.", s), "more than once"),
        (lambda s: [1, 2], "no state dict"),
    ],
)
def test_code_is_never_loaded_and_weights_are_never_guessed(tmp_path, form, cause):
    torch.save(form(network().state_dict()), tmp_path / "odd.pt")
    with pytest.raises(InputError, match=cause):
        checkpoints.load(network(), tmp_path / "odd.pt")


@pytest.mark.parametrize(
    ("rate", "window", "high", "cause"),
    [
        (32_000, 1024, 14_000, None),
        (16_000, 512, 8_000, "16 kHz, FFT 512"),
        (8_000, 256, 4_000, "8 kHz, FFT 256"),
        (16_000, 1024, 7_000, "16 kHz, FFT 1024"),
        (32_000, 1024, 16_000, "to 16,000 Hz"),
    ],
)
def test_a_panns_file_for_another_front_end_is_refused(tmp_path, rate, window, high, cause):
    bank = librosa.filters.mel(sr=rate, n_fft=window, n_mels=64, fmin=50, fmax=high)
    torch.save({"model": {"logmel_extractor.melW": torch.tensor(bank.T)}}, tmp_path / "cnn.pth")
    if cause:
        with pytest.raises(InputError, match=f"another front end.*{cause}"):
            panns_weights.read_checkpoint(tmp_path / "cnn.pth")
    else:
        assert list(panns_weights.read_checkpoint(tmp_path / "cnn.pth")) == [
            "logmel_extractor.melW"
        ]


def test_an_ast_for_another_input_size_is_refused(tmp_path):
    state = {
        "patch_embeddings.projection.weight": torch.ones(4, 1, 16, 16),
        "position_embeddings": torch.ones(1, 2 + 12 * 12, 4),
        "cls_token": torch.ones(1, 1, 4),
        "distillation_token": torch.ones(1, 1, 4),
    }
    with pytest.raises(InputError, match="144 positions, and 1,212 are needed"):
        ast_weights._patches(under("embeddings.", state), tmp_path / "ast.bin")
