"""Arms that are generated from a list of changes: add one at a time, or leave one out."""

from collections.abc import Collection
from itertools import combinations
from typing import Literal

from aac.errors import InputError
from aac.settings import Changes

Design = Literal["add-one", "leave-one-out"]


def generate(
    changes: dict[str, Changes], designs: Collection[Design]
) -> tuple[dict[str, Changes], list[tuple[str, str, str]]]:
    """The arms, and the baseline, candidate and name of the comparison that tests each change."""
    if bool(changes) != bool(designs):
        raise InputError(
            'A [changes] table and the key generate go together: generate = "add-one", '
            '"leave-one-out", or a list of both.'
        )
    for (first, ours), (second, theirs) in combinations(changes.items(), 2):
        if both := sorted(ours.keys() & theirs.keys()):
            raise InputError(
                f"The changes {first!r} and {second!r} both set {both[0]}, so they cannot be "
                "combined. Move one of them to [arms]."
            )
    everything = frozenset(changes)
    names = {frozenset[str](): "none", everything: "all"}
    pairs = []
    if "add-one" in designs:
        for name in changes:
            arm = names.setdefault(frozenset([name]), f"with-{name}")
            pairs.append(("none", arm, f"adding {name}"))
    if "leave-one-out" in designs:
        for name in changes:
            arm = names.setdefault(everything - {name}, f"without-{name}")
            pairs.append(("all", arm, f"leaving out {name}"))
    chosen = {arm: some for some, arm in names.items()}
    arms = {
        arm: {k: v for name in changes if name in chosen[arm] for k, v in changes[name].items()}
        for pair in pairs
        for arm in pair[:2]
    }
    return arms, pairs[:1] if len(changes) == 1 else pairs
