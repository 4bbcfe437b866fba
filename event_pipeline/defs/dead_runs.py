"""Notices killed runs. Dagster's default launcher cannot, but a run's lock dies with its process."""

import dagster as dg

from event_pipeline.defs.names import PARTITION_TAG, home_tag, run_lock
from event_pipeline.ledger import batches
from event_pipeline.workflow.pipeline import Pipeline

# A launched run takes its lock a little after it starts, and drops it a little before it ends.
SILENT_SECONDS = {
    dg.DagsterRunStatus.NOT_STARTED: 20,
    dg.DagsterRunStatus.STARTING: 180,
    dg.DagsterRunStatus.STARTED: 20,
    dg.DagsterRunStatus.CANCELING: 20,
}


def fail_dead_runs(pipeline: Pipeline, instance: dg.DagsterInstance, now: float) -> list[str]:
    dead = []
    unfinished = dg.RunsFilter(statuses=list(SILENT_SECONDS), tags=home_tag(pipeline.settings))
    for record in instance.get_run_records(unfinished):
        run = record.dagster_run
        if pipeline.ledger.locks.is_held(run_lock(run.run_id)):
            continue
        latest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        last_sign = latest[0].timestamp if latest else record.create_timestamp.timestamp()
        if now - last_sign < SILENT_SECONDS[run.status]:
            continue
        # It may have died after its commit, with nothing left to load but the result not shown.
        if batch := run.tags.get(PARTITION_TAG):
            with pipeline.ledger.write() as db:
                batches.touch(db, [batch])
        instance.report_run_failed(run, "The run's process died. Nothing is lost or loaded twice.")
        dead.append(run.run_id)
    return dead
