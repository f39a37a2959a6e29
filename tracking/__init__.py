"""Copies plain records into MLflow, which is imported only when there is something to write."""

from tracking.errors import TrackingError, redact
from tracking.launch import Launch
from tracking.run import Run
from tracking.tracker import Tracker

__all__ = ["Launch", "Run", "Tracker", "TrackingError", "redact"]
