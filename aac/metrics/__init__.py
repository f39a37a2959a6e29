"""Caption metrics. Importing this package loads none of the libraries behind them."""

from aac.metrics.registry import EXTRAS, METRICS, unavailable, versions
from aac.metrics.scorer import Scorer, floor

__all__ = ["EXTRAS", "METRICS", "Scorer", "floor", "unavailable", "versions"]
