"""Learning to caption: the first stage, and each stage of fine-tuning after it."""

from typing import TYPE_CHECKING

from aac.data.selection import Selection
from aac.parts.sections import Phase, Unfrozen
from aac.settings import Settings
from ablations.stages.activations import Activations
from ablations.stages.features import Features
from ablations.stages.imported import Imported
from ablations.stages.phase import Trained
from ablations.stages.planner import Planner
from ablations.stages.pretrain import Pretrain
from ablations.stages.stage import DESCRIPTION, FITTING_SPLITS, WEIGHTS, Context, Stage
from ablations.stages.words import Words

if TYPE_CHECKING:
    from aac.training.captioning import Captioning


class Train(Trained):
    kind = "train"
    outputs = (WEIGHTS, DESCRIPTION)
    scopes = (*Trained.scopes, "captioning")
    modules = ("aac.metrics.cider",)

    def task(self, context: Context) -> "Captioning":
        from safetensors.torch import load_file

        from aac.training.captioning import Captioning
        from ablations.stages.networks import fitting_data, load_leading, model_of

        model = model_of(self, context)
        task = Captioning(model, self.settings, *fitting_data(self, context, model.encoder))
        if "model" in self.parents and model.loss_terms:
            load_leading(model, load_file(self.folder_of("model", context) / WEIGHTS))
        return task

    def save(self, task: "Captioning", context: Context) -> None:
        from aac.models.saved import describe_model
        from aac.models.tensors import save_tensors

        save_tensors(context.draft / WEIGHTS, task.network.state_dict())
        describe_model(context.draft, self.values, task.network, context.longest)


class Finetune(Train):
    kind = "finetune"


def plan_model(planner: Planner, settings: Settings, seed: int) -> Stage:
    """The stage of the last phase, with those of the earlier phases among its ancestors."""
    trained: list[Stage] = []
    if settings.start.start_from:
        trained.append(Imported.plan(planner.on(Selection()), settings))
    for phase in settings.phases():
        clips = Selection.of_phase(settings, phase.name)
        own, whole = planner.on(clips), planner.on(clips.whole)
        audio: dict[str, Stage] = {s: Features.plan(whole, settings, s) for s in FITTING_SPLITS}
        kind, parents = _start(own, settings, seed, phase, trained)
        if planner.caching and phase.unfrozen != "all":
            moved = [stage for stage in trained if _more(stage.unfrozen, phase.unfrozen)]
            source = audio | _weights_of(moved)
            # All shares read one cache, unless the frozen blocks were trained on the share.
            cached = own if any(stage.clips.fraction < 1 for stage in moved) else whole
            parents["activations"] = Activations.plan(cached, settings, source, phase.unfrozen)
        trained.append(kind.of_phase(own, settings, seed, phase, audio | parents))
    return trained[-1]


def _start(
    planner: Planner, settings: Settings, seed: int, phase: Phase, trained: list[Stage]
) -> tuple[type[Trained], dict[str, Stage]]:
    """A phase's kind of stage, and the stages that its weights start from."""
    parents = _weights_of(trained)
    if phase.name == "pretrain":
        return Pretrain, parents
    if "model" in parents:
        return Finetune, parents
    if settings.decoder.word2vec and settings.words.epochs:
        parents["words"] = Words.plan(planner, settings, seed)
    return Train, parents


def _weights_of(trained: list[Stage]) -> dict[str, Stage]:
    return {"encoder" if isinstance(last, Pretrain) else "model": last for last in trained[-1:]}


def _more(earlier: Unfrozen, later: int) -> bool:
    return earlier == "all" or earlier > later
