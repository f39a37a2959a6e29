"""The contract that built-in metrics and users' metrics meet."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass
from math import isfinite
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar, Self, TypeVar

from aac.errors import InputError
from aac.parts.base import Part

T = TypeVar("T")


@dataclass(frozen=True)
class Score:
    """What a metric says of one system's captions."""

    corpus: float
    """The figure that papers report."""
    clips: list[float]
    """Each clip's own score."""
    terms: list[float]
    """One value per clip, whose mean is `corpus`. Intervals are computed from these.

    They equal `clips` for a metric that is a mean over clips. For BLEU they are leave-one-out
    pseudo-values, and for METEOR sentence scores, both shifted to the corpus score.
    """

    @classmethod
    def mean(cls, clips: Iterable[float]) -> Self:
        """The score of a metric that is a mean over clips."""
        values = [float(value) for value in clips]
        return cls(fmean(values), values, values)

    @classmethod
    def checked(cls, result: "Iterable[float] | Score", metric: str, clips: list[str]) -> Self:
        """What a metric returned, which must be one finite number for each of these clips."""

        def wrong(problem: str) -> InputError:
            return InputError(f"The metric {metric} gave {problem}. Return one number per clip.")

        def finite(values: Iterable[float]) -> list[float]:
            if isinstance(values, Mapping | Set | str) or not isinstance(values, Iterable):
                raise wrong(f"{values!r:.60}, which is not a list")
            numbers = list(map(float, values))
            if len(numbers) != len(clips):
                raise wrong(f"{len(numbers)} values for {len(clips)} clips")
            for clip, number in zip(clips, numbers, strict=True):
                if not isfinite(number):
                    raise wrong(f"{number} for clip {clip}")
            return numbers

        if not isinstance(result, Score):
            return cls.mean(finite(result))
        if not isfinite(result.corpus):
            raise wrong(f"{result.corpus} for the corpus")
        return cls(float(result.corpus), finite(result.clips), finite(result.terms))


class References(list[list[str]]):
    """A list with each clip's reference captions."""

    def __init__(self, clips: list[list[str]], names: list[str], kept: dict[Callable, Any]) -> None:
        super().__init__(map(list, clips))
        self.names = names
        """The clips' names, for messages."""
        self._kept = kept

    def keep(self, build: Callable[[], T]) -> T:
        """The result of `build()`, such as a model, which is built only once for each scorer.

        If the result has a `close` method, the scorer calls it when the scorer is closed.
        """
        if build not in self._kept:
            self._kept[build] = build()
        return self._kept[build]


class Metric(Part):
    """Scores captions. Higher is better. Override `score`, or set `needs` and override `combine`.

    Captions arrive as lower-case tokens joined by spaces. A candidate may be empty.
    """

    kind: str
    """The short name of a built-in metric, or `module:Class` for your own."""

    scope = "scoring"
    title: ClassVar[str]
    """The heading of its column in tables. The default is the name of the class."""
    needs: ClassVar[tuple[str, ...]] = ()
    """The names of the metrics that it is computed from."""
    listens: ClassVar[bool] = False
    """True if it reads the audio."""
    quick: ClassVar[bool] = False
    """True if it needs neither Java nor a model."""
    compares_clips: ClassVar[bool] = False
    """True if it has no meaning for a single clip."""
    family: ClassVar[str] = "captioning"
    """The task that it was designed for. Figures group the metrics by this."""
    caveat: ClassVar[str] = ""
    """A sentence that is printed with its intervals."""
    program: ClassVar[str] = ""
    """The program that computes a built-in metric."""

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        super().__pydantic_init_subclass__(**options)
        cls.title = vars(cls).get("title", cls.__name__)

    def score(
        self, candidates: list[str], references: References, audio: list[Path]
    ) -> Iterable[float] | Score:
        """One number per clip, whose mean is the corpus score. Return a `Score` if it is not.

        `audio` holds each clip's file if `listens` is true, and is empty otherwise.
        """
        raise NotImplementedError("define score(self, candidates, references, audio)")

    def combine(self, scores: dict[str, Score]) -> Iterable[float] | Score:
        """Takes the place of `score` in a metric with `needs`, and gets their scores by name."""
        raise NotImplementedError("a metric with `needs` must define combine(self, scores)")

    def check(self) -> None:
        """Raise `InputError` with the reason if it cannot be scored here. This must be fast."""

    def prepare(self, references: References) -> None:
        """Download and try what scoring needs, so that a problem is known before training."""

    def computed_by(self) -> str:
        """What computes it, for the foot of a table."""
        own = type(self)
        if own.__module__.startswith("aac.metrics."):
            return self.program
        return self.kind if ":" in self.kind else f"{own.__module__}:{own.__name__}"
