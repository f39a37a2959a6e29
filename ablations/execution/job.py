"""What the launcher tells a worker process. The worker builds these stages, and plans no others."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from aac.data.corpus import Clip, Corpus
from ablations.stages.kinds import dump, restore
from ablations.stages.stage import Stage
from ablations.study.definition import Definition


@dataclass(frozen=True)
class Job:
    study: Definition
    corpus: Corpus
    precision: str
    goals: list[Stage]
    """The last stage of each cell. For a search, of its defaults and the ends of its ranges."""
    opened: dict[str, str]
    """The hash of each file that the user's code opened at the launch."""
    search: dict[str, Any] = field(default_factory=dict)
    """What the workers of a search need to know. Empty for a study."""

    def to_json(self) -> str:
        stages = {"stages": dump(self.goals), "goals": [goal.key for goal in self.goals]}
        data = {"study": self.study.model_dump(mode="json"), "corpus": asdict(self.corpus)}
        return json.dumps(vars(self) | stages | data, default=str)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        data = json.loads(text)
        stages = restore(data.pop("stages"))
        data["corpus"] = _corpus(data["corpus"])
        data["study"] = Definition.model_validate(data["study"])
        return cls(**data | {"goals": [stages[key] for key in data["goals"]]})


def _corpus(data: dict[str, Any]) -> Corpus:
    splits = {split: tuple(map(_clip, clips)) for split, clips in data["splits"].items()}
    others = {key: _corpus(other) for key, other in data["others"].items()}
    return replace(Corpus(**data), splits=splits, others=others, rows=tuple(data["rows"]))


def _clip(data: dict[str, Any]) -> Clip:
    return replace(Clip(**data), path=Path(data["path"]), captions=tuple(data["captions"]))
