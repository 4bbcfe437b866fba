"""Sets aside a file that cannot go on, and gives it another try."""

from collections.abc import Sequence
from datetime import timedelta

import sqlalchemy as sa

from event_pipeline.archive.local import OwnCopyDamaged
from event_pipeline.core.damaged_copies import DamagedCopy
from event_pipeline.core.failures import bugs
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.ledger import batches, files, plans, tables, transitions
from event_pipeline.ledger.database import Ledger, now
from event_pipeline.ledger.file_record import IN_MOTION, Cause, FileRecord, State
from event_pipeline.readers.archives.pgp import KeyFault
from event_pipeline.sources.listing import Overwritten

OUR_BUG = "event-pipeline met a bug of its own"
RETRY_FOR = timedelta(days=1)
_FIRST_WAIT, _LONGEST_WAIT = timedelta(minutes=1), timedelta(hours=6)
_RETRIES_A_TICK = 10_000  # files, in whole batches. An outage may have stopped a million.


def failed(file: FileRecord, error: Exception) -> FileRecord:
    """The file set aside, for its own fault, a copy that it needs or our bug. Any other error would meet every file."""
    # A decision that a held file still carries was on an earlier plan.
    file = transitions.FAIL(file, decision_id=None if file.state is State.HELD else file.decision_id)
    if isinstance(error, KeyFault):
        return postponed(file, error).replace(cause=Cause.PGP_KEY)
    if isinstance(error, UnreadableFile):
        return file.replace(
            reason=str(error), cause=Cause.OWN_COPY_DAMAGED if isinstance(error, OwnCopyDamaged) else None
        )
    if isinstance(error, DamagedCopy):
        return postponed(file, error).replace(cause=Cause.NEEDED_COPY_DAMAGED, awaited_content=error.content)
    if not bugs.is_bug(error):
        raise error
    error.add_note(f"This is a bug in event-pipeline, met on {file.uri}. The file will be tried again.")
    bugs.defer(error)
    cause = ": ".join(filter(None, (type(error).__name__, str(error).strip().partition("\n")[0][:200].rstrip("."))))
    reason = (
        f"{OUR_BUG} ({cause}), so the file is not at fault. Report the traceback of the failed run or command. "
        "The sensor keeps trying the file, and `ingest` tries it at once."
    )
    return file.replace(reason=reason, cause=Cause.OUR_BUG, retry_at=now() + min(_waited(file), _LONGEST_WAIT))


def postponed(file: FileRecord, error: PipelineError) -> FileRecord:
    """For an obstacle that may pass, such as a source that is down."""
    waited = _waited(file)
    file = transitions.FAIL(file, reason=str(error), retry_at=now() + waited if waited < RETRY_FOR else None)
    return file.replace(cause=Cause.OVERWRITTEN) if isinstance(error, Overwritten) else file


def _waited(file: FileRecord) -> timedelta:
    """Each wait is as long as all those before it."""
    return max(now() - file.arrived_at, _FIRST_WAIT)


def retry_due(ledger: Ledger, *, at_once: bool = False) -> None:
    """Give another try to the files that are not at fault and whose wait is over."""
    column, busy = tables.files.c, tables.files.alias()
    # The other files of its batch go first, or a file that fails every run could keep them waiting.
    is_idle = column.batch.not_in(sa.select(busy.c.batch).where(busy.c.state.in_(IN_MOTION)))
    may_pass = column.retry_at.is_not(None) | (column.cause == Cause.PGP_KEY)
    is_over = column.retry_at <= now()
    is_due = may_pass if at_once else is_over & is_idle
    with ledger.read() as db:
        first = sa.select(column.batch).where(is_due, column.state == State.FAILED).group_by(column.batch)
        keys, tried = db.scalars(first.order_by(sa.func.min(column.id))).all(), 0
    for key in keys:
        with ledger.write() as db:
            due = files.find(db, may_pass if at_once else is_over, batch=key, state=State.FAILED)
            tried += len(start_over(db, due))
        if tried >= _RETRIES_A_TICK and not at_once:
            return


def start_over(db: sa.Connection, stopped: Sequence[FileRecord]) -> list[FileRecord]:
    # A member that could not be unpacked has no bytes of its own to try again with.
    stopped = [file for file in stopped if file.content or not file.parent_id]
    batches.touch(db, {file.batch for file in stopped})
    return files.save(db, [_restarted(db, file) for file in stopped])


def _restarted(db: sa.Connection, file: FileRecord) -> FileRecord:
    """A reviewer's edits always stay. So does an approval, which counts only if the file gets that very plan again."""
    if newer := _newer_version(db, file):
        reason = f"it was overwritten before it could be read. File {newer.id} is its newer version."
        return transitions.GIVE_WAY(file, reason=reason)
    decision = plans.decision(db, file.decision_id) if file.decision_id else None
    if not (decision and decision.verdict == "approved" and decision.resolved_id == file.plan_id):
        file = file.replace(plan_id=None, decision_id=None)
    if file.replan and not (file.retry_at or file.replan.needs_person):
        # No plan has fitted it, so a person gets another look.
        file = file.replace(plan_id=None, decision_id=None, replan=None)
    if file.content == file.raw_content and not (file.parent_id or file.sheet or file.layout or file.cause):
        # Nothing could read it as it came, but it may be something that can be opened now.
        file = file.replace(content=None)
    return transitions.RETRY(file) if file.content else transitions.FETCH_AGAIN(file)


def _newer_version(db: sa.Connection, file: FileRecord) -> FileRecord | None:
    """Of a file that was overwritten unread. No further try could find its bytes."""
    if file.cause is not Cause.OVERWRITTEN:
        return None
    later = files.find(db, tables.files.c.id > file.id, origin=file.origin, feed=file.feed, parent_id=None, limit=1)
    return later[0] if later else None
