"""The output of an encoder's frozen blocks for each clip: a cache."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from aac.data.corpus import Corpus
from aac.files import read_json
from aac.settings import Settings
from ablations.stages.planner import Planner
from ablations.stages.stage import FITTING_SPLITS, Context, Cost, Record, Stage

if TYPE_CHECKING:
    from torch import Tensor


class Activations(Stage):
    kind = "activations"
    outputs = tuple(f"{split}.bin" for split in FITTING_SPLITS)
    is_cache = True

    @classmethod
    def plan(
        cls, planner: Planner, settings: Settings, parents: dict[str, Stage], unfrozen: int
    ) -> Self:
        """`parents` has the features, and the stage that last trained these blocks if one did."""
        scopes = ["features", "encoder", *["captioning"] * ("model" in parents)]
        label = f"activations {settings.encoder.name} ({unfrozen} unfrozen)"
        seed = max(parent.seed for parent in parents.values())
        fields: Record = {"label": label, "seed": seed, "unfrozen": unfrozen}
        return planner.make(cls, settings, scopes, {"unfrozen": unfrozen}, parents, **fields)

    def is_whole(self, folder: Path, corpus: Corpus) -> bool:
        """False if there was no room for some of the clips."""
        counts = {split: len(read_json(folder / f"{split}.json")) for split in FITTING_SPLITS}
        whole = all(count == len(corpus.splits[split]) for split, count in counts.items())
        return whole or self._would_copy

    @property
    def _would_copy(self) -> bool:
        """An encoder without blocks gives back its input, which is stored already."""
        return self.settings.encoder.blocks() == 0

    def build(self, context: Context) -> Record:
        from aac.runtime.device import autocast
        from aac.training.tensor_cache import write_cache
        from ablations.stages.networks import encoder_of, loader_of

        encoder = encoder_of(self, context).to(context.device).eval()
        sizes = [len(context.corpus.splits[split]) for split in FITTING_SPLITS]

        def outputs(part: int, split: str) -> Iterator["Tensor"]:
            loader = loader_of(self, context, encoder, split)
            for batch in () if self._would_copy else loader.batches():
                context.watch((sum(sizes[:part]) + batch[0]) / sum(sizes), [])
                if context.cache_room() <= 0:
                    return
                with autocast(context.device, self.settings.precision):
                    frozen = loader.frozen(batch)
                yield from frozen

        for part, split in enumerate(FITTING_SPLITS):
            write_cache(context.draft / f"{split}.bin", outputs(part, split))
        return {}

    def cost(self, stopwatch: Any) -> Cost:
        from ablations.stages.networks import encoder_of, loader_of

        if self._would_copy:
            return Cost(0)
        bare, context = stopwatch.bare(self), stopwatch.context
        load = stopwatch.seconds(lambda: encoder_of(bare, context))
        encoder = encoder_of(bare, context).to(context.device).eval()
        seconds, outputs = stopwatch.frozen(loader_of(bare, context, encoder, "development"), bare)
        scale = sum(stopwatch.scale[split] for split in FITTING_SPLITS)
        return Cost(load + seconds * scale, bytes=scale * sum(each.nbytes for each in outputs))
