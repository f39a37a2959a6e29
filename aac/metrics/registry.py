"""Which metrics there are, what each is computed from, and which of them can be scored here."""

import traceback
from collections.abc import Callable, Collection, Mapping
from pkgutil import resolve_name
from typing import Any

from aac.errors import InputError, unknown
from aac.parts.metric import Metric
from aac.parts.plugins import load

BUILT_IN = {
    "bleu_1": "aac.metrics.bleu:Bleu1",
    "bleu_2": "aac.metrics.bleu:Bleu2",
    "bleu_3": "aac.metrics.bleu:Bleu3",
    "bleu_4": "aac.metrics.bleu:Bleu4",
    "rouge_l": "aac.metrics.rouge:Rouge",
    "meteor": "aac.metrics.meteor:Meteor",
    "cider_d": "aac.metrics.cider:Cider",
    "spice": "aac.metrics.spice:Spice",
    "spider": "aac.metrics.spider:Spider",
    "fense": "aac.metrics.fense:Fense",
    "spider_fl": "aac.metrics.spider:SpiderFl",
    "sbert_sim": "aac.metrics.fense:SentenceSimilarity",
    "fer": "aac.metrics.fense:FluencyErrors",
}
METRICS = tuple(BUILT_IN)[:9]
"""The paper's nine, in the order of its columns."""
EXTRAS = ("fense", "spider_fl")
"""Scored only when asked for by name. They are computed from `sbert_sim` and `fer`."""

Metrics = Collection[str] | Mapping[str, Metric]
"""Either names, or metrics under the names that their scores get."""


def metric(name: str, /, **settings: Any) -> Metric:
    """The metric with this short name, or a user's `module:Class`."""
    if name not in BUILT_IN and ":" not in name:
        raise unknown("metric", name, METRICS + EXTRAS)
    found = resolve_name(BUILT_IN[name]) if name in BUILT_IN else load(name)
    if not (isinstance(found, type) and issubclass(found, Metric)):
        raise InputError(f"{name!r} is not a metric. Make it a subclass of aac.metrics.Metric.")
    return found(kind=name, **settings)


def with_needs(metrics: Metrics, known: Collection[str] = ()) -> dict[str, Metric]:
    """These metrics and all that they need, each after its needs. `known` ones are left out."""
    ordered: dict[str, Metric] = {}

    def add(name: str, *above: str) -> None:
        if name in above:
            raise InputError(f"The metric {name} needs itself: {' -> '.join([*above, name])}.")
        part = metrics[name] if isinstance(metrics, Mapping) and name in metrics else metric(name)
        if name in BUILT_IN and part.kind != name:
            raise InputError(f"{name} is a built-in metric. Give {part.kind} another name.")
        if name not in known:
            for need in part.needs:
                add(need, *above, name)
            ordered[name] = part

    for name in metrics:
        add(name)
    return ordered


def failures(
    metrics: Metrics, action: Callable[[str, Metric], None], known: Collection[str] = ()
) -> dict[str, str]:
    """Run `action` on each metric after its needs. Returns the cause for each one that fails."""
    causes: dict[str, str] = {}
    for name, part in with_needs(metrics, known).items():
        try:
            if failed := [causes[need] for need in part.needs if need in causes]:
                raise InputError(failed[0])
            action(name, part)
        except InputError as error:
            causes[name] = str(error)
        except Exception as error:
            causes[name] = f"The metric {name} raised {error!r}{_place(error, part)}."
    return {name: causes[name] for name in metrics if name in causes}


def unavailable(metrics: Metrics, clips: int | None = None) -> dict[str, str]:
    """The metrics that cannot be scored on this machine or for so few clips, with the reasons."""

    def check(name: str, part: Metric) -> None:
        if clips == 1 and part.compares_clips:
            raise InputError(f"{part.title} compares clips, so it cannot score a single clip.")
        part.check()

    return failures(metrics, check)


def _place(error: Exception, part: Metric) -> str:
    """The last line of the metric's own file that ran."""
    places = [
        f" in {frame.f_code.co_filename}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == type(part).__module__
    ]
    return "".join(places[-1:])
