"""Which metrics there are, what computes each, and which of them this machine can score."""

from collections.abc import Iterable
from importlib.metadata import version

from aac.errors import InputError, unknown
from aac.metrics.java import java_home

ENGINES = {
    "bleu_1": ("bleu",),
    "bleu_2": ("bleu",),
    "bleu_3": ("bleu",),
    "bleu_4": ("bleu",),
    "rouge_l": ("rouge",),
    "meteor": ("meteor",),
    "cider_d": ("cider",),
    "spice": ("spice",),
    "spider": ("cider", "spice"),
    "fense": ("fense",),
    "spider_fl": ("cider", "spice", "fense"),
}
"""The modules of this package that a metric needs. Each has a subclass of `Engine` by its name."""

EXTRAS = ("fense", "spider_fl")
"""Scored only when asked for by name."""

METRICS = tuple(name for name in ENGINES if name not in EXTRAS)
"""The paper's nine, in the order of its columns."""

_JAVA_PROGRAMS = {"meteor": "METEOR 1.5", "spice": "SPICE 1.0 with CoreNLP 3.6.0"}


def engines(names: Iterable[str]) -> list[str]:
    """The engines behind these metrics, each once."""
    needed: list[str] = []
    for name in names:
        if name not in ENGINES:
            raise unknown("metric", name, ENGINES)
        needed += ENGINES[name]
    return list(dict.fromkeys(needed))


def unavailable(names: Iterable[str]) -> dict[str, str]:
    """Those of the metrics that cannot be scored on this machine, each with the reason."""
    need_java = [name for name in names if _JAVA_PROGRAMS.keys() & engines([name])]
    try:
        if need_java:
            java_home()
    except InputError as error:
        return dict.fromkeys(need_java, str(error))
    return {}


def versions(names: Iterable[str]) -> dict[str, str]:
    """What computes each metric, for the foot of a table."""
    library = f"aac-metrics {version('aac-metrics')}"
    return {
        name: " and ".join(dict.fromkeys(_JAVA_PROGRAMS.get(e, library) for e in engines([name])))
        for name in names
    }
