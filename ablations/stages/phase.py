"""What the stages that train a network have in common."""

from dataclasses import dataclass, replace
from itertools import cycle
from typing import TYPE_CHECKING, Any, ClassVar, Self

from aac.errors import InputError
from aac.parts.sections import Phase
from aac.settings import Settings
from ablations.stages.planner import Planner
from ablations.stages.stage import CHECKPOINT, FITTING_SPLITS, WEIGHTS, Context, Cost, Record, Stage

if TYPE_CHECKING:
    from aac.training.task import Task


@dataclass(frozen=True, eq=False, kw_only=True)
class Trained(Stage):
    outputs: ClassVar[tuple[str, ...]] = (WEIGHTS,)
    scopes: ClassVar[tuple[str, ...]] = ("features", "encoder", "training")
    modules: ClassVar[tuple[str, ...]] = ()

    encoder_lr: float = 0.0

    @classmethod
    def of_phase(
        cls,
        planner: Planner,
        settings: Settings,
        seed: int,
        phase: Phase,
        parents: dict[str, Stage],
    ) -> Self:
        own = {"epochs": phase.epochs, "lr": phase.lr, "blocks": phase.unfrozen}
        if encoder_lr := settings.flat().get(f"{phase.name}.encoder_lr", 0.0):
            own["encoder_lr"] = encoder_lr
            if settings.encoder.blocks() == 0:
                raise InputError(f"{phase.name}.encoder_lr has no effect: there is no encoder.")
            if not phase.unfrozen:
                raise InputError(
                    f"{phase.name}.encoder_lr = {encoder_lr} has no effect, because the encoder is "
                    "frozen in that stage. Set finetune.encoder_lr instead."
                )
        inputs = {f"{phase.name}.{name}": value for name, value in own.items()}
        inputs |= {"seed": seed} | planner.captions(*FITTING_SPLITS)
        blocks = f" ({phase.unfrozen} unfrozen)" * ("model" in parents)
        return planner.make(
            *(cls, settings, cls.scopes, inputs, parents, cls.modules),
            label=f"{phase.name} {settings.encoder.name}{blocks} seed {seed}",
            seed=seed,
            phase=phase.name,
            epochs=phase.epochs,
            lr=phase.lr,
            encoder_lr=encoder_lr,
            unfrozen=phase.unfrozen,
        )

    def task(self, context: Context) -> "Task":
        raise NotImplementedError

    def save(self, task: Any, context: Context) -> None:
        raise NotImplementedError

    def build(self, context: Context) -> Record:
        from aac.training.loop import fit

        task = self.task(context)
        phase = Phase(self.phase, self.epochs, self.lr, self.unfrozen, self.encoder_lr)
        record = fit(task, phase, self.seed, context.draft / CHECKPOINT, context.watch)
        self.save(task, context)
        trained = (value for value in task.network.parameters() if value.requires_grad)
        return record | {"trainable": sum(value.numel() for value in trained)}

    def cost(self, stopwatch: Any) -> Cost:
        import numpy as np
        import torch

        from aac.training.checkpoint import WRITING_SHARE, Checkpoint
        from aac.training.loop import make_optimizer, moving_state, step

        bare, context, scale = stopwatch.bare(self), stopwatch.context, stopwatch.scale
        load, task = stopwatch.seconds(lambda: bare.task(context)), bare.task(context)
        optimizer, rng = make_optimizer(task, 1e-9), np.random.default_rng(0)
        frozen, outputs = stopwatch.frozen(task.training, bare)
        task.training = task.validation = replace(task.training, cached=outputs)
        batches = task.batches(rng)
        each = cycle(batches)
        steps = len(batches) * stopwatch.seconds(lambda: step(task, optimizer, next(each), rng))
        uncached = frozen * sum(map(len, batches)) / len(task.training.inputs)
        augmented = uncached * self.values["augment.probability"]
        saved = Checkpoint(weights=moving_state(task))
        save = stopwatch.seconds(lambda: saved.save(context.root / CHECKPOINT, optimizer))
        task.network.eval()
        validate = stopwatch.seconds(torch.no_grad()(task.validate)) * scale["validation"]
        epoch = (steps + augmented) * scale["development"] + validate
        return Cost(
            once=load + validate + 2 * save,
            epoch=epoch + min(save, WRITING_SHARE * epoch),
            uncached_epoch=(uncached - augmented) * scale["development"],
            bytes=sum(value.nbytes for value in task.network.state_dict().values()),
        )
