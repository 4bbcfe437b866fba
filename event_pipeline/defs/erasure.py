"""Erases the runs that may have shown a forgotten partner's files or values. The ledger lists them until it is done."""

from datetime import datetime

import dagster as dg
import sqlalchemy as sa

from event_pipeline.defs import internals
from event_pipeline.defs.instance import HOSTED_FILE, instance_folder, is_hosted, open_instance
from event_pipeline.defs.names import (
    ANY_BATCH_TAG,
    LOCATION,
    PARTITION_TAG,
    REVIEW_JOB,
    SOLE_PLAN_TAG,
    STANDALONE,
    Names,
    batch_lock,
    home_tag,
)
from event_pipeline.defs.rule_checks import erase_rule_results
from event_pipeline.defs.screen import ERRORS_FOLDER, erase_kept_errors
from event_pipeline.defs.tags import tagged, tags_of
from event_pipeline.defs.waiting import erase_waiting_lists
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import erasure, files, tables, tombstones, upkeep
from event_pipeline.ledger.batches import without_partner
from event_pipeline.ledger.database import Ledger
from event_pipeline.settings import Settings


def erase_runs(ledger: Ledger, settings: Settings, host: tuple[dg.DagsterInstance, Names] | None = None) -> int:
    """In the home's instance and the host's. Returns how many batches are left for next time, as they are running."""
    with ledger.read() as db:
        queued = tombstones.batches_to_erase(db)
    if not queued:
        return 0
    with open_instance(ledger, settings) as instance:
        done = _erase_in(ledger, settings, instance, STANDALONE, queued)
    if host:
        done &= _erase_in(ledger, settings, *host, queued)
    if not done:
        return len(queued)
    # The server's log repeats the runs' warnings, which name files and quote cells.
    if (log := settings.state / "dagster.log").exists():
        log.write_bytes(b"")
    erase_kept_errors(settings)
    for error in (settings.state / ERRORS_FOLDER).glob("*"):
        error.unlink(missing_ok=True)
    if not host and is_hosted(settings):
        raise PipelineError(
            "The Dagster project that runs this home still has runs to erase, which its sensors will do. "
            "Then check with `event-pipeline forget --finish`.\n"
            f"If no project runs this home any more, delete {settings.state / HOSTED_FILE} first."
        )
    with ledger.write() as db:
        tombstones.mark_runs_erased(db, sorted(done))
    # The batches' keys have named the partner.
    erasure.wipe_ledger(ledger)
    return len(queued) - len(done)


def _erase_in(
    ledger: Ledger, settings: Settings, instance: dg.DagsterInstance, names: Names, queued: dict[str, str]
) -> set[str]:
    batches = {batch: feed for batch, feed in queued.items() if batch != tombstones.OTHER_RUNS}
    done = {batch for batch, feed in batches.items() if _erase_batch(ledger, instance, names, batch, feed)}
    with ledger.read() as db:
        feeds = {*upkeep.feeds_with_batches(db), *batches.values()}
        gone = done - {file.batch for file in files.among(db, "batch", done)}
    internals.replace_partition_keys(instance, {key: without_partner(key) for key in gone})
    if before := queued.get(tombstones.OTHER_RUNS):
        _erase_errors(ledger, settings, instance, names, datetime.fromisoformat(before))
        erase_rule_results(ledger, instance, names)
        erase_waiting_lists(ledger, instance, names, sorted(feeds))
        done.add(tombstones.OTHER_RUNS)
    for database in internals.sqlite_files(instance.root_directory) if done else ():
        erasure.wipe_free_space(database, "Dagster's storage", ledger.patience)
    return done


def _erase_batch(ledger: Ledger, instance: dg.DagsterInstance, names: Names, batch: str, feed: str) -> bool:
    with ledger.locks.attempt(batch_lock(batch)) as is_idle:
        if not is_idle:
            return False
        # A host's own assets may be partitioned by our batches.
        runs = instance.get_runs(dg.RunsFilter(tags={PARTITION_TAG: batch}))
        runs = [run for run in runs if names.tag in tags_of(run) or not names.is_hosted]
        # Between two steps, a run under the host's executor holds no lock.
        if names.is_hosted and not all(run.is_finished for run in runs):
            return False
        for run in runs:
            internals.erase_run(instance, run.run_id)
        with ledger.read() as db:
            is_empty = not files.find(db, batch=batch, limit=1)
        if is_empty:
            instance.delete_dynamic_partition(names.batches(feed), batch)
    return True


def _erase_errors(
    ledger: Ledger, settings: Settings, instance: dg.DagsterInstance, names: Names, before: datetime
) -> None:
    """Outside batches, only errors, reviews and checks run by hand name files. Other projects' are left alone."""
    is_shared = instance_folder(settings) != settings.state / "dagster"

    def is_our_run(run: dg.DagsterRun) -> bool:
        if names.is_hosted:
            return names.tag in tags_of(run) or run.job_name.startswith(names.of(""))
        is_tagged = home_tag(settings).items() <= tags_of(run).items()
        return not is_shared or is_tagged or internals.location_of(run) == LOCATION

    def is_our_sensor(location: str, name: str) -> bool:
        return name.startswith(names.of("")) if names.is_hosted else not is_shared or location == LOCATION

    failed = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE], created_before=before))
    reviews = instance.get_runs(dg.RunsFilter(job_name=names.of(REVIEW_JOB), created_before=before))
    checks = [each.dagster_run for each in tagged(instance, {ANY_BATCH_TAG: "true"}) if each.create_timestamp < before]
    quoting = [run for run in (*failed, *reviews, *checks) if run.is_finished and is_our_run(run)]
    with ledger.read() as db:
        keys = set(db.scalars(sa.select(tables.batches.c.key)))
        # A forgotten partner's plans are gone or nameless. One that is made afterwards may have the same id.
        plans = tables.plans.c
        of_others = set(db.scalars(sa.select(plans.id).where(plans.partner != "", plans.created_at < before)))
    spared = {run.run_id for run in reviews if run.tags.get(SOLE_PLAN_TAG) in of_others}
    for run_id in {run.run_id for run in quoting if run.tags.get(PARTITION_TAG) not in keys} - spared:
        internals.erase_run(instance, run_id)
    internals.purge_failed_ticks(instance, before, is_our_sensor)
