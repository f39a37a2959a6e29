"""The chosen parts of one captioner, with their settings. The defaults are Won et al. 2023's."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from pydantic import ValidationError

from aac import parts
from aac.errors import InputError, explain, unknown
from aac.parts import registry
from aac.parts.base import Section
from aac.parts.data import OWN, Data, PhaseCorpus, Source, Start
from aac.parts.plugins import is_plugin
from aac.parts.registry import Kind
from aac.parts.sections import Finetune, Loop, Phase, Precision, Pretrain, Train, Words

Changes = dict[str, Any]
"""Values by dotted names, such as `train.epochs`."""

TABLES: dict[str, Kind | type[Section]] = {
    "losses": registry.LOSS,
    "augmentations": registry.AUGMENTATION,
    "metrics": registry.METRIC,
    "phases": Finetune,
    "corpora": Source,
}
"""Sections with any number of entries under names of the user's choice, as in `losses.mine`."""
OFF = "none"


@dataclass(frozen=True)
class Slot:
    """A section under its prefix. `name` is what chose it, if it is a part."""

    prefix: str
    section: Section
    kind: Kind | None = None
    name: str = ""

    def dotted(self, setting: str) -> str:
        return f"{self.prefix}.{setting}".lstrip(".")

    @cached_property
    def values(self) -> Changes:
        """Its settings that have an effect."""
        chooses = {self.kind.selector: self.name} if self.kind else {}
        own = self.section.model_dump(mode="json", exclude=self.section.unused())
        return {self.dotted(setting): value for setting, value in (chooses | own).items()}

    def defaults(self) -> Changes:
        fields = type(self.section).model_fields
        own = {self.dotted(name): field.default for name, field in fields.items()}
        return own | ({self.dotted(self.kind.selector): self.name} if self.kind else {})


