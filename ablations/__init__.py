"""Ablation studies for audio captioning: `Study.load("finetune").run().table()`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ablations.analysis.statistics import compare, compare_many
    from ablations.api.study import Study

__all__ = ["Study", "compare", "compare_many"]
_HOMES = {
    "Study": "ablations.api.study",
    "compare": "ablations.analysis.statistics",
    "compare_many": "ablations.analysis.statistics",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command line starts at once."""
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'ablations' has no attribute {name!r}")
