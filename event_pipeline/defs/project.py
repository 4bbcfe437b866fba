"""Puts a home's feeds, tables, jobs and sensors together."""

import dagster as dg

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views import tables
from event_pipeline.core.views.feeds import lineage
from event_pipeline.defs import markdown, metadata
from event_pipeline.defs.chain import feed_assets
from event_pipeline.defs.checks import feed_checks
from event_pipeline.defs.commits import commit_sensors
from event_pipeline.defs.maintenance import maintenance, maintenance_schedules
from event_pipeline.defs.names import job_name, table_key
from event_pipeline.defs.repairs import repair_sensor
from event_pipeline.defs.resources import opened, pipeline_resource
from event_pipeline.defs.review import review
from event_pipeline.defs.screen import Screen
from event_pipeline.defs.sensors import batch_sensor, source_sensor
from event_pipeline.settings import Settings


def build_definitions(settings: Settings) -> dg.Definitions:
    with opened(settings) as pipeline:
        found = lineage(pipeline)
        table_specs = [_table_spec(pipeline, name, feeds) for name, feeds in found.tables.items()]
    chains = {feed: feed_assets(feed) for feed in found.feeds}
    jobs = [
        dg.define_asset_job(job_name(feed), chain, description=f"Takes one batch of `{feed}` as far as it may go.")
        for feed, chain in chains.items()
    ]
    watchers = [source_sensor(settings, feed, each) for feed in settings.feeds for each in dict.fromkeys(feed.sources)]
    core = dg.Definitions(
        assets=[*(asset for chain in chains.values() for asset in chain), *table_specs],
        asset_checks=[check for feed in found.feeds for check in feed_checks(feed)],
        jobs=[*jobs, review, maintenance],
        schedules=maintenance_schedules(settings),
        sensors=[
            *watchers,
            batch_sensor(settings, jobs),
            repair_sensor(settings),
            *commit_sensors(settings),
        ],
        resources={"pipeline": pipeline_resource(settings)},
        executor=dg.in_process_executor,
    )
    parts = [part for each in plugins.in_use(settings) if (part := each.definitions(settings))]
    if settings.processors:
        from event_pipeline.defs import processors

        parts.append(processors.definitions(settings))
    whole = dg.Definitions.merge(core, *parts)
    return dg.Definitions.merge(whole, dg.Definitions(assets=_awaited_tables(settings, whole)))


def _awaited_tables(settings: Settings, defined: dg.Definitions) -> list[dg.AssetSpec]:
    """Those that the settings name, or that an asset depends on, and that do not exist yet."""
    specs = [asset for asset in defined.assets or () if isinstance(asset, dg.AssetSpec)]
    specs += [spec for asset in defined.assets or () if isinstance(asset, dg.AssetsDefinition) for spec in asset.specs]
    needed = (dep.asset_key for spec in specs for dep in spec.deps)
    names = {name for key in needed if len(key.path) == 3 and table_key(name := ".".join(key.path[1:])) == key}
    names |= {*settings.tables, *(feed.table for feed in settings.feeds if feed.table)}
    present = {spec.key for spec in specs}
    return [
        dg.AssetSpec(
            table_key(name),
            deps=[dg.AssetKey([feed.name, "iceberg_table"]) for feed in settings.feeds if feed.table == name],
            description=markdown.text(f"The Iceberg table {name}, which does not exist yet."),
            group_name="tables",
            kinds={"iceberg"},
        )
        for name in sorted(names)
        if table_key(name) not in present
    ]


def _table_spec(pipeline: Pipeline, name: str, feeds: list[str]) -> dg.AssetSpec:
    """Each commit reports its columns, row count and snapshot."""
    [latest] = tables.history(pipeline, name, last=1)
    screen = Screen(pipeline)
    return dg.AssetSpec(
        table_key(name),
        deps=[dg.AssetKey([feed, "iceberg_table"]) for feed in feeds],
        description=markdown.text(screen.table_doc(name, latest.schema.doc) or f"The Iceberg table {name}."),
        group_name="tables",
        kinds={"iceberg"},
        metadata=metadata.of_columns(name, latest.schema.columns, screen),
    )
