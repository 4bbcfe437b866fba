"""An asset for each table that goes to Snowflake, and the sensor that keeps them in step."""

from collections.abc import Iterator

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs import markdown
from event_pipeline.defs.jobs import asset_job
from event_pipeline.defs.names import Names, home_tag
from event_pipeline.defs.resources import opened
from event_pipeline.defs.screen import Screen, screened
from event_pipeline.integrations.snowflake import sync
from event_pipeline.integrations.snowflake.names import Target, targets
from event_pipeline.ledger.database import now
from event_pipeline.settings import Settings

# A run that died before its sync began is asked for again after this long.
_RELAUNCH_SECONDS = 600


def snowflake_key(table: str) -> dg.AssetKey:
    return dg.AssetKey(["snowflake", *table.split(".")])


def definitions(settings: Settings, names: Names) -> dg.Definitions:
    if not (chosen := targets(settings)):
        return dg.Definitions()
    keys = {table: names.key(snowflake_key(table)) for table in chosen}

    @dg.sensor(
        name=names.of("run_snowflake"),
        job=asset_job(names.of("sync_snowflake"), list(keys.values())),
        description="Starts a sync for each table with a commit that Snowflake lacks.",
        minimum_interval_seconds=settings.sensors.interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def run_snowflake() -> list[dg.RunRequest] | dg.SkipReason:
        when = now()
        with opened(settings) as pipeline:
            due = {table: sync.due(pipeline, target, when) for table, target in chosen.items()}
        period = int(when.timestamp() // _RELAUNCH_SECONDS)
        requests = [
            dg.RunRequest(f"{name}/{period}", asset_selection=[keys[table]], tags=home_tag(settings))
            for table, name in due.items()
            if name
        ]
        return requests or dg.SkipReason("No sync is due.")

    return dg.Definitions(assets=[_asset(names, each) for each in chosen.values()], sensors=[run_snowflake])


def _asset(names: Names, target: Target) -> dg.AssetsDefinition:
    @dg.asset(
        key=names.key(snowflake_key(target.table)),
        deps=[names.table(target.table)],
        group_name=names.of("snowflake"),
        kinds={"snowflake"},
        description=f"A {target.mode} of the Iceberg table, as {markdown.text(target.name)}.",
        output_required=False,
    )
    @screened(names)
    def synced(
        context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]
    ) -> Iterator[dg.MaterializeResult[None]]:
        done = sync.sync(pipeline, target.table)
        context.log.info(str(done))
        if done.how == "absent":
            return
        screen = Screen(pipeline)
        statements = screen.ddl(done.ddl, screen.table_names(target.table))
        ddl = markdown.sql(statements, "event-pipeline plan ID") if statements else "None."
        counts = {} if done.how == "managed" else {"dagster/row_count": done.rows, "rows sent": done.rows_sent}
        yield dg.MaterializeResult(
            metadata={"dagster/table_name": done.target, "sync": done.how, "ddl": dg.MetadataValue.md(ddl), **counts}
        )

    return synced
