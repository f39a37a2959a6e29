"""One audio captioner: audio in, a trained model and scored captions out."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aac.inference.captioner import Captioner

__all__ = ["Captioner"]


def __getattr__(name: str) -> Any:
    """Import torch only for those who ask for a model."""
    if name == "Captioner":
        from aac.inference.captioner import Captioner

        return Captioner
    raise AttributeError(f"module 'aac' has no attribute {name!r}")
