"""`Score` is defined in aac/parts/metric.py."""

from aac.parts.metric import Score

__all__ = ["Score"]
