"""The `search` section of the settings."""

from event_pipeline.frozen import Frozen


class SearchSettings(Frozen):
    pass
