"""The `ask` section of the settings."""

from event_pipeline.frozen import Frozen


class AskSettings(Frozen):
    pass
