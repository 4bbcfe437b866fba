"""One of the `processors` of the settings."""

from event_pipeline.frozen import Frozen


class ProcessorSettings(Frozen):
    pass
