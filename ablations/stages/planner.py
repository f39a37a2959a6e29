"""Makes stages, and derives each one's key from the parts that it reads."""

from collections.abc import Callable, Collection, Iterable
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from aac.data.corpus import Corpus
from aac.data.selection import Selection
from aac.files import digest
from aac.parts import sources
from aac.parts.identity import Identity
from aac.settings import Changes, Settings
from aac.text import has_unspaced_script
from ablations.stages.stage import Record, Stage

Kind = TypeVar("Kind", bound=Stage)


class Planner:
    """Equal stages are one object. `locate` gives a new stage its place in a store."""

    def __init__(
        self,
        corpus: Corpus,
        locate: Callable[[Any, Settings], Any] = lambda stage, _: stage,
        caching: bool = True,
    ) -> None:
        self.corpus, self.caching, self._locate = corpus, caching, locate
        self._edits = sources.edited()
        self._made: dict[str, Any] = {}
        self._read = cache(self._reads)
        self._own, self._clips = corpus, Selection()
        self._views = {self._clips: self}
        self._digests: dict[str, dict[str, str]] = {}

    def on(self, clips: Selection) -> "Planner":
        """This planner, making stages that read other clips."""
        if clips not in self._views:
            view = self._views[clips] = copy(self)
            view.corpus, view._clips, view._digests = clips.of(self._own), clips, {}
        return self._views[clips]

    def audio(self, *splits: str) -> Record:
        return dict(self._input("audio", split) for split in splits)

    def captions(self, *splits: str) -> Record:
        return dict(self._input("captions", split) for split in splits)

    def make(
        self,
        kind: type[Kind],
        settings: Settings,
        scopes: Collection[str],
        inputs: Record,
        parents: dict[str, Stage] = {},  # noqa: B006
        modules: Iterable[str] = (),
        **fields: Any,
    ) -> Kind:
        """A stage that reads the sections of these scopes, and these further inputs.

        A scope may also be the prefix of one section. `modules` are those that it imports by name.
        """
        values, identity = self._read(settings, frozenset(scopes), (kind.__module__, *modules))
        if self.corpus.rows:  # Its parents may hold the whole corpus, so their keys do not tell.
            inputs = inputs | self.audio("development")
        identity = replace(identity, inputs=identity.inputs | inputs)
        # The cache of activations changes no result, so it is in no key.
        before = {role: parent.key for role, parent in parents.items() if role != "activations"}
        key = f"{kind.kind}-{digest([kind.version, identity.inputs, before])}"
        if key not in self._made:
            fields |= {"values": values, "identity": identity, "parents": parents}
            fields["clips"] = self._clips if self.corpus.rows else self._clips.whole
            self._made[key] = self._locate(kind(key=key, name=key, **fields), settings)
        return self._made[key]

    def _reads(
        self, settings: Settings, scopes: frozenset[str], modules: tuple[str, ...]
    ) -> tuple[Changes, Identity]:
        also = settings.encoder.other_sections() if "encoder" in scopes else set()
        values: Changes = {}
        identity = Identity(modules=set(modules))
        for slot in settings.slots:
            if slot.section.scope in scopes or slot.prefix in also or f"{slot.prefix}." in scopes:
                values |= slot.values
                identity.add(slot.prefix, slot.name, slot.section, slot.values)
        identity.edits = sources.among(self._edits, identity.modules)
        identity.inputs |= {f"edited:{label}": value for label, value in identity.edits.items()}
        return values, identity

    def _input(self, what: str, split: str) -> tuple[str, str]:
        """The own corpus' whole splits have names of their own, which store format 1 knows."""
        value = self._digest(split)[what]
        if value == self.on(Selection())._digest(split)[what]:
            return f"{what}:{split}", value
        return f"selected:the choice of {split} {what}", value

    def _digest(self, split: str) -> dict[str, str]:
        if split not in self._digests:
            clips = self.corpus.splits[split]
            text = text_digest([clip.captions for clip in clips])
            if any(clip.start or clip.weight != 1 for clip in clips):
                text = digest([text, [(clip.start, clip.weight) for clip in clips]])
            audio = digest([clip.digest for clip in clips])
            self._digests[split] = {"audio": audio, "captions": text}
        return self._digests[split]


def text_digest(captions: list[Any]) -> str:
    """Captions that are split by character have a mark, as store format 1 split them by spaces."""
    return digest([captions, "characters"] if has_unspaced_script(str(captions)) else captions)
