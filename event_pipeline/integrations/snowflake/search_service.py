"""The Cortex Search service over the table of passages."""

from event_pipeline.errors import PipelineError
from event_pipeline.integrations.snowflake.names import target_of
from event_pipeline.integrations.snowflake.quotes import identifier
from event_pipeline.integrations.snowflake.settings import snowflake_settings
from event_pipeline.settings import Settings


def service_sql(settings: Settings, table: str) -> str:
    target = target_of(settings, table)
    if not (warehouse := snowflake_settings(settings).warehouse):
        raise PipelineError("Cortex Search needs a warehouse to build its index. Set `snowflake.warehouse`.")
    namespace, _, name = table.partition(".")
    text = identifier("text")
    attributes = ", ".join(map(identifier, ("_partner", "_source_file", "page", "section")))
    return (
        f"CREATE CORTEX SEARCH SERVICE IF NOT EXISTS {identifier(target.database, namespace, f'{name}_search')}\n"
        f"  ON {text}\n"
        f"  ATTRIBUTES {attributes}\n"
        f"  WAREHOUSE = {identifier(warehouse)}\n"
        "  TARGET_LAG = '1 hour'\n"
        f"  AS SELECT {text}, {attributes}\n"
        f"  FROM {target.name}\n"
        f"  WHERE {text} IS NOT NULL"
    )
