"""Erases the runs that may have shown a forgotten partner's files or values. The ledger lists them until it is done."""

from collections.abc import Collection
from datetime import datetime

import dagster as dg
import sqlalchemy as sa
from dagster._core.scheduler.instigation import TickStatus
from dagster._core.storage.event_log import SqlEventLogStorage
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable, AssetKeyTable

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs.instance import instance_folder, open_instance
from event_pipeline.defs.names import LOCATION, PARTITION_TAG, REVIEW_JOB, batch_lock, home_tag, partitions_name
from event_pipeline.defs.screen import ERRORS_FOLDER, erase_kept_errors
from event_pipeline.ledger import erasure, files, tables, tombstones


def erase_runs(pipeline: Pipeline) -> int:
    """Returns how many batches are left for next time, because they are running."""
    with pipeline.ledger.read() as db:
        queued = tombstones.batches_to_erase(db)
    if not queued:
        return 0
    with open_instance(pipeline) as instance:
        batches = {batch: feed for batch, feed in queued.items() if batch != tombstones.OTHER_RUNS}
        done = [batch for batch, feed in batches.items() if _erase_batch(pipeline, instance, batch, feed)]
        if before := queued.get(tombstones.OTHER_RUNS):
            _erase_errors(pipeline, instance, datetime.fromisoformat(before))
            done.append(tombstones.OTHER_RUNS)
    if done:
        for name in ("history/runs.db", "history/runs/index.db", "schedules/schedules.db"):
            if (database := instance_folder(pipeline.settings) / name).exists():
                erasure.wipe_free_space(database)
        # The server's log repeats the runs' warnings, which name files and quote cells.
        if (log := pipeline.settings.state / "dagster.log").exists():
            log.write_bytes(b"")
        erase_kept_errors(pipeline.settings)
        for error in (pipeline.settings.state / ERRORS_FOLDER).glob("*"):
            error.unlink(missing_ok=True)
        with pipeline.ledger.write() as db:
            tombstones.mark_runs_erased(db, done)
    return len(queued) - len(done)


def _erase_batch(pipeline: Pipeline, instance: dg.DagsterInstance, batch: str, feed: str) -> bool:
    with pipeline.ledger.locks.attempt(batch_lock(batch)) as is_idle:
        if not is_idle:
            return False
        _delete_runs(pipeline, instance, instance.get_run_ids(dg.RunsFilter(tags={PARTITION_TAG: batch})))
        with pipeline.ledger.read() as db:
            is_empty = not files.find(db, batch=batch, limit=1)
        if is_empty:
            instance.delete_dynamic_partition(partitions_name(feed), batch)
    return True


def _erase_errors(pipeline: Pipeline, instance: dg.DagsterInstance, before: datetime) -> None:
    """Outside batches, only errors and the review form quote cells. Other projects' are left alone."""
    is_shared = instance_folder(pipeline.settings) != pipeline.settings.state / "dagster"

    def is_ours(run: dg.DagsterRun) -> bool:
        location = run.remote_job_origin.location_name if run.remote_job_origin else None
        return not is_shared or location == LOCATION or home_tag(pipeline.settings).items() <= run.tags.items()

    failed = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE], created_before=before))
    reviews = instance.get_runs(dg.RunsFilter(job_name=REVIEW_JOB, created_before=before))
    quoting = [run for run in (*failed, *reviews) if run.is_finished and is_ours(run)]
    with pipeline.ledger.read() as db:
        keys = set(db.scalars(sa.select(tables.batches.c.key)))
    _delete_runs(pipeline, instance, {run.run_id for run in quoting if run.tags.get(PARTITION_TAG) not in keys})
    for state in instance.all_instigator_state():
        if not is_shared or state.origin.location_name == LOCATION:
            instance.purge_ticks(
                state.instigator_origin_id, state.selector_id, before.timestamp(), [TickStatus.FAILURE]
            )


def _delete_runs(pipeline: Pipeline, instance: dg.DagsterInstance, run_ids: Collection[str]) -> None:
    for run_id in run_ids:
        _erase_copies(instance, run_id)
        # The run's own record goes last, so that a kill leaves the way to the rest.
        instance.event_log_storage.delete_events(run_id)
        for shard in (instance_folder(pipeline.settings) / "history" / "runs").glob(f"{run_id}.db*"):
            shard.unlink()
        instance.run_storage.delete_run(run_id)


def _erase_copies(instance: dg.DagsterInstance, run_id: str) -> None:
    """Deleting a run leaves its checks' results and each asset's latest event, which no public call removes."""
    storage = instance.event_log_storage
    if not isinstance(storage, SqlEventLogStorage):
        return
    checks, assets = AssetCheckExecutionsTable, AssetKeyTable
    is_theirs = assets.c.last_materialization.contains(run_id)
    with storage.index_transaction() as db:
        db.execute(checks.delete().where(checks.c.run_id == run_id))
        db.execute(assets.update().where(is_theirs).values(last_materialization=None, cached_status_data=None))
        db.execute(assets.update().where(assets.c.last_run_id == run_id).values(last_run_id=None))
