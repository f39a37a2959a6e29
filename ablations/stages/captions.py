"""A trained model's captions for one split, beside a copy of that model."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from aac.files import link, write_json
from aac.settings import Changes, Settings
from ablations.stages.features import Features
from ablations.stages.planner import Planner
from ablations.stages.stage import DESCRIPTION, WEIGHTS, Context, Cost, Record, Stage
from ablations.stages.train import plan_model

if TYPE_CHECKING:
    from aac.models.network import Model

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
        # Ensembles of different seeds share no member, so they are independent runs.
        size = settings.beam.ensemble
        parents = {
            role: plan_model(planner, settings, seed * size + index)
            for index, role in enumerate(_roles(size))
        }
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
        from aac.models.tensors import save_tensors
        from aac.training.captioning import caption_all
        from aac.training.task import seeded
        from ablations.stages.networks import loader_of

        model, clips = self.model(context), context.corpus.splits[self.split]
        loader = loader_of(self, context, model.encoder, self.split)
        seeded(self.seed, self.kind)
        rows: list[tuple[str, float]] = []
        for row in caption_all(model, loader, clips, model.generate):
            context.watch(len(rows) / len(clips), [])
            rows.append(row)
        write_json(context.draft / CAPTIONS, rows)
        folder = context.draft / "model"
        folder.mkdir(exist_ok=True)
        if self.settings.beam.ensemble > 1:
            save_tensors(folder / WEIGHTS, model.state_dict())
        else:
            link(self.folder_of("model", context) / WEIGHTS, folder / WEIGHTS)
        describe_model(folder, self.described, model, context.longest)
        return {}

    def model(self, context: Context) -> "Model":
        from aac.models.ensemble import Ensemble
        from ablations.stages.networks import model_of

        alone = self.values | {"beam.ensemble": 1}
        members = [
            model_of(replace(self, values=alone, parents={"model": self.parents[role]}), context)
            for role in _roles(self.settings.beam.ensemble)
        ]
        return Ensemble(members) if len(members) > 1 else members[0]

    def cost(self, stopwatch: Any) -> Cost:
        from aac.training.captioning import caption_all
        from ablations.stages.networks import loader_of, model_of

        bare = stopwatch.bare(self, {"beam.max_words": TYPICAL_WORDS})
        context = stopwatch.context
        load = stopwatch.seconds(lambda: model_of(bare, context))
        model, clips = model_of(bare, context).eval(), context.corpus.splits[self.split]
        loader = loader_of(bare, context, model.encoder, self.split)
        seconds = stopwatch.seconds(lambda: [*caption_all(model, loader, clips, model.generate)])
        return Cost((load + seconds * stopwatch.scale[self.split]) * self.settings.beam.ensemble)


def _roles(members: int) -> list[str]:
    return ["model", *(f"model {number}" for number in range(2, members + 1))]
