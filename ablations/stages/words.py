"""Word2Vec embeddings of the training captions, from which the decoder's embeddings start."""

from functools import partial
from itertools import count
from typing import Any, Self

from aac.settings import Settings
from ablations.stages.planner import Planner
from ablations.stages.stage import WEIGHTS, Context, Cost, Record, Stage


class Words(Stage):
    kind = "words"
    outputs = (WEIGHTS,)
    needs_device = False

    @classmethod
    def plan(cls, planner: Planner, settings: Settings, seed: int) -> Self:
        inputs = {"decoder.dim": settings.decoder.dim, "seed": seed}
        inputs = inputs | planner.captions("development")
        return planner.make(cls, settings, ["words"], inputs, label=f"words seed {seed}", seed=seed)

    def build(self, context: Context) -> Record:
        import torch

        from aac.models.tensors import save_tensors

        epochs, done = self.settings.words.epochs, count(1)
        context.watch(0.0, [])
        vectors = self._fit(context.text, epochs, lambda: context.watch(next(done) / epochs, []))
        save_tensors(context.draft / WEIGHTS, {"embedding": torch.from_numpy(vectors)})
        return {}

    def cost(self, stopwatch: Any) -> Cost:
        fit = partial(self._fit, stopwatch.context.text)
        few, more = (stopwatch.seconds(partial(fit, epochs)) for epochs in (1, 5))
        return Cost(few + max(0.0, more - few) / 4 * self.settings.words.epochs)

    def _fit(self, text: list[str], epochs: int, *on_epoch: Any) -> Any:
        from aac.models.vocabulary import word2vec

        return word2vec(text, self.identity.inputs["decoder.dim"], epochs, self.seed, *on_epoch)
