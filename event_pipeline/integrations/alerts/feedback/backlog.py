"""Keeps what was refused while a partner had no address from being mailed once they have one."""

from contextlib import suppress

import sqlalchemy as sa

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.alerts.feedback import records
from event_pipeline.integrations.alerts.feedback.records import known, started
from event_pipeline.integrations.alerts.outbox import hashed
from event_pipeline.integrations.alerts.settings import addressed_partners
from event_pipeline.ledger import files, tables
from event_pipeline.ledger.file_record import State
from event_pipeline.settings import Settings, load_settings

_file = tables.files.c
# A file that is out of the table may come back, with the rows that were refused at the time.
_MAY_HAVE_BACKLOG = (
    ((_file.state == State.LOADED) & (_file.rows_quarantined > 0))
    | _file.state.in_((State.UNLOADED, State.REPLACED))
    | _file.earlier.is_not(None)
)


def set_aside(pipeline: Pipeline) -> None:
    """Call before any load."""
    partners = addressed_partners(pipeline.settings)
    with pipeline.ledger.read() as db:
        digests = set(db.scalars(sa.select(started.c.digest)))
    if digests - set(map(hashed, partners)):
        _stop_removed(pipeline, digests)
    if new := [partner for partner in partners if hashed(partner) not in digests]:
        with pipeline.ledger.write() as db:
            for partner in new:
                _start(db, partner)
    if partners:
        # Storage that is down is the load's to report. The backlog stays marked, and is read next time.
        with suppress(Exception):
            _read(pipeline)


def _start(db: sa.Connection, partner: str) -> None:
    if db.scalar(sa.select(started.c.digest).filter_by(digest=hashed(partner))):
        return
    db.execute(started.insert().values(digest=hashed(partner)))
    backlog = sa.select(_file.id, _file.partner).where(_file.partner == partner, _MAY_HAVE_BACKLOG)
    db.execute(known.update().where(known.c.file_id.in_(backlog.with_only_columns(_file.id))).values(revision=None))
    unknown = backlog.where(~sa.exists().where(known.c.file_id == _file.id))
    db.execute(known.insert().from_select(["file_id", "partner"], unknown))


def _read(pipeline: Pipeline) -> None:
    """Note the lines that are refused now, so that those which a later rule refuses can be told from them."""
    unread = _file.id.in_(sa.select(known.c.file_id).where(known.c.revision.is_(None)))
    with pipeline.ledger.read() as db:
        found = [file for file in files.find(db, unread) if file.state is State.LOADED]
    if found:
        from event_pipeline.integrations.alerts.feedback.refusals import refusals_of

        refusals = refusals_of(pipeline.lake, found)
        with pipeline.ledger.write() as db:
            records.note_told(db, refusals)


def _stop_removed(pipeline: Pipeline, digests: set[str]) -> None:
    partners = _as_written_now(pipeline.settings)
    if partners is None or not (removed := digests - set(map(hashed, partners))):
        return
    with pipeline.ledger.write() as db:
        db.execute(started.delete().where(started.c.digest.in_(removed)))
        for mail in records.newest(db, status="waiting"):
            if mail.partner not in partners:
                records.change(db, mail, status="cancelled", error="The partner's address was removed.")


def _as_written_now(settings: Settings) -> set[str] | None:
    """A server may have read the settings before an address was added. None if they cannot be read."""
    try:
        return addressed_partners(settings) | addressed_partners(load_settings(settings.home))
    except PipelineError:
        return None
