"""SPICE (Anderson et al. 2016), by its authors' program. A scorer parses no caption twice."""

from itertools import chain
from pathlib import Path

from filelock import FileLock
from pydantic import TypeAdapter, ValidationError

from aac.errors import InputError
from aac.files import cache_folder, digest, write_json
from aac.metrics.corenlp import corenlp_jars
from aac.metrics.java import JavaMetric, Jvm, shipped
from aac.parts.metric import References, Score
from aac.progress import console, waiting

MAX_WORDS = 100
"""The time to parse a caption grows with the cube of its length."""
PARSE_VERSION = 1
"""Raise this when a caption would parse differently, so that stored parses are not used."""
BATCH = 64
"""Progress is shown and saved after this many captions."""

Parses = dict[str, list[list[str]]]


class Spice(JavaMetric):
    title = "SPICE"
    program = "SPICE 1.0 with CoreNLP 3.6.0"

    def prepare(self, references: References) -> None:
        _check_lengths(references, references.names, "a reference")
        super().prepare(references)
        references.keep(Parser)

    def score(self, candidates: list[str], references: References, audio: list[Path]) -> Score:
        _check_lengths(references, references.names, "a reference")
        _check_lengths([[caption] for caption in candidates], references.names, "the caption")
        return Score.mean(references.keep(Parser).score(candidates, references))


class Parser(Jvm):
    """SPICE's process, and the parses that it has made."""

    def __init__(self) -> None:
        super().__init__("spice", [shipped("spice/spice-1.0.jar"), *corenlp_jars()])
        self._parses: Parses = {}

    def score(self, candidates: list[str], references: References) -> list[float]:
        if not self._parses.keys() >= set(chain(*references)):
            self._parse_references(sorted(set(chain(*references))))
        self._parse(candidates, "captions")
        merged = [[fact for text in clip for fact in self._parses[text]] for clip in references]
        return self.call("score", [self._parses[text] for text in candidates], merged)

    def _parse_references(self, captions: list[str]) -> None:
        """This takes minutes, so each batch is saved. Other processes wait, and then read it."""
        path = cache_folder() / "spice" / f"{digest([PARSE_VERSION, captions])}.json"
        path.parent.mkdir(exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            self._parses = _stored(path)
            self._parse(captions, "references", save_to=path)

    def _parse(self, captions: list[str], what: str, save_to: Path | None = None) -> None:
        new = sorted(set(captions) - self._parses.keys())
        with waiting(f"Parsing {len(new):,} {what} for SPICE", len(new)) as show:
            for start in range(0, len(new), BATCH):
                batch = new[start : start + BATCH]
                self._parses.update(zip(batch, self.call("parse", batch), strict=True))
                if save_to:
                    write_json(save_to, self._parses)
                show(start + len(batch))


def _stored(path: Path) -> Parses:
    try:
        return TypeAdapter(Parses).validate_json(path.read_bytes()) if path.exists() else {}
    except ValidationError:
        path.replace(path.with_suffix(".damaged"))
        console.print(f"{path} was damaged, so SPICE parses the references again.")
        return {}


def _check_lengths(clips: list[list[str]], names: list[str], what: str) -> None:
    for name, captions in zip(names, clips, strict=True):
        if (words := max(len(caption.split()) for caption in captions)) > MAX_WORDS:
            raise InputError(
                f"SPICE takes captions of up to {MAX_WORDS} words, and {what} of clip {name} has "
                f"{words}. Shorten it."
            )
