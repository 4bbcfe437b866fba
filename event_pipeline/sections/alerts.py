"""Alerts."""

from event_pipeline.frozen import Frozen


class AlertSettings(Frozen):
    url: str | None = None
