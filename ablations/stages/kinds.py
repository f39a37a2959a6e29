"""All kinds of stage, and stages as JSON data."""

from collections.abc import Iterable
from dataclasses import fields

from aac.data.selection import Selection
from aac.parts.identity import Identity
from ablations.stages.activations import Activations
from ablations.stages.captions import Captions
from ablations.stages.features import Features
from ablations.stages.imported import Imported
from ablations.stages.pretrain import Pretrain
from ablations.stages.scores import Scores
from ablations.stages.stage import Record, Stage, with_ancestors
from ablations.stages.train import Finetune, Train
from ablations.stages.words import Words

KINDS: dict[str, type[Stage]] = {
    kind.kind: kind
    for kind in (
        Features,
        Activations,
        Words,
        Imported,
        Pretrain,
        Train,
        Finetune,
        Captions,
        Scores,
    )
}
CACHES = [name for name, kind in KINDS.items() if kind.is_cache]


def dump(stages: Iterable[Stage]) -> list[Record]:
    return [
        {field.name: getattr(stage, field.name) for field in fields(stage)}
        | {"parents": {role: parent.key for role, parent in stage.parents.items()}}
        | {"identity": vars(stage.identity) | {"modules": sorted(stage.identity.modules)}}
        | {"clips": stage.clips.model_dump()}
        for stage in with_ancestors(stages)
    ]


def restore(records: list[Record]) -> dict[str, Stage]:
    """The stages that `dump` was given and their ancestors, by key."""
    stages: dict[str, Stage] = {}
    for record in records:
        parents = {role: stages[key] for role, key in record["parents"].items()}
        parts: Record = {"parents": parents, "identity": Identity(**record["identity"])}
        parts["clips"] = Selection(**record["clips"])
        stages[record["key"]] = KINDS[record["key"].partition("-")[0]](**record | parts)
    return stages
