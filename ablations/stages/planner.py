"""Makes stages, and derives each one's key from the parts that it reads."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from aac.data.corpus import Corpus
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
        self._of_split = cache(self._digests)

    def audio(self, *splits: str) -> Record:
        return {f"audio:{split}": self._of_split(split)[0] for split in splits}

    def captions(self, *splits: str) -> Record:
        return {f"captions:{split}": self._of_split(split)[1] for split in splits}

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
        identity = replace(identity, inputs=identity.inputs | inputs)
        # The cache of activations changes no result, so it is in no key.
        before = {role: parent.key for role, parent in parents.items() if role != "activations"}
        key = f"{kind.kind}-{digest([kind.version, identity.inputs, before])}"
        if key not in self._made:
            fields |= {"values": values, "identity": identity, "parents": parents}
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

    def _digests(self, split: str) -> tuple[str, str]:
        clips = self.corpus.splits[split]
        captions = [clip.captions for clip in clips]
        return digest([clip.digest for clip in clips]), text_digest(captions)


def text_digest(captions: list[Any]) -> str:
    """Captions that are split by character have a mark, as store format 1 split them by spaces."""
    return digest([captions, "characters"] if has_unspaced_script(str(captions)) else captions)
