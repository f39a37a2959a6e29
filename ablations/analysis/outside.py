"""The captions of systems that were trained elsewhere, from their prediction files."""

from glob import glob
from pathlib import Path

from aac.data.corpus import Corpus
from aac.data.tables import match, read_predictions
from aac.errors import InputError
from ablations.study.definition import Definition


def outside_captions(study: Definition, corpus: Corpus) -> dict[str, list[list[str]]]:
    """For each system and each of its files, a caption per evaluation clip."""
    references = {clip.name: clip.captions for clip in corpus.splits["evaluation"]}

    def captions(path: Path) -> list[str]:
        predictions = read_predictions(path)
        try:
            return match(predictions, references)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    return {
        name: [captions(path) for path in _files(study.folder, name, patterns)]
        for name, patterns in study.file.outside.items()
    }


def _files(folder: Path, name: str, patterns: list[str]) -> list[Path]:
    paths = []
    for pattern in patterns:
        exact = [pattern] if (folder / pattern).is_file() else []
        found = exact or sorted(glob(pattern, root_dir=folder))  # noqa: PTH207
        if not found:
            raise InputError(
                f"The outside system {name!r} needs {pattern}, but no such file is in {folder}."
            )
        paths += [(folder / each).resolve() for each in found]
    return list(dict.fromkeys(paths))
