"""The encoder's input for each clip of one split: a cache."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from aac.data.corpus import Clip
from aac.errors import InputError
from aac.files import digest, file_digest
from aac.parts.front_end import Input
from aac.parts.training import Augmentation
from aac.settings import Settings
from ablations.stages.planner import Planner
from ablations.stages.stage import Context, Cost, Record, Stage

if TYPE_CHECKING:
    from torch import Tensor

    from aac.data.stored import File

CLIPS = "clips.bin"
READ_AHEAD = 16
"""Audio files decoded at once."""


class Features(Stage):
    kind = "features"
    outputs = (CLIPS,)
    is_cache = True
    needs_device = False

    @classmethod
    def plan(cls, planner: Planner, settings: Settings, split: str) -> Self:
        inputs: Record = {"input": asdict(settings.input)}
        if folder := settings.features.folder():
            _refuse_waveform_augmentations(settings)
            inputs |= _planned(planner, folder, split, settings.input.bins)
        else:
            inputs |= planner.audio(split)
        label = f"features {settings.features.kind} {split}"
        return planner.make(cls, settings, ["features"], inputs, label=label, split=split)

    @property
    def spec(self) -> Input:
        return Input(**self.identity.inputs["input"])

    def size(self, clips: tuple[Clip, ...]) -> int:
        """In bytes."""
        spec, seconds = self.spec, sum(clip.seconds for clip in clips)
        frames = self.identity.inputs.get(f"frames:{self.split}", seconds * spec.rate / spec.hop)
        return int(frames * spec.bins * 4)

    def build(self, context: Context) -> Record:
        from aac.data.stored import find
        from aac.frontends.extractor import Extractor
        from aac.runtime.cpu import single_threads
        from aac.training.tensor_cache import write_cache

        extract = Extractor(self.settings.features, self.spec, context.device)
        clips: Sequence[Clip | File] = context.corpus.splits[self.split]
        if folder := self.settings.features.folder():
            clips = files = find(folder, context.corpus, self.split, self.spec.bins)
            if not _summary(files, self.split).items() <= self.identity.inputs.items():
                raise InputError(f"A file in {folder} changed while the study ran. Run it again.")

        def one(clip: "Clip | File") -> "Tensor":
            samples = extract.read(clip.path)
            if file_digest(clip.path) != clip.digest:
                raise InputError(f"{clip.path} was changed while the study ran. Run it again.")
            return extract(samples).cpu()

        def each() -> Iterator["Tensor"]:
            with single_threads() as pool:
                for start in range(0, len(clips), READ_AHEAD):
                    context.watch(start / len(clips), [])
                    yield from pool.map(one, clips[start : start + READ_AHEAD])

        write_cache(context.draft / CLIPS, each())
        return {}

    def cost(self, stopwatch: Any) -> Cost:
        seconds, stored = stopwatch.build_features(self)
        scale = stopwatch.scale[self.split]
        return Cost(seconds * scale, bytes=stored * scale)


@lru_cache(maxsize=32)
def _planned(planner: Planner, folder: Path, split: str, channels: int) -> Record:
    """A planner looks through a folder once for all of its cells."""
    from aac.data.stored import find

    return _summary(find(folder, planner.corpus, split, channels), split)


def _summary(files: list["File"], split: str) -> Record:
    return {
        f"features:{split}": digest([file.digest for file in files]),
        f"frames:{split}": sum(file.frames for file in files),
    }


def _refuse_waveform_augmentations(settings: Settings) -> None:
    for slot in settings.slots:
        if isinstance(slot.section, Augmentation) and slot.section.acts_on == "waveform":
            raise InputError(f"{slot.name} changes the waveform, but the features are stored.")
