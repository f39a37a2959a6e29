"""The studies around a search: one for each arm to search in, and the one that tests the winners.

The best of many trials was partly lucky, so it is tested on seeds that none of the trials saw.
"""

from pathlib import Path
from typing import Any

import tomli_w

from aac.errors import InputError
from aac.files import replacing
from aac.settings import Changes
from ablations.search.trials import extreme_changes
from ablations.study.cells import chosen, resolve
from ablations.study.changes import refuse_unknown
from ablations.study.definition import Definition
from ablations.study.file import Search


def arm_studies(study: Definition) -> dict[str, Definition]:
    """For each arm that reads a searched setting: the study with that arm's settings fixed."""
    file, options, ranges = study.file, study.options, study.ranges
    if len(file.arms) < 2:
        raise InputError(f"--per-arm compares arms, and {study.name} has only one. Add [arms].")
    for name in (name for name in file.across if name not in options.set):
        raise InputError(
            f"--per-arm tunes the arms at one value of {name}, which [across] varies. "
            f"Choose one, as in --set {name}={file.across[name][0]}."
        )
    studies, every = {}, []
    for arm, changes in _arms(study).items():
        if both := sorted(changes.keys() & ranges.keys()):
            raise InputError(f"Arm {arm!r} sets {both[0]}, which [search] varies. Choose one.")
        every += (extremes := [resolve(study, changes | end) for end in extreme_changes(ranges)])
        read = {name for settings in extremes for name in settings.flat()}
        if own := {name: span for name, span in ranges.items() if name in read}:
            update = {
                "file": file.model_copy(update={"search": Search(ranges=own)}),
                "options": options.model_copy(update={"set": options.set | changes}),
            }
            studies[arm] = study.model_copy(update=update)
    refuse_unknown(ranges, every)
    if not studies:
        raise InputError(f"{study.name} has no ranges that its arms read. Add them to [search].")
    return studies


def rematch(study: Definition, winner: Changes) -> dict[str, Any]:
    return _on_fresh_seeds(study) | {
        "question": "Do the settings that the search found beat the defaults?",
        "baseline": "defaults",
        "arms": {"defaults": {}, "winner": winner},
    }


def tuned(study: Definition, winners: dict[str, Changes]) -> dict[str, Any]:
    """The study's own question and comparisons, with each arm at its best settings."""
    others = {"base", "arms", "across", "search", "presets", "changes", "generate"}
    kept = study.file.model_dump(mode="json", exclude=others, exclude_defaults=True)
    arms = {arm: changes | winners.get(arm, {}) for arm, changes in _arms(study).items()}
    for name, patterns in study.file.outside.items():
        kept["outside"][name] = [str(study.folder / Path(each).expanduser()) for each in patterns]
    return kept | _on_fresh_seeds(study) | {"arms": arms}


def write(path: Path, table: dict[str, Any]) -> Path:
    with replacing(path) as scratch:
        scratch.write_text(tomli_w.dumps(table), "utf-8")
    return path


def _on_fresh_seeds(study: Definition) -> dict[str, Any]:
    table = {"metric": study.file.metric, "first_seed": study.seeds[0] + 1, "base": chosen(study)}
    return table if study.bundled else table | {"code_folder": str(study.code_folder)}


def _arms(study: Definition) -> dict[str, Changes]:
    """Each arm's changes, with the paths of checkpoints made absolute."""
    return {
        arm: {name: resolve(study, changes).given[name] for name in changes}
        for arm, changes in study.file.arms.items()
    }
