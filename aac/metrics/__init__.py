"""Caption metrics. Importing this package loads none of the libraries behind them."""

from aac.metrics.registry import EXTRAS, METRICS, metric, unavailable
from aac.metrics.scorer import Scorer, caption_statistics, floor
from aac.parts.metric import Metric, Score

__all__ = [
    "EXTRAS",
    "METRICS",
    "Metric",
    "Score",
    "Scorer",
    "caption_statistics",
    "floor",
    "metric",
    "unavailable",
]
