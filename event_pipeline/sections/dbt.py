"""The `dbt` section of the settings."""

from event_pipeline.frozen import Frozen


class DbtSettings(Frozen):
    pass
