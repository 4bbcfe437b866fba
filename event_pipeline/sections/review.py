"""The review page."""

from event_pipeline.frozen import Frozen


class ReviewSettings(Frozen):
    url: str | None = None
