"""The encoder's input for each clip of one split: a cache."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

from aac.data.corpus import Clip
from aac.errors import InputError
from aac.files import file_digest
from aac.parts.front_end import Input
from aac.settings import Settings
from ablations.stages.planner import Planner
from ablations.stages.stage import Context, Cost, Record, Stage

if TYPE_CHECKING:
    from torch import Tensor

CLIPS = "clips.bin"
READ_AHEAD = 16
"""Audio files decoded at once."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Features(Stage):
    kind = "features"
    outputs = (CLIPS,)
    is_cache = True

    @classmethod
    def plan(cls, planner: Planner, settings: Settings, split: str) -> Self:
        inputs = {"input": asdict(settings.input)} | planner.audio(split)
        label = f"features {settings.features.kind} {split}"
        return planner.make(cls, settings, ["features"], inputs, label=label, split=split)

    @property
    def spec(self) -> Input:
        return Input(**self.identity.inputs["input"])

    def size(self, clips: tuple[Clip, ...]) -> int:
        """In bytes."""
        spec, seconds = self.spec, sum(clip.seconds for clip in clips)
        return int(seconds * spec.rate / spec.hop * spec.bins * 4)

    def build(self, context: Context) -> Record:
        from aac.frontends.extractor import Extractor
        from aac.runtime.cpu import single_threads
        from aac.training.tensor_cache import write_cache

        extract = Extractor(self.settings.features, self.spec, context.device)
        clips = context.corpus.splits[self.split]

        def one(clip: Clip) -> "Tensor":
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
        return Cost(
            seconds * stopwatch.scale[self.split], bytes=stored * stopwatch.scale[self.split]
        )
