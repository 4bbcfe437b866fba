"""One of the `tasks` of the settings."""

from event_pipeline.frozen import Frozen


class TaskSettings(Frozen):
    pass
