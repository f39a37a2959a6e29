"""What a study found, as plain data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from aac.data.corpus import Corpus
from aac.metrics import Score, caption_statistics
from aac.settings import Settings
from ablations.study.definition import Definition


class Captioned:
    """A run that has a caption for each evaluation clip."""

    captions: list[str]

    @cached_property
    def caption_sizes(self) -> dict[str, float]:
        """`vocabulary_size` and `mean_length`. Empty if there are no captions."""
        return caption_statistics(self.captions) if self.captions else {}


@dataclass(frozen=True)
class Outcome(Captioned):
    """One cell: an arm and a seed, at one value of each `across` key."""

    arm: str
    seed: int
    across: dict[str, Any]
    settings: Settings
    trained: tuple[str, ...]
    """Names of the trained stages that lead to its model. Arms may share some."""
    state: Literal["done", "failed", "missing"]
    error: str = ""
    model: str = ""
    """The model's folder, relative to the study's `out`."""
    captions: list[str] = field(default_factory=list)
    """One for each evaluation clip, in the corpus' order, as are `losses` and per-clip scores."""
    losses: list[float] = field(default_factory=list)
    scores: dict[str, Score] = field(default_factory=dict)
    history: list[dict[str, Any]] = field(default_factory=list)
    """Per epoch: stage (train or finetune), epoch (from 1, counted through both stages),
    train_loss, validation_loss, validation_cider_d."""
    seconds: float = 0.0
    """Time spent training its stages, shared ones included."""
    key: str = ""
    """The name of its last stage. Cells with the same key have the same captions."""
    selected: str = ""
    """Which weights validation chose in the last trained stage, such as "epoch 3"."""
    provenance: dict[str, str] = field(default_factory=dict)
    """What it was trained with: `version.torch`, `device`, `threads` and more."""
    trainable: int = 0
    """How many parameters its last trained stage updated. 0 if that is not known."""


@dataclass(frozen=True)
class Predictions(Captioned):
    """One prediction file of a system that was trained elsewhere."""

    captions: list[str]
    scores: dict[str, Score]


@dataclass(frozen=True)
class Results:
    study: Definition
    metric: str
    """The primary metric. CIDEr-D if the study's own could not be scored."""
    titles: dict[str, str]
    """The title of every metric, scored or not, in the order of a table's columns."""
    corpus: Corpus
    cells: list[Outcome]
    """Every planned cell, failed and missing ones too, in the order of the study file."""
    floor_caption: str
    """The best single caption given to all clips."""
    floor: dict[str, Score]
    outside: dict[str, list[Predictions]]
    """The systems in the study's `[outside]` table, each with its files."""
    unscored: dict[str, str]
    """Metrics that were not scored, each with the reason."""
    versions: dict[str, str]
    """What computed each metric."""
    overrides: dict[str, Any]
    """The `--set` values that are in effect in some cell."""
    further: dict[str, "Results"] = field(default_factory=dict, kw_only=True)
    """The same models' results on each further evaluation corpus."""
