"""The `dagster` section of the settings."""

from event_pipeline.frozen import Frozen


class DagsterSettings(Frozen):
    show_values: bool = False  # off, since the UI has no login
