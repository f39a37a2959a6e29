"""A study file together with the options that it is run with."""

import sys
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from aac.errors import InputError, explain, unknown
from aac.metrics import EXTRAS, METRICS
from ablations.study.file import Frozen, Preset, Range, StudyFile, read
from ablations.study.options import Options
from studies import FOLDER, PRESETS, STUDIES

SIZES = {"trainable": "Parameters", "vocabulary_size": "Vocabulary", "mean_length": "Length"}
"""The columns that a table can show beside the metrics, with their titles."""


class Definition(Frozen):
    name: str
    folder: Path
    """Where its file lies. The user's own code and checkpoints may lie beside it."""
    file: StudyFile
    preset_name: str
    preset: Preset
    options: Options

    @classmethod
    def load(cls, study: str | Path, **options: Any) -> Self:
        """A bundled study or a TOML file. The options are those of `ablations run`."""
        path = STUDIES.get(str(study), Path(study).expanduser())
        if not path.is_file() and path.suffix != ".toml":
            raise unknown("study", str(study), STUDIES)
        if "data" in options:
            options["data"] = str(options["data"])
        try:
            chosen = Options(**options)
        except ValidationError as error:
            raise InputError(explain(error)) from None
        preset = chosen.preset or ("small" if chosen.data == "demo" else "paper")
        file = read(path, StudyFile)
        try:
            file = file.under(preset)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        loaded = cls(
            name=path.stem,
            folder=path.resolve().parent,
            file=file if chosen.baseline is None else file.against(chosen.baseline),
            preset_name=preset,
            preset=read(PRESETS[preset], Preset),
            options=chosen.model_copy(update={"out": chosen.out.expanduser()}),
        )
        for arm in chosen.only:
            if arm not in loaded.file.arms:
                raise unknown("arm", arm, loaded.file.arms)
        own = [name.split(".")[1] for name in sorted(loaded.named) if name.startswith("metrics.")]
        known = [*METRICS, *EXTRAS, *own, *SIZES]
        for column in loaded.show:
            if column not in known:
                raise unknown("column to show", column, dict.fromkeys(known))
        return loaded

    def model_post_init(self, context: Any) -> None:
        """Let `module:factory` names find the user's code, in workers too."""
        folders = [Path.cwd()] if self.bundled else [self.code_folder, Path.cwd()]
        sys.path += [str(folder) for folder in folders if str(folder) not in sys.path]

    @property
    def bundled(self) -> bool:
        return self.folder == FOLDER.resolve()

    @property
    def code_folder(self) -> Path:
        return (self.folder / self.file.code_folder).resolve()

    @property
    def question(self) -> str:
        return self.file.question or self.name

    @property
    def named(self) -> set[str]:
        """The settings that the file or `--set` gives a value."""
        file = self.file
        return set().union(file.base, file.across, self.options.set, *file.arms.values())

    @property
    def ranges(self) -> dict[str, Range]:
        """What a search varies. `--set` fixes a setting, and so takes it out of the search."""
        ranges = self.file.search.ranges
        return {name: span for name, span in ranges.items() if name not in self.options.set}

    @property
    def show(self) -> list[str]:
        """The chosen columns of the table of scores. Empty means every metric."""
        return list(dict.fromkeys(self.options.show or self.file.show))

    @property
    def detect(self) -> float | None:
        return self.options.detect or self.file.detect

    @property
    def seeds(self) -> range:
        count = self.options.seeds or self.file.seeds or self.preset.seeds
        return range(self.file.first_seed, self.file.first_seed + count)

    def title(self, corpus: str) -> str:
        """What its reports and its MLflow experiment are called."""
        return f"{self.name}-{corpus}-{self.preset_name}"
