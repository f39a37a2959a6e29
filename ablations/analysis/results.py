"""What a study found, as plain data."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from aac.data.corpus import Corpus
from aac.metrics.score import Score
from aac.settings import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True)
class Outcome:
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


@dataclass(frozen=True)
class Results:
    name: str
    question: str
    preset: str
    baseline: str
    metric: str
    """The primary metric. CIDEr-D if the study's own could not be scored."""
    corpus: Corpus
    cells: list[Outcome]
    """Every planned cell, failed and missing ones too, in the order of the study file."""
    floor_caption: str
    """The best single caption given to all clips."""
    floor: dict[str, Score]
    unscored: dict[str, str]
    """Metrics that were not scored, each with the reason."""
    versions: dict[str, str]
    """What computed each metric."""
    overrides: dict[str, Any]
    """Settings changed with `--set`."""
    bundled: bool
    """Whether this is one of our studies, which may have published figures."""
    folder: Path
    """Where its report goes."""

    @property
    def scores(self) -> "DataFrame":
        """A row per cell, as in results.csv."""
        from ablations.report import frames

        return frames.scores(self)

    def table(self) -> "DataFrame":
        """A row per arm and `across` values: means over seeds, and the verdict on the arm."""
        from ablations.analysis import summary
        from ablations.report import frames

        return frames.table(summary.summarize(self))

    def captions(self) -> "DataFrame":
        """A row per cell and evaluation clip: its caption, loss and scores."""
        from ablations.report import frames

        return frames.captions(self)

    def plot(self, name: str = "scores") -> "Figure":
        """One of the report's figures, by the name of its file."""
        from ablations.analysis import summary
        from ablations.report import figures

        return figures.draw(name, summary.summarize(self))
