"""The `reports` section of the settings."""

from event_pipeline.frozen import Frozen


class ReportSettings(Frozen):
    regions: tuple[str, ...] = ()
