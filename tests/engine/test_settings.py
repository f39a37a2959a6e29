"""Settings that have no effect, and settings of a user's own parts."""

import pytest

from aac.errors import InputError
from ablations import Study
from ablations.study.cells import overrides, without_effect
from tests.commands import write_study


@pytest.mark.parametrize(
    ("base", "setting", "value"),
    [
        ({}, "encoder.depth", 3),
        ({"decoder.kind": "gru"}, "decoder.ffn", 64),
        ({"finetune.epochs": 0}, "finetune.lr", 0.5),
        ({"augment.probability": 0.0}, "augment.time_width", 3),
        ({"encoder.weights": "none"}, "pretrain.epochs", 9),
    ],
)
def test_arms_that_differ_only_in_what_nothing_reads_are_refused(base, setting, value, tmp_path):
    path = write_study(tmp_path / "s.toml", base, arms={"a": {}, "b": {setting: value}})
    with pytest.raises(InputError, match=f"'a' and 'b'.* differ only in {setting},"):
        Study.load(path)


def test_a_set_without_effect_is_not_reported_as_applied(tmp_path):
    arms = {"slow": {"train.lr": 0.1}, "quick": {"train.lr": 0.2}}
    given = {"train.lr": 0.5, "encoder.depth": 3, "train.batch": 4}
    study = Study.load(write_study(tmp_path / "s.toml", arms=arms), set=given)
    assert overrides(study, study.cells) == {"train.batch": 4}
    warnings = " ".join(without_effect(study, study.cells))
    assert "--set train.lr has no effect" in warnings and "encoder.depth has no effect" in warnings


def test_a_users_setting_is_checked_like_any_other_and_presets_leave_it_alone(user_code, tmp_path):
    user_code(
        "gated.py",
        "from aac import parts\nclass Gated(parts.Decoder):\n    ffn: int = 7\n    gates: int = 1",
    )

    def study(**own):
        (tmp_path / "s.toml").write_text(
            '[arms]\nusual = {}\nmine = { decoder.kind = "gated:Gated" }'
        )
        return Study.load(tmp_path / "s.toml", set={f"decoder.{k}": v for k, v in own.items()})

    mine = study(gates=3).cells[-1].settings.decoder
    assert (mine.gates, mine.ffn, mine.dim) == (3, 7, 64)
    with pytest.raises(InputError, match=r"decoder\.gates = 'many'"):
        study(gates="many")
    with pytest.raises(InputError, match=r"Did you mean 'decoder\.gates'"):
        study(gate=3)
