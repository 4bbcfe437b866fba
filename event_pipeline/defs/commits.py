"""Tells Dagster of each commit that changes a table, and starts the assets that wait on one."""

from typing import Any

import dagster as dg

from event_pipeline.core.changes.commits import changed_since
from event_pipeline.core.commit.recovery import recover_idle
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views import tables
from event_pipeline.defs import metadata
from event_pipeline.defs.names import STANDALONE, Names, reporting_lock
from event_pipeline.defs.resources import opened
from event_pipeline.defs.rule_checks import report_rules
from event_pipeline.defs.screen import Screen
from event_pipeline.errors import PipelineError
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import Settings

When = dg.AutomationCondition
_COMMIT = "commit"


def on_change(retry_cron: str | None = None) -> dg.AutomationCondition[Any]:
    """Run when any dependency is updated, unless one has failed a blocking check. Missing ones do not stall it.

    Unlike `eager`, it starts an asset that has never run from what is already there, and remembers a change that
    came during the asset's own run. With `retry_cron`, a failed run is tried again at those times.
    """
    due: dg.AutomationCondition[Any] = When.any_deps_updated() | (
        When.newly_missing() & When.any_deps_match(~When.missing())
    )
    if retry_cron:
        due |= When.cron_tick_passed(retry_cron) & When.execution_failed()
    unsound = When.check_failed() | When.execution_failed() | When.in_progress()
    # A dependency that runs along with the asset is checked again in that run.
    blocked = When.any_deps_match(~When.will_be_requested() & When.any_checks_match(unsound, blocking_only=True))
    return (
        When.in_latest_time_window()
        & due.since(When.newly_requested() & ~due)
        & ~blocked.with_label("blocked_by_a_check")
        & ~When.any_deps_in_progress()
        & ~When.in_progress()
    ).with_label("on_change")


def report_commits(pipeline: Pipeline, instance: dg.DagsterInstance, table: str, names: Names = STANDALONE) -> int:
    """One event for each commit that has none yet. The latest event is the cursor, so a crash repeats nothing.

    The events belong to no run, since `forget` deletes runs. The checks of the table's rules follow them.
    """
    key = names.table(table)
    with pipeline.ledger.locks.hold(reporting_lock(table)):
        latest = instance.fetch_materializations(key, limit=1).records
        said = latest[0].asset_materialization if latest else None
        marker = str(said.metadata[_COMMIT].value) if said and _COMMIT in said.metadata else None
        landed = changed_since(pipeline.ledger, pipeline.lake, table, marker)
        for commit in landed:
            shown = (
                metadata.of_table(tables.table_view(pipeline.ledger, pipeline.lake, table), Screen(pipeline))
                if commit is landed[-1]
                else {}
            )
            shown |= {_COMMIT: commit.marker, "snapshot": str(commit.snapshot_id), "schema version": commit.version}
            tags = {"dagster/data_version": commit.marker}
            instance.report_runless_asset_event(dg.AssetMaterialization(key, metadata=shown, tags=tags))
        # A commit that only quarantines rows has no event, and still changes the counts.
        report_rules(pipeline.ledger, instance, names, table)
    return len(landed)


def commit_sensor(settings: Settings, names: Names) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("report_commits"),
        description="Shows on each table's asset the commits that were made outside a run, and checks its rules.",
        minimum_interval_seconds=settings.sensors.interval_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def report(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        count, faults = 0, []
        with opened(settings, context) as pipeline:
            recover_idle(pipeline.ledger, pipeline.lake)
            for table in tables.table_names(pipeline.ledger):
                try:
                    count += report_commits(pipeline, context.instance, table, names)
                except PipelineError as error:
                    faults.append(str(error))
        if faults:
            raise dg.Failure("\n".join(faults))
        return dg.SkipReason(f"Reported {counted(count, 'commit')}." if count else "No new commits.")

    return report
