"""Erases the runs of batches that showed a forgotten partner's files. The ledger lists them until it is done."""

from collections.abc import Collection

import dagster as dg
import sqlalchemy as sa
from dagster._core.storage.event_log import SqlEventLogStorage
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable, AssetKeyTable

from event_pipeline.defs.instance import instance_folder, open_instance
from event_pipeline.defs.names import PARTITION_TAG, batch_lock, partitions_name
from event_pipeline.ledger import erasure, files, tombstones
from event_pipeline.workflow.pipeline import Pipeline


def erase_runs(pipeline: Pipeline) -> int:
    """Returns how many batches are left for next time, because they are running."""
    with pipeline.ledger.read() as db:
        queued = tombstones.batches_to_erase(db)
    if not queued:
        return 0
    with open_instance(pipeline) as instance:
        done = [batch for batch, feed in queued.items() if _erase_batch(pipeline, instance, batch, feed)]
    if done:
        folder = instance_folder(pipeline.settings) / "history"
        for database in (folder / "runs.db", folder / "runs" / "index.db"):
            if database.exists():
                erasure.wipe_free_space(database)
        # The server's log repeats the runs' warnings, which name files and quote cells.
        if (log := pipeline.settings.state / "dagster.log").exists():
            log.write_bytes(b"")
        with pipeline.ledger.write() as db:
            tombstones.mark_runs_erased(db, done)
    return len(queued) - len(done)


def _erase_batch(pipeline: Pipeline, instance: dg.DagsterInstance, batch: str, feed: str) -> bool:
    with pipeline.ledger.locks.attempt(batch_lock(batch)) as is_idle:
        if not is_idle:
            return False
        run_ids = instance.get_run_ids(dg.RunsFilter(tags={PARTITION_TAG: batch}))
        _erase_copies(instance, run_ids)
        for run_id in run_ids:
            # The run's own record goes last, so that a kill leaves the way to the rest.
            instance.event_log_storage.delete_events(run_id)
            for shard in (instance_folder(pipeline.settings) / "history" / "runs").glob(f"{run_id}.db*"):
                shard.unlink()
            instance.run_storage.delete_run(run_id)
        with pipeline.ledger.read() as db:
            is_empty = not files.find(db, batch=batch, limit=1)
        if is_empty:
            instance.delete_dynamic_partition(partitions_name(feed), batch)
    return True


def _erase_copies(instance: dg.DagsterInstance, run_ids: Collection[str]) -> None:
    """Deleting a run leaves its checks' results and each asset's latest event, which no public call removes."""
    storage = instance.event_log_storage
    if not run_ids or not isinstance(storage, SqlEventLogStorage):
        return
    checks, assets = AssetCheckExecutionsTable, AssetKeyTable
    is_theirs = sa.or_(*(assets.c.last_materialization.contains(run_id) for run_id in run_ids))
    with storage.index_transaction() as db:
        db.execute(checks.delete().where(checks.c.run_id.in_(run_ids)))
        db.execute(assets.update().where(is_theirs).values(last_materialization=None, cached_status_data=None))
        db.execute(assets.update().where(assets.c.last_run_id.in_(run_ids)).values(last_run_id=None))
