"""The migration from store format 1: its stages stay in their folders, under their old names.

That format hashed whole sections of the settings. This file repeats its rule, and never changes.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from aac.data.corpus import Corpus
from aac.files import digest, file_digest, read_json
from aac.metrics import Score
from aac.parts import plugins
from aac.settings import Settings
from aac.text import has_unspaced_script
from ablations.stages.stage import FITTING_SPLITS, WEIGHTS, Stage

DEFAULTS: dict[str, dict[str, Any]] = {
    "features": {"kind": "mel", "hop_ms": 0.0},
    "encoder": {"name": "cnn10", "weights": "audioset", "width": 1.0, "depth": 0, "dropout": 0.2}
    | {"fold": "time-preserving", "frames": 2048, "section": 1},
    "pretrain": {"epochs": 30, "lr": 1e-3, "batch": 16, "keywords": 300},
    "words": {"epochs": 1000},
    "decoder": {"kind": "transformer", "dim": 192, "layers": 2, "heads": 4, "ffn": 2048}
    | {"dropout": 0.2, "positions": False},
    "augment": {"probability": 0.2, "time_masks": 2, "time_width": 30, "frequency_masks": 2}
    | {"frequency_width": 15, "mixup": 0.0},
    "train": {"epochs": 30, "lr": 1e-4, "lr_decay": 0.98, "sampling": "captions", "batch": 8}
    | {"buckets": False, "weight_decay": 1e-6, "smoothing": 0.1, "clip_norm": 2.5, "swa_epochs": 5},
    "finetune": {"blocks": 2, "epochs": 30, "lr": 1e-5},
    "beam": {"size": 3, "max_words": 30, "normalize": False, "ban_repeats": False},
}
KNOWN = {f"{section}.{name}" for section, own in DEFAULTS.items() for name in own}
KNOWN |= {"precision", "seed", "input", "pretrain.blocks", "train.blocks"}
"""The inputs of a key that format 1 had too."""


class OldNames:
    def __init__(self, corpus: Corpus) -> None:
        splits = corpus.splits.items()
        self._audio = {split: digest([clip.digest for clip in clips]) for split, clips in splits}
        texts = {split: [clip.captions for clip in clips] for split, clips in splits}
        self._text = {split: digest(captions) for split, captions in texts.items()}
        self._same_tokens = not has_unspaced_script(str(texts))

    def of(self, stage: Stage, settings: Settings) -> str | None:
        """None if format 1 cannot hold the stage's result."""
        ancestry = [each for each in stage.ancestry() if each.kind != "activations"]
        inputs = {name for each in ancestry for name in each.identity.inputs}
        new = [n for n in inputs - KNOWN if not n.startswith(("audio:", "captions:", "file:"))]
        if new or not self._same_tokens or any(each.version != 1 for each in ancestry):
            return None
        return dict(self._chain(settings, stage.seed, stage.split)).get(stage.kind)

    def _chain(self, settings: Settings, seed: int, split: str) -> Iterator[tuple[str, str]]:
        old = {section: _given(settings, section) for section in DEFAULTS}
        spec = [asdict(settings.input), _code(settings.features.kind)]
        features = {s: _name("features", [*spec, audio], {}) for s, audio in self._audio.items()}
        yield "features", features.get(split, "")
        parents = {s: features[s] for s in FITTING_SPLITS}
        common: dict[str, Any] = {s: self._text[s] for s in FITTING_SPLITS} | {"seed": seed}
        encoder = old["encoder"] | settings.encoder.identity()
        common |= {"encoder": encoder | {"code": _code(settings.encoder.name)}}
        common |= {
            "augment": old["augment"],
            "train": old["train"],
            "precision": settings.precision,
        }
        first = dict(parents)
        if settings.encoder.weights == "keywords":
            loop = ("lr_decay", "weight_decay", "clip_norm", "swa_epochs")
            tagging = {"pretrain": old["pretrain"], "train": {n: old["train"][n] for n in loop}}
            tagging["augment"] = {n: value for n, value in old["augment"].items() if n != "mixup"}
            first["encoder"] = _name("pretrain", [common | tagging], parents)
            yield "pretrain", first["encoder"]
        if old["words"]["epochs"]:
            reads = [old["words"], old["decoder"]["dim"], self._text["development"], seed]
            first["words"] = _name("words", reads, {})
            yield "words", first["words"]
        yield "train", (model := _name("train", [common, old["decoder"]], first))
        if old["finetune"]["epochs"]:
            yield (
                "finetune",
                (model := _name("finetune", old["finetune"], parents | {"model": model})),
            )
        if split:
            last = {"model": model, split: features[split]}
            yield "captions", _name("captions", [old["beam"], self._text[split]], last)


def unhashed_files(stage: Stage) -> list[Path]:
    """The files in the stage's key that format 1 left out of its own: hub weights."""
    part = stage.settings.encoder
    return part.files() if "encoder.name" in stage.values and not part.checkpoint() else []


def unfroze_too_much(stage: Stage, folder: Path) -> bool:
    """Format 1 fine-tuned all of a timm model that it could not divide, whatever was asked."""
    if not (stage.kind == "finetune" and stage.settings.encoder.name.startswith("timm/")):
        return False
    with suppress(OSError, SafetensorError), safe_open(folder / WEIGHTS, "numpy") as file:
        divided = any(name.startswith("encoder.blocks.1.") for name in file.keys())  # noqa: SIM118
        return stage.unfrozen == 1 and not divided
    return False


def scores(folder: Path) -> dict[str, Score]:
    """Format 1 kept all scores of some captions in one file beside them."""
    with suppress(OSError, ValueError):
        return {name: Score(**s["score"]) for name, s in read_json(folder / "scores.json").items()}
    return {}


def _given(settings: Settings, section: str) -> dict[str, Any]:
    values = {n: settings.given.get(f"{section}.{n}", v) for n, v in DEFAULTS[section].items()}
    floats = [n for n, v in values.items() if (type(v), type(DEFAULTS[section][n])) == (int, float)]
    return values | {name: float(values[name]) for name in floats}


def _code(name: str) -> str:
    plugin = plugins.plugin_of(name)
    return digest({k: file_digest(path) for k, path in plugin.files.items()}) if plugin else ""


def _name(kind: str, reads: Any, parents: dict[str, str]) -> str:
    return f"{kind}-{digest([1, reads, parents])}"
