"""The job that maintains every table and the home, its schedule, and the retiring of old partition keys."""

from datetime import datetime, timedelta

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs.instance import INSTANCE_LOCK
from event_pipeline.defs.jobs import op_job
from event_pipeline.defs.names import STANDALONE, Names, batch_lock, home_tag
from event_pipeline.defs.screen import screened
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import upkeep
from event_pipeline.ledger.database import Ledger, now
from event_pipeline.ops.maintain.home import clear_lock_files, clear_partial_files
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import Settings

# Half of what Dagster advises as the most, which leaves room for the batches until the next run.
MAX_KEYS = 50_000
_KEYS_AT_ONCE = 100


def retire_partitions(
    ledger: Ledger, settings: Settings, instance: dg.DagsterInstance, when: datetime, names: Names = STANDALONE
) -> int:
    """Runs and receipts stay. A batch that is due again gets its key back from the sensor."""
    with ledger.read() as db:
        feeds = upkeep.feeds_with_batches(db)
    keys = {key: name for name in map(names.batches, feeds) for key in instance.get_dynamic_partitions(name)}
    with ledger.read() as db:
        finished = upkeep.finished_batches(db, list(keys))
    before = when - timedelta(days=settings.maintenance.batch_days)
    oldest_first = sorted(finished, key=lambda key: finished[key])
    chosen = [key for place, key in enumerate(oldest_first) if place < len(keys) - MAX_KEYS or finished[key] < before]
    retired = 0
    for start in range(0, len(chosen), _KEYS_AT_ONCE):
        # Whoever finds a batch due adds its key under this lock, so after the deletion or before the second look.
        with ledger.locks.hold(INSTANCE_LOCK):
            with ledger.read() as db:
                still_finished = upkeep.finished_batches(db, chosen[start : start + _KEYS_AT_ONCE])
            for key in still_finished:
                if not ledger.locks.is_held(batch_lock(key)):
                    instance.delete_dynamic_partition(keys[key], key)
                    retired += 1
    return retired


def maintenance_job(names: Names) -> dg.JobDefinition:
    @dg.op(name=names.of("maintain_tables"))
    @screened(names)
    def maintain_tables(context: dg.OpExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> None:
        """Compacts each table, merges its manifests, expires its snapshots and removes its orphans."""
        from event_pipeline.ops.maintain.tables import maintain

        results = maintain(pipeline)
        for done in results:
            context.log.info(str(done))
            for note in done.notes:
                context.log.warning(f"{done.table}: {note}")
        if faults := dict.fromkeys(done.fault for done in results if done.fault):
            raise PipelineError(" ".join(faults))

    @dg.op(name=names.of("tidy_home"))
    @screened(names)
    def tidy_home(context: dg.OpExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> None:
        """Retires the partition keys of long-finished batches, and clears abandoned partial and lock files."""
        retired = retire_partitions(pipeline.ledger, pipeline.settings, context.instance, now(), names)
        context.log.info(f"Retired {counted(retired, 'partition key')}.")
        partial = clear_partial_files(pipeline.ledger, pipeline.settings, now())
        context.log.info(f"Cleared {counted(partial, 'partial file')}.")
        context.log.info(f"Cleared {counted(clear_lock_files(pipeline.settings, now()), 'lock file')}.")

    does = "Keeps the tables and the home healthy. It changes no row."
    return op_job(names.of("maintenance"), does, maintain_tables=maintain_tables, tidy_home=tidy_home)


def maintenance_schedules(settings: Settings, names: Names, job: dg.JobDefinition) -> list[dg.ScheduleDefinition]:
    if settings.maintenance.schedule is None:
        return []
    try:
        schedule = dg.ScheduleDefinition(
            name=names.of("maintain_regularly"),
            job=job,
            cron_schedule=settings.maintenance.schedule,
            execution_timezone="UTC",
            default_status=dg.DefaultScheduleStatus.RUNNING,
            tags=home_tag(settings),
        )
    except dg.DagsterInvalidDefinitionError:
        raise PipelineError('maintenance.schedule is not a cron schedule such as "17 3 * * *".') from None
    return [schedule]
