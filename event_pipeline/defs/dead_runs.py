"""Notices killed runs. Dagster's default launcher cannot, but a run's lock dies with its process."""

import os

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs.instance import home_tags
from event_pipeline.defs.names import DIED_TAG, HOME_TAG, PARTITION_TAG, RESOURCE, UP_SINCE_VARIABLE, run_lock
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import batches

Status = dg.DagsterRunStatus
# A queued run has no process to lose: the daemon starts it in its turn.
UNDER_WAY = [Status.NOT_STARTED, Status.STARTING, Status.STARTED, Status.CANCELING]
# A launched run takes its lock a little after it starts, and drops it a little before it ends.
SILENT_SECONDS, STARTING_SECONDS = 20, 180


def fail_dead_runs(pipeline: Pipeline, context: dg.SensorEvaluationContext, now: float) -> list[str]:
    instance, own_tags, dead = context.instance, home_tags(pipeline.settings), []
    up_since = float(os.environ.get(UP_SINCE_VARIABLE, 0))
    for record in instance.get_run_records(dg.RunsFilter(statuses=UNDER_WAY)):
        run = record.dagster_run
        is_ours = run.tags[HOME_TAG] in own_tags if HOME_TAG in run.tags else _would_be_tagged(pipeline, context, run)
        if not is_ours or pipeline.ledger.locks.is_held(run_lock(run.run_id)):
            continue
        latest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
        last_sign = latest[0].timestamp if latest else record.create_timestamp.timestamp()
        # One that an earlier `up` was starting has ended with it.
        may_be_starting = run.status is Status.STARTING and last_sign > up_since
        if now - last_sign < (STARTING_SECONDS if may_be_starting else SILENT_SECONDS):
            continue
        if (current := instance.get_run_by_id(run.run_id)) is None or current.is_finished:
            continue
        # It may have died after its commit, with nothing left to load but the result not shown.
        if batch := run.tags.get(PARTITION_TAG):
            with pipeline.ledger.write() as db:
                batches.touch(db, [batch])
        instance.add_run_tags(run.run_id, {DIED_TAG: "true"})
        instance.report_run_failed(run, "The run's process died. Nothing is lost or loaded twice.")
        dead.append(run.run_id)
    return dead


def _would_be_tagged(pipeline: Pipeline, context: dg.SensorEvaluationContext, run: dg.DagsterRun) -> bool:
    """A run from the UI, a backfill or an automation gets its tag from our resource, once its process has started."""
    repository = context.repository_def
    if repository is None or not repository.has_job(run.job_name):
        return False
    job = repository.get_job(run.job_name)
    if run.asset_selection or run.asset_check_selection:
        # The job of all assets also has those of a project that ours is merged into.
        assets, checks = repository.assets_defs_by_key, repository.asset_checks_defs_by_key
        chosen = [assets[key] for key in run.asset_selection or () if key in assets]
        chosen += [checks[key] for key in run.asset_check_selection or () if key in checks]
        needs = [each.required_resource_keys for each in chosen if each.is_executable]
        partitions = [each.partitions_def for each in chosen]
    else:
        needs, partitions = [set(op.required_resource_keys) for op in job.graph.iterate_op_defs()], [job.partitions_def]
    uses = {RESOURCE in keys for keys in needs}
    # A run that has started may be busy with somebody else's step, which takes no lock of ours.
    if True not in uses or (False in uses and run.status not in (Status.NOT_STARTED, Status.STARTING)):
        return False
    if PARTITION_TAG in run.tags and any(isinstance(each, dg.DynamicPartitionsDefinition) for each in partitions):
        return _has_batch(pipeline, run.tags[PARTITION_TAG])
    # Another code location may have a job of the same name, even ours for another home.
    here, origin = context.code_location_origin, run.remote_job_origin
    if here and origin:
        return origin.location_name == here.location_name
    snapshot = context.instance.get_job_snapshot(run.job_snapshot_id) if run.job_snapshot_id else None
    return snapshot is not None and snapshot.description == job.description


def _has_batch(pipeline: Pipeline, key: str) -> bool:
    try:
        with pipeline.ledger.read() as db:
            batches.get(db, key)
    except PipelineError:
        return False
    return True
