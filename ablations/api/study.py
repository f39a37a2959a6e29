"""A study, ready to run."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ablations.study.cells import Cell, grid
from ablations.study.definition import Definition

if TYPE_CHECKING:
    from ablations.api.results import Results


class Study(Definition):
    @classmethod
    def load(cls, study: str | Path, **options: Any) -> Self:
        """A bundled study or a TOML file. The options are those of `ablations run`."""
        loaded = super().load(study, **options)
        loaded.cells  # noqa: B018  (refuses bad settings now)
        return loaded

    @cached_property
    def cells(self) -> list[Cell]:
        return grid(self)

    def run(self, debug: bool = False, redo: str | Sequence[str] = ()) -> "Results":
        """Train what the store lacks, then score, track and report. Running again resumes.

        `debug` trains in this process. `redo` names arms whose own stages are trained again.
        """
        from ablations.api.run import run

        return run(self, debug, [redo] if isinstance(redo, str) else redo)

    def report(self) -> "Results":
        """Score and report what the store holds. This never trains."""
        from ablations.api.run import report

        return report(self)

    def search(
        self, trials: int | None = None, minutes: float | None = None, per_arm: bool = False
    ) -> Path:
        """Search the `[search]` ranges, and return a study file that tests the winners."""
        from ablations.search.launch import search

        return search(self, trials, minutes, per_arm)
