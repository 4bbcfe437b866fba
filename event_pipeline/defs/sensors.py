"""A sensor for each source notes new files in the ledger. One more starts every run, so that no two race to."""

import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import dagster as dg

from event_pipeline.core.failures import retries
from event_pipeline.core.intake import discovery, pauses
from event_pipeline.core.plan.backlog import wake_overdue
from event_pipeline.defs import markdown
from event_pipeline.defs.background import Background
from event_pipeline.defs.dead_runs import fail_dead_runs
from event_pipeline.defs.instance import add_partition, note_host
from event_pipeline.defs.internals import AssetJob
from event_pipeline.defs.names import ATTEMPT_TAG, DIED_TAG, PARTITION_TAG, REVISION_TAG, Names, batch_lock, home_tag
from event_pipeline.defs.resources import opened
from event_pipeline.defs.tags import tagged, tags_of
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import batches
from event_pipeline.ledger.batches import Batch
from event_pipeline.ledger.database import Ledger
from event_pipeline.lock_waits.patience import Warn
from event_pipeline.pgp import keys
from event_pipeline.plans.mapping import digest
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import FeedSettings, Settings
from event_pipeline.settings.sources import URL_EVERY_SECONDS, SourceSettings

# Seconds to wait after one, two, three... runs in a row that left the batch unfinished.
BACK_OFF = (10, 30, 120, 600, 1800, 3600)
MAX_REQUESTS = 25
TICK_SECONDS = 40  # Dagster ends a tick after 60
# The UI shows every event. The server's log needs only the warnings. A host has its own loggers.
_QUIET = {"loggers": {"console": {"config": {"log_level": "WARNING"}}}}


def source_sensor(settings: Settings, names: Names, feed: FeedSettings, source: SourceSettings) -> dg.SensorDefinition:
    readable = re.sub(r"[^a-z0-9]+", "_", source.uri.lower())[-40:].strip("_")
    patterns = [each for each in (source.folders, source.include, source.exclude, source.queue) if each]
    usual_seconds = URL_EVERY_SECONDS if source.full_url else settings.sensors.interval_seconds
    look = Background(partial(_note_new_files, settings, names, feed, source))

    @dg.sensor(
        name=names.of(f"watch_{readable}_{digest([feed.name, source.uri, *patterns], 6)}"),
        description=f"Notes new files at {markdown.one_line(source.uri)} for the feed {feed.name}.",
        minimum_interval_seconds=source.every_seconds or usual_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def watch(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        said = look.result(TICK_SECONDS, lambda message: context.log.warning(message))
        return dg.SkipReason(said or f"Still looking for new files, after {look.seconds:,.0f} s.")

    return watch


def _note_new_files(settings: Settings, names: Names, feed: FeedSettings, source: SourceSettings, warn: Warn) -> str:
    noted, has_more = 0, True
    with opened(settings, warn=warn) as pipeline:
        try:
            while has_more:
                found = discovery.watch(pipeline, feed, source)
                noted, has_more = noted + len(found.fresh), found.has_more
        except pauses.Paused as pause:
            return markdown.one_line(pause, 2000)
        except PipelineError as error:
            raise dg.Failure(markdown.one_line(error, 2000)) from None
    return f"Noted {counted(noted, 'file')}, which {names.of('run_batches')} will run." if noted else "No new files."


def batch_sensor(settings: Settings, names: Names, jobs: Sequence[AssetJob]) -> dg.SensorDefinition:
    known, code = {job.name for job in jobs}, _code_version()

    @dg.sensor(
        name=names.of("run_batches"),
        jobs=jobs,
        description="Runs each batch that is new, has been decided on, or whose run failed or died.",
        minimum_interval_seconds=min(settings.sensors.interval_seconds, 5),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def run_batches(context: dg.SensorEvaluationContext) -> list[dg.RunRequest] | dg.SkipReason:
        now, requests = time.time(), []
        with opened(settings, context) as pipeline:
            note_host(pipeline.ledger, settings, names)
            for run_id in fail_dead_runs(pipeline.ledger, pipeline.settings, names, context, now):
                context.log.warning(f"Run {run_id} died, and is now marked as failed.")
            if notice := pipeline.moved_notice:
                return dg.SkipReason(markdown.one_line(notice, 2000))
            version = f"{code} {keys.version(pipeline.settings)}"
            retries.retry_due(pipeline.ledger, at_once=context.cursor not in (None, version))
            wake_overdue(pipeline)
            if context.cursor != version:
                context.update_cursor(version)
            with pipeline.ledger.read() as db:
                due = batches.due(db)
            for batch in due:
                if names.load_job(batch.feed) in known and (
                    request := _request(pipeline.ledger, pipeline.settings, names, context.instance, batch, now)
                ):
                    add_partition(pipeline.ledger, context.instance, batch.feed, batch.key, names)
                    requests.append(request)
                if len(requests) == MAX_REQUESTS:
                    break
        if unknown := {batch.feed for batch in due if names.load_job(batch.feed) not in known}:
            return requests or dg.SkipReason(f"Reload the definitions to run the feed {min(unknown)}.")
        return requests or dg.SkipReason(
            f"Batches that are running, or waiting to be tried again: {len(due):,}." if due else "Nothing is due."
        )

    return run_batches


def _code_version() -> str:
    """Changes with an upgrade or an edit, which may be the fix that a file waits for."""
    return str(max(path.stat().st_mtime_ns for path in Path(__file__).parents[1].rglob("*.py")))


def _request(
    ledger: Ledger, settings: Settings, names: Names, instance: dg.DagsterInstance, batch: Batch, now: float
) -> dg.RunRequest | None:
    if ledger.locks.is_held(batch_lock(batch.key)):
        return None
    # A host's own assets may be partitioned by our batches, so there only runs that are ours count.
    ours = {PARTITION_TAG: batch.key} | ({names.tag: "true"} if names.is_hosted else {})
    records = tagged(instance, ours, len(BACK_OFF))
    if any(not record.dagster_run.is_finished for record in records):
        return None
    setbacks = next((n for n, record in enumerate(records) if _got_further(record.dagster_run, batch)), len(records))
    if setbacks and now < (records[0].end_time or records[0].update_timestamp.timestamp()) + BACK_OFF[setbacks - 1]:
        return None
    with ledger.read() as db:
        # A run may have finished it since the tick began.
        if not batches.is_due(db, batch.key):
            return None
    # A run key is spent even if its run dies.
    revision = {REVISION_TAG: str(batch.revision)}
    earlier = tagged(instance, {PARTITION_TAG: batch.key, **revision}, len(BACK_OFF))
    attempt = 1 + max((int(tags_of(each.dagster_run)[ATTEMPT_TAG]) for each in earlier), default=0)
    return dg.RunRequest(
        run_key=f"{batch.key}/{batch.revision}/{attempt}",
        job_name=names.load_job(batch.feed),
        partition_key=batch.key,
        run_config=None if names.is_hosted else _QUIET,
        tags={**home_tag(settings), names.tag: "true", **revision, ATTEMPT_TAG: str(attempt)},
    )


def _got_further(run: dg.DagsterRun, batch: Batch) -> bool:
    """A run that left the batch due at the same revision is a setback even if green, or it would repeat at every tick.

    One that failed after setting a file aside is none, so that file's bug does not hold up the others.
    """
    return DIED_TAG not in tags_of(run) and tags_of(run).get(REVISION_TAG) != str(batch.revision)
