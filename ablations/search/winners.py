"""The studies around a search: one for each arm to search in, and the one that tests the winners.

The best of many trials was partly lucky, so it is tested on seeds that none of the trials saw.
"""

from pathlib import Path
from typing import Any

import tomli_w

from aac.errors import InputError
from aac.files import replacing
from aac.settings import Changes
from ablations.study.cells import chosen
from ablations.study.definition import Definition


def arm_studies(study: Definition) -> dict[str, Definition]:
    """For each arm, the study with that arm's settings fixed. All of them have the same ranges."""
    file, options = study.file, study.options
    if len(file.arms) < 2:
        raise InputError(f"--per-arm compares arms, and {study.name} has only one. Add [arms].")
    if open_keys := [name for name in file.across if name not in options.set]:
        name = open_keys[0]
        raise InputError(
            f"--per-arm tunes the arms at one value of {name}, which [across] varies. "
            f"Choose one, as in --set {name}={file.across[name][0]}."
        )
    studies = {}
    for arm, changes in _arms(study).items():
        if both := sorted(changes.keys() & (file.search.ranges.keys() - options.set.keys())):
            raise InputError(f"Arm {arm!r} sets {both[0]}, which [search] varies. Choose one.")
        own = options.model_copy(update={"set": options.set | changes})
        studies[arm] = study.model_copy(update={"options": own})
    return studies


def rematch(study: Definition, winner: Changes) -> dict[str, Any]:
    return _on_fresh_seeds(study) | {
        "question": "Do the settings that the search found beat the defaults?",
        "baseline": "defaults",
        "arms": {"defaults": {}, "winner": winner},
    }


def tuned(study: Definition, winners: dict[str, Changes]) -> dict[str, Any]:
    """The study's own question and comparisons, with each arm at its best settings."""
    others = {"base", "arms", "across", "search", "presets"}
    kept = study.file.model_dump(mode="json", exclude=others, exclude_defaults=True)
    arms = {arm: changes | winners[arm] for arm, changes in _arms(study).items()}
    return kept | _on_fresh_seeds(study) | {"arms": arms}


def write(path: Path, table: dict[str, Any]) -> Path:
    with replacing(path) as scratch:
        scratch.write_text(tomli_w.dumps(table), "utf-8")
    return path


def _on_fresh_seeds(study: Definition) -> dict[str, Any]:
    return {"metric": study.file.metric, "first_seed": study.seeds[0] + 1, "base": chosen(study)}


def _arms(study: Definition) -> dict[str, Changes]:
    return study.file.arms