class Settings:
    """Built from the values that were given. A value that no chosen part reads has no effect.

    `preset` has values for the toolkit's own settings, which `changes` override.
    """

    def __init__(self, changes: Mapping[str, Any] = {}, preset: Mapping[str, Any] = {}) -> None:
        self._changes, self._preset = dict(changes), dict(preset)
        self.given = self._preset | self._changes
        self.slots: list[Slot] = []
        """Those that have an effect."""
        self.declared: set[str] = set()
        """The settings that the chosen parts have, whether they have an effect or not."""

        self.encoder: parts.Encoder = self._add("encoder", registry.ENCODER, "cnn10")
        wanted = self.encoder.input.kind
        self.features: parts.FrontEnd = self._add("features", registry.FRONT_END, wanted)
        fresh = not self.given.get("train.start_from")
        self._tags = fresh and self.encoder.weights == "keywords"
        self.pretrain: Pretrain = self._add("pretrain", Pretrain, active=self._tags)
        self.adapter: parts.Adapter = self._add("adapter", registry.ADAPTER, "mlp")
        self.decoder: parts.Decoder = self._add("decoder", registry.DECODER, "transformer")
        self.words: Words = self._add("words", Words, active=fresh and self.decoder.word2vec)
        self.augmentations: list[parts.Augmentation | parts.EmbeddingAugmentation] = [
            self._add("augment", registry.AUGMENTATION.find("spec-augment")),
            self._add("augment", registry.AUGMENTATION.find("mixup")),
            *self._table("augmentations").values(),
        ]
        self.losses: dict[str, parts.Loss] = self._table("losses")
        self.train: Train = self._add("train", Train)
        self.loop: Loop = self._add("train", Loop)
        self.optimizer: parts.Optimizer = self._add("train", registry.OPTIMIZER, "adam")
        self.schedule: parts.Schedule = self._add("train", registry.SCHEDULE, "exponential")
        self.finetune: Finetune = self._add("finetune", Finetune)
        self._later: dict[str, Finetune] = self._table("phases")
        self.start: Start = self._add("train", Start)
        self.data: Data = self._add("data", Data)
        self.corpora: dict[str, Source] = self._table("corpora")
        running = [phase.name for phase in self.phases()]
        self.phase_corpora: dict[str, str] = {
            name: self._add(name, PhaseCorpus, active=name in running).corpus
            for name in ("pretrain", "train", *self._later_phases())
        }
        self.beam: parts.Decoding = self._add("beam", registry.DECODING, "beam")
        self.metrics: dict[str, parts.Metric] = self._table("metrics")
        self.precision: str = self._add("", Precision).precision

    def flat(self) -> Changes:
        """Every setting that has an effect, by its dotted name."""
        return {name: value for slot in self.slots for name, value in slot.values.items()}

    def changed(self, changes: Changes) -> "Settings":
        return Settings(self._changes | changes, self._preset)

    def with_preset(self, preset: Changes) -> "Settings":
        return Settings(self._changes, self._preset | preset)

    def from_preset(self) -> Changes:
        """The settings that have an effect and the preset's value, because nobody gave another."""
        names = self._preset.keys() - self._changes.keys()
        return {name: value for name, value in self.flat().items() if name in names}

    @property
    def input(self) -> parts.Input:
        """What the front end gives the encoder."""
        spec = self.features.adapt(self.encoder.input)
        both_own = is_plugin(self.features.kind) and is_plugin(self.encoder.name)
        return replace(spec, style="free") if both_own else spec

    @property
    def max_seconds(self) -> float:
        """The longest clip that the encoder takes whole."""
        return self.encoder.max_frames() * self.input.hop / self.input.rate

    def phases(self) -> Iterator[Phase]:
        """The phases of training, each of which starts from the weights of the one before."""
        if self._tags:
            yield Phase("pretrain", self.pretrain.epochs, self.pretrain.lr, "all")
        scratch = self.encoder.weights == "none"
        yield Phase("train", self.train.epochs, self.train.lr, "all" if scratch else 0)
        has_blocks = self.encoder.blocks() != 0
        for name, later in self._later_phases().items():
            if later.epochs:
                yield Phase(name, later.epochs, later.lr, later.blocks if has_blocks else 0)

    def used_corpora(self, training: bool = False) -> list[Source]:
        """The further corpora that are needed at all, or those that are trained on."""
        named = {self.phase_corpora[phase.name] for phase in self.phases()}
        return [
            source
            for name, source in self.corpora.items()
            if name in named or source.weight or (source.evaluate and not training)
        ]

    def pinned(self) -> dict[str, Any]:
        """The settings that a saved model holds in a more exact form."""
        return {f"decoder.{name}": value for name, value in self.decoder.pinned().items()}

    def check(self) -> None:
        """Raise InputError unless the weights exist and the parts fit together."""
        self.encoder.check(self.input)
        if self.start.start_from:
            self.start.check(self.flat() | self.pinned())
        self._check_corpora()
        if blocks := self.encoder.blocks():
            for phase in self.phases():
                phase.check(self.encoder.name, blocks)
        for slot in self.slots:
            masks = isinstance(slot.section, parts.Augmentation) and slot.section.acts_on
            if masks == "spectrogram" and self.input.kind == "waveform":
                raise InputError(
                    f"{slot.name} changes spectrograms, but {self.encoder.name} takes the waveform."
                )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Settings) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __repr__(self) -> str:
        return f"Settings({self._text})"

    @cached_property
    def _text(self) -> str:
        return json.dumps(self.flat(), sort_keys=True)

    def _check_corpora(self) -> None:
        if OWN in self.corpora:
            raise InputError(f"corpora.{OWN}: that name stands for --data. Choose another.")
        own_tokens = type(self.decoder).tokenizer is not parts.Decoder.tokenizer
        for name, source in self.corpora.items():
            if source.weight and source.start_token and own_tokens:
                raise InputError(
                    f"{self.decoder.kind} has its own tokeniser, with no room for a start token "
                    f"of {name}. Set corpora.{name}.start_token = false."
                )
        for each in self.phases():
            if (name := self.phase_corpora[each.name]) not in ("", OWN, *self.corpora):
                raise unknown(f"{each.name}.corpus", name, [OWN, *self.corpora])

    def _later_phases(self) -> dict[str, Finetune]:
        return {"finetune": self.finetune} | {f"phases.{n}": p for n, p in self._later.items()}

    def _table(self, table: str) -> dict[str, Any]:
        """The entries of one of TABLES, in the order of their names."""
        paths = (name.split(".") for name in self.given)
        names = sorted({path[1] for path in paths if path[0] == table and len(path) > 2})
        entries = {name: self._add(f"{table}.{name}", TABLES[table], OFF) for name in names}
        return {name: entry for name, entry in entries.items() if entry is not None}

    def _add(
        self, prefix: str, holds: Kind | type[Section], default: str = "", active: bool = True
    ) -> Any:
        kind, name, chooses = None, "", {}
        if isinstance(holds, Kind):
            kind, selector = holds, f"{prefix}.{holds.selector}"
            self.declared.add(selector)
            if not isinstance(name := self.given.get(selector, default), str):
                raise InputError(f"{selector} = {name!r} must be a name.")
            if name == OFF == default:
                return None
            holds = kind.find(name)
            chooses = {kind.selector: name} if kind.selector in holds.model_fields else {}
        values = {}
        for setting in holds.model_fields:
            self.declared.add(dotted := f"{prefix}.{setting}".lstrip("."))
            if dotted in self._changes or (dotted in self._preset and holds.is_ours(setting)):
                values[setting] = self.given[dotted]
        try:  # As JSON, a TOML list also fits a tuple, and a text a path.
            section = holds.model_validate_json(json.dumps(values | chooses, default=str))
        except ValidationError as error:
            raise InputError(explain(error, prefix)) from None
        if active:
            self.slots.append(Slot(prefix, section, kind, name))
        return section


@cache
def built_in_slots() -> list[Slot]:
    """The default sections, and then every other built-in part that can take the place of one."""
    usual = Settings({"encoder.weights": "keywords"}).slots
    return usual + [
        Slot(slot.prefix, slot.kind.find(name).model_construct(), slot.kind, name)
        for slot in usual
        if slot.kind
        for name in slot.kind.built_in
        if name != slot.name
    ]
