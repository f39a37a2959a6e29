"""A trained model's captions for one split, beside a copy of that model."""

from dataclasses import dataclass
from typing import Any, Self

from aac.files import link, write_json
from aac.settings import Changes, Settings
from ablations.stages.features import Features
from ablations.stages.planner import Planner
from ablations.stages.stage import DESCRIPTION, WEIGHTS, Context, Cost, Record, Stage
from ablations.stages.train import plan_model

CAPTIONS = "captions.json"
"""A [caption, loss] pair for each clip."""
TYPICAL_WORDS = 12


@dataclass(frozen=True, eq=False, kw_only=True)
class Captions(Stage):
    kind = "captions"
    outputs = (CAPTIONS, f"model/{WEIGHTS}", f"model/{DESCRIPTION}")

    described: Changes
    """All the settings behind the model, for its description."""

    @classmethod
    def plan(
        cls, planner: Planner, settings: Settings, seed: int, split: str = "evaluation"
    ) -> Self:
        parents = {"model": plan_model(planner, settings, seed)}
        parents[split] = Features.plan(planner, settings, split)
        scopes = ["features", "encoder", "captioning", "decoding"]
        return planner.make(
            *(cls, settings, scopes, planner.captions(split), parents),
            label=f"captions {settings.encoder.name} seed {seed}",
            seed=seed,
            split=split,
            described={k: v for k, v in settings.flat().items() if not k.startswith("metrics.")},
        )

    def build(self, context: Context) -> Record:
        from aac.models.saved import describe_model
        from aac.training.captioning import caption_all
        from aac.training.task import seeded
        from ablations.stages.networks import loader_of, model_of

        model, clips = model_of(self, context), context.corpus.splits[self.split]
        loader = loader_of(self, context, model.encoder, self.split)
        seeded(self.seed, self.kind)
        rows: list[tuple[str, float]] = []
        for row in caption_all(model, loader, clips, model.generate):
            context.watch(len(rows) / len(clips), [])
            rows.append(row)
        write_json(context.draft / CAPTIONS, rows)
        folder = context.draft / "model"
        folder.mkdir(exist_ok=True)
        link(self.folder_of("model", context) / WEIGHTS, folder / WEIGHTS)
        describe_model(folder, self.described, model, context.longest)
        return {}

    def cost(self, stopwatch: Any) -> Cost:
        from aac.training.captioning import caption_all
        from ablations.stages.networks import loader_of, model_of

        bare = stopwatch.bare(self, {"beam.max_words": TYPICAL_WORDS})
        context = stopwatch.context
        load = stopwatch.seconds(lambda: model_of(bare, context))
        model, clips = model_of(bare, context).eval(), context.corpus.splits[self.split]
        loader = loader_of(bare, context, model.encoder, self.split)
        seconds = stopwatch.seconds(lambda: [*caption_all(model, loader, clips, model.generate)])
        return Cost(load + seconds * stopwatch.scale[self.split])
