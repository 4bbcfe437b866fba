"""The `dagster` section of the settings."""

from pathlib import Path

from event_pipeline.frozen import Frozen


class DagsterSettings(Frozen):
    show_values: bool = False  # off, since the UI has no login
    definitions: tuple[Path, ...] = ()  # Python files with the user's own assets
