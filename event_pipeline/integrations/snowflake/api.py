"""The tables in Snowflake, from your own Python code."""

from dataclasses import dataclass, field

from event_pipeline.api import Home
from event_pipeline.api.arguments import checked
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.snowflake import sync as snowflake_sync
from event_pipeline.integrations.snowflake.names import target_of, targets
from event_pipeline.integrations.snowflake.sync import Synced

__all__ = ["SyncReport", "Synced", "sync"]


@dataclass(frozen=True)
class SyncReport:
    synced: list[Synced] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # by table


@checked
def sync(home: Home, table: str | None = None, *, afresh: bool = False) -> SyncReport:
    """Bring one table, or all under `snowflake.tables`, up to its latest commit. A fault in one stops no other."""
    names = [target_of(home.settings, table).table] if table else list(targets(home.settings))
    if not names:
        raise PipelineError("No table goes to Snowflake. List them under `snowflake.tables` in the settings.")
    report, pipeline = SyncReport(), home.pipeline_to_read
    for name in names:
        try:
            report.synced.append(snowflake_sync.sync(pipeline, name, afresh))
        except PipelineError as error:
            report.faults[name] = str(error)
    return report
