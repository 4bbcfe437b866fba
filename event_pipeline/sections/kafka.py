"""The `kafka` section of the settings."""

from event_pipeline.frozen import Frozen


class KafkaSettings(Frozen):
    pass
