"""The dbt-duckdb plugin that the generated profile names. It runs in dbt's process."""

from pathlib import Path
from typing import Any

from dbt.adapters.duckdb.plugins import BasePlugin
from duckdb import DuckDBPyConnection

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.integrations.dbt.sources import show_tables
from event_pipeline.settings import load_settings


class Plugin(BasePlugin):
    def initialize(self, plugin_config: dict[str, Any]) -> None:
        self._home = Path(plugin_config["home"])

    def configure_connection(self, conn: DuckDBPyConnection) -> None:
        show_tables(Pipeline(load_settings(self._home)), conn)
